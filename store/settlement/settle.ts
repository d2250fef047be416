import { latestOfEach } from '../../shared/files/handed-back.js';
import { now } from '../../shared/identity.js';
import {
  isDelegated,
  isUncertain,
  isUnderWayElsewhere,
  type CallState,
} from '../../shared/runs/call-state.js';
import { isPartlyDone, withStepEffects } from '../../shared/runs/step-effects.js';
import { type RunState, toolOutputs } from '../../shared/runs/run-state.js';
import { childIds, linkIn } from '../../shared/subagents/parent-link.js';
import { NO_USAGE, type Settlement } from '../../shared/trace/settlement.js';
import { clip } from '../../shared/text.js';
import { ROOT, type EventDraft } from '../../shared/trace/events.js';
import type { SubmissionRow } from '../database/tables.js';
import { withdrawRequests } from '../requests/request-rows.js';
import { openUnknownOutcome } from '../requests/open-request.js';
import { attachedChildren, withChildren } from '../submissions/children.js';
import { childEffects } from '../tools/child-effects.js';
import { workerSettled } from './worker-settled.js';
import { type LockedThread, withThread } from '../threads/locked-thread.js';
import { appendResult, siteOf } from '../tools/call-results.js';
import { tellParent, leaveLane } from '../submissions/lane.js';
import {
  submissionIn,
  updateSubmission,
  runIn,
  getSubmission,
  selectSubmissions,
  joinedTo,
  settlementOf,
} from '../submissions/ledger.js';
import { PerdureError } from '../../shared/errors.js';
import type { RunRef } from '../../shared/runs/protocol.js';
import { enqueue } from '../outbox/outbox.js';
import type { Store } from '../store.js';
import type { GuardDecision } from '../../shared/trace/guard-decision.js';

/** How a Run ends. The usage is added from the log. */
export type Ending = Omit<Settlement, 'usage'> & {
  diagnostics?: string;
  completesAssignment?: boolean;
  guard?: GuardDecision;
};

const FAILURE_MESSAGE_LIMIT = 1000;

export const failed = (code: string, message: string, diagnostics?: string): Ending => ({
  outcome: 'failed',
  failure: { code, message: clip(message, FAILURE_MESSAGE_LIMIT) },
  diagnostics,
});

export const TAKEN_OVER: Ending = { outcome: 'completed', finishReason: 'taken-over' };

/** Where a terminal event goes, and the output guard's decision if no reply holds it. */
type Place = { stream: string; guard?: GuardDecision };

function terminalEvent({ id, abortedBy }: SubmissionRow, settlement: Settlement, place: Place): EventDraft {
  const common = { runId: id, ...place, settlement, origin: 'settle' };
  if (settlement.outcome === 'completed') return { ...common, type: 'finished' };
  if (settlement.outcome === 'aborted') return { ...common, type: 'cancelled', principalId: abortedBy };
  return {
    ...common,
    type: 'failure',
    error: settlement.failure?.message ?? '',
    code: settlement.failure?.code,
  };
}

/** A Submission that had no Run of its own ends in a stream of its own, apart from the conversation. */
const sideStream = async (thread: LockedThread, { position }: SubmissionRow) =>
  `${ROOT}/submission#${position}@${await thread.lastSeq(ROOT)}`;

async function record(thread: LockedThread, row: SubmissionRow, settlement: Settlement, place: Place) {
  await thread.append(`${row.id}/settlement`, terminalEvent(row, settlement, place));
  thread.markActive();
  const settledAt = now();
  await updateSubmission(thread, row.id, {
    status: 'settled',
    settledAt,
    settlement: JSON.stringify(settlement),
    outcome: settlement.outcome,
    failureCode: settlement.failure?.code ?? null,
    durationMs: Date.parse(settledAt) - Date.parse(row.acceptedAt),
  });
}

async function closeCall(thread: LockedThread, submission: SubmissionRow, call: CallState, why: string) {
  if (isUncertain(call)) {
    const cause = call.fatalDoubt ?? `${why} while it was under way`;
    return openUnknownOutcome(thread, submission, call, { cause });
  }
  // Told only that a Subagent gave no result, the next Run's model would ask for all of its work again.
  const child = { tenant: submission.tenant, threadId: childIds(call.id).threadId };
  const effects = isDelegated(call) ? await childEffects(thread.db, child) : [];
  const error = [withStepEffects(`${why} before this call gave a result.`, call), ...effects].join(' ');
  await appendResult(thread, siteOf(submission, call), { error }, { keepsKey: isPartlyDone(call) });
}

/** Gives every call of the open batch its one output. A call that may have acted stays an Unknown Outcome. */
async function closeBatch(thread: LockedThread, submission: SubmissionRow, run: RunState, ending: Ending) {
  const why = ending.outcome === 'aborted' ? 'The Run was aborted' : 'The Run ended';
  for (const call of run.calls) if (!call.result) await closeCall(thread, submission, call, why);
  const closed = (await runIn(thread, submission.id)) ?? run;
  await thread.append(`${submission.id}/${closed.position}`, ...toolOutputs(submission.id, closed));
}

/** A retry does not make the failed Run's calls again, so it hands back their files too. */
async function withRetriedFiles(thread: LockedThread, { retryOf }: SubmissionRow, own: Settlement['files']) {
  const earlier = retryOf ? settlementOf(await submissionIn(thread, retryOf))?.files : undefined;
  return earlier ? latestOfEach([...earlier, ...(own ?? [])]) : own;
}

/**
 * Every Settlement is written here. It does not need the lane, and an abort intent overrides any other ending. Settling
 * again changes nothing, and returns false.
 */
export async function settle(thread: LockedThread, runId: string, proposed: Ending): Promise<boolean> {
  const submission = await submissionIn(thread, runId);
  if (submission.status === 'settled') return false;
  thread.producerEpoch = undefined;
  const { diagnostics, completesAssignment, guard, ...ending }: Ending =
    submission.abortedBy === null ? proposed : { outcome: 'aborted' };
  const run = submission.epoch === null ? undefined : await runIn(thread, runId);
  if (run?.phase === 'calling') await closeBatch(thread, submission, run, ending);
  await withdrawRequests(thread, runId);

  const { usage = NO_USAGE, files: ownFiles } = (run && (await runIn(thread, runId))) ?? {};
  const files = await withRetriedFiles(thread, submission, ownFiles);
  const children = usage.toolCalls > 0 ? await attachedChildren(thread.db, submission) : [];
  const treeUsage = children.length > 0 ? await withChildren(thread, usage, children) : undefined;
  const settlement = { ...ending, usage, treeUsage, files };
  const link = linkIn(submission.link);
  if (link?.lifetime === 'background' && submission.epoch !== null)
    await workerSettled(thread, submission, link, { settlement, completesAssignment });

  for (const guest of await joinedTo(thread.db, submission).execute())
    await record(
      thread,
      guest,
      { ...ending, usage: NO_USAGE, files, joinedTo: runId },
      { stream: await sideStream(thread, guest) },
    );
  const stream = run ? ROOT : await sideStream(thread, submission);
  await record(thread, submission, settlement, { stream, guard });
  if (diagnostics) await updateSubmission(thread, runId, { diagnostics: JSON.stringify(diagnostics) });
  if (children.length > 0) await abortChildren(thread, submission, 'parent');
  if (thread.row.sealed && submission.epoch !== null) await abortAll(thread, 'sealed');
  await leaveLane(thread, runId);
  await tellParent(thread, submission);
  return true;
}

/** Records the abort intent, which every Turn, effect intent and Settlement checks. Settled work is left as it is. */
export async function abortIn(thread: LockedThread, runId: string, principalId: string): Promise<void> {
  const submission = await submissionIn(thread, runId);
  const { status, hostId, abortedBy, epoch } = submission;
  if (status === 'settled' || abortedBy !== null) return;
  if (hostId !== null)
    throw new PerdureError('conflict', `This Submission has joined the Run of ${hostId}. Abort that one`);
  await updateSubmission(thread, runId, { abortedBy: principalId });
  if (epoch !== null) await enqueue(thread, 'cancel_run', { tenant: thread.ref.tenant, runId });
  await abortChildren(thread, submission, principalId);
  if (!(await needsWorkerToStop(thread, submission))) await settle(thread, runId, { outcome: 'aborted' });
}

/** A running Run has handlers to wait for. One that waits may have work at another system to cancel, such as an MCP task. */
async function needsWorkerToStop(
  thread: LockedThread,
  { id, status, epoch }: SubmissionRow,
): Promise<boolean> {
  if (status === 'running') return true;
  const run = epoch === null ? undefined : await runIn(thread, id);
  return run?.calls.some(isUnderWayElsewhere) ?? false;
}

async function abortChildren(
  thread: LockedThread,
  parent: SubmissionRow,
  principalId: string,
): Promise<void> {
  for (const child of await attachedChildren(thread.db, parent))
    if (child.status !== 'settled') await thread.also(child, (its) => abortIn(its, child.id, principalId));
}

/** Aborts all of a Thread's work, the latest first, so that ending one starts no other. */
export async function abortAll(thread: LockedThread, principalId: string): Promise<void> {
  const unsettled = await selectSubmissions(thread.db, thread.ref)
    .where('settledAt', 'is', null)
    .where('hostId', 'is', null)
    .execute();
  for (const { id } of unsettled.reverse()) await abortIn(thread, id, principalId);
}

export async function abort(store: Store, run: RunRef, principalId: string): Promise<void> {
  const submission = await getSubmission(store.db, run);
  await withThread(store, 'abort', submission, (thread) => abortIn(thread, run.runId, principalId));
}
