import { publicFailure } from '../../shared/access/sight.js';
import { isForStaff } from '../../shared/audience.js';
import type { WorkerReport } from '../../shared/agents/delegation.js';
import type { ParentLink } from '../../shared/subagents/parent-link.js';
import type { Settlement, RunUsage } from '../../shared/trace/settlement.js';
import type { SubmissionRow } from '../database/tables.js';
import { causedBy, sendMessage } from '../messages/messages.js';
import { selectSubmissions, hasAtLeast } from '../submissions/ledger.js';
import type { LockedThread } from '../threads/locked-thread.js';

type Amounts = Pick<RunUsage, 'totalTokens' | 'costMicrousd'>;

/**
 * Records a Background Worker's reservation in the log of its parent Run, if that is unsettled: budgets are read from
 * it.
 */
async function record(worker: LockedThread, link: ParentLink, step: 'hold' | 'release', change: Amounts) {
  const { submissionId: runId, stream, budget, delegation: origin } = link;
  if (runId === null || stream === null || (!budget.tokenBudget && !budget.costBudgetMicrousd)) return;
  const { tenant, threadId: workerId } = worker.ref;
  await worker.also({ tenant, threadId: link.threadId }, async (parent) => {
    if (!(await parent.state()).runs[runId]) return;
    const event = { type: 'reserved' as const, runId, stream, origin, workerId, ...change };
    await parent.append(`${workerId}/${step}`, event);
  });
}

export const holdReservation = (worker: LockedThread, link: ParentLink) =>
  record(worker, link, 'hold', {
    totalTokens: link.budget.tokenBudget ?? 0,
    costMicrousd: link.budget.costBudgetMicrousd ?? 0,
  });

/** Puts what the worker's first Run spent in the place of its reservation. */
const releaseReservation = (worker: LockedThread, link: ParentLink, spent: Amounts) =>
  record(worker, link, 'release', {
    totalTokens: spent.totalTokens - (link.budget.tokenBudget ?? 0),
    costMicrousd: spent.costMicrousd - (link.budget.costBudgetMicrousd ?? 0),
  });

/** A Worker Assignment is complete only once its latest accepted input has been applied. */
async function sealOf(thread: LockedThread, { outcome }: Settlement, complete: boolean) {
  if (outcome !== 'completed') return outcome === 'failed' ? 'failed' : 'cancelled';
  const unapplied = selectSubmissions(thread.db, thread.ref).where('status', 'in', ['queued', 'joining']);
  return complete && !(await hasAtLeast(unapplied, 1)) ? 'completed' : undefined;
}

/** Seals an assignment, releases the reservation and retains the Worker Report, in the transaction that settles the worker's Run. */
export async function workerSettled(
  thread: LockedThread,
  submission: SubmissionRow,
  link: ParentLink,
  { settlement, completesAssignment = false }: { settlement: Settlement; completesAssignment?: boolean },
): Promise<void> {
  const sealed =
    thread.row.sealed ??
    (link.assignment ? await sealOf(thread, settlement, completesAssignment) : undefined);
  if (sealed) thread.update({ sealed });
  if (submission.position === 1)
    await releaseReservation(thread, link, settlement.treeUsage ?? settlement.usage);
  if (!link.reports) return;
  const { outcome, output, failure, exhausted } = settlement;
  const workerId = thread.ref.threadId;
  const report: WorkerReport = {
    worker: link.delegation,
    workerId,
    submissionId: submission.id,
    outcome,
    output,
    failure: failure && publicFailure(failure),
    exhausted,
    sealed,
  };
  const files = thread.row.audience ? [] : (settlement.files ?? []).filter((file) => !isForStaff(file));
  const passed = files.length > 0 ? `, whose files go with your answer (${files.length})` : '';
  await sendMessage(thread, {
    key: `report/${submission.id}`,
    kind: 'report',
    to: { threadId: link.threadId, agentId: link.agent },
    payload: report,
    heading: `Report from your background worker "${link.delegation}"${passed}:`,
    ...(await causedBy(thread, submission)),
  });
}
