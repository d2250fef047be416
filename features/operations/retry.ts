import { requireRole } from '../../shared/access/roles.js';
import { WHOLE_SIGHT } from '../../shared/access/sight.js';
import type { Caller, Principal } from '../../shared/identity.js';
import { findAgent, type Receipt } from '../../shared/submissions/submission.js';
import type { Backend } from '../../store/backend.js';
import type { Database, SubmissionRow } from '../../store/database/tables.js';
import { awaitedRequests } from '../../store/live/follow-submission.js';
import { admitInto, refusalOfWork } from '../../store/submissions/admit.js';
import {
  getSubmission,
  receiptOf,
  selectSubmissions,
  settlementOf,
  submissionIn,
  updateSubmission,
} from '../../store/submissions/ledger.js';
import { withThread, type LockedThread } from '../../store/threads/locked-thread.js';
import { mayHaveCallers } from '../workflows/index.js';
import { cannotRetry, planRetry } from './plan-retry.js';

/** The Submission whose Run it was: itself, unless it had joined another's. */
async function hostOf(db: Database, tenant: string, runId: string): Promise<SubmissionRow> {
  const asked = await getSubmission(db, { tenant, runId });
  const joinedTo = settlementOf(asked)?.joinedTo;
  return joinedTo ? getSubmission(db, { tenant, runId: joinedTo }) : asked;
}

/** A principal who retries their own work does so with the roles that they have now. */
function principalFor(caller: Caller, failed: SubmissionRow): Principal {
  if (caller.principal.id === failed.principalId) return caller.principal;
  requireRole(caller, 'operator', "Retrying another principal's Submission");
  return JSON.parse(failed.principal) as Principal;
}

async function checkRetriable(thread: LockedThread, failed: SubmissionRow): Promise<void> {
  if (failed.outcome !== 'failed')
    throw cannotRetry(`It has not failed: it is ${failed.outcome ?? failed.status}`);
  if (thread.row.parent !== null)
    throw cannotRetry("It is a Subagent's, whose parent was told of the failure");
  if (mayHaveCallers(failed.id))
    throw cannotRetry(
      'A workflow ran it, which was told of the failure and may have done the work another way',
    );
  if ((await thread.state()).isTakenOver) throw cannotRetry('Staff have taken over its Thread');
  const [unknown] = await awaitedRequests(thread.db, failed, WHOLE_SIGHT);
  if (unknown) throw cannotRetry('One of its calls has an Unknown Outcome. Resolve that first');
}

async function link(thread: LockedThread, failed: SubmissionRow, retriedBy: string): Promise<void> {
  const guests = await selectSubmissions(thread.db, thread.ref)
    .where('position', '>', failed.position)
    .where('hostId', '=', failed.id)
    .execute();
  const joined = guests.filter((guest) => settlementOf(guest)?.joinedTo);
  for (const { id } of [failed, ...joined]) await updateSubmission(thread, id, { retriedBy });
  await updateSubmission(thread, retriedBy, { retryOf: failed.id });
}

/** Admits a Submission that goes on from where a failed Run stopped. Each has one retry: asking again gets the same. */
export async function retrySubmission(
  { store, registry, logger }: Backend,
  caller: Caller,
  runId: string,
): Promise<Receipt> {
  const { tenant } = caller;
  const host = await hostOf(store.db, tenant, runId);
  const { threadId, agentId, model, summary, bodyDigest, treeId, hops } = host;
  const owner = { tenant, threadId, principal: principalFor(caller, host) };
  const refusal = await refusalOfWork(store, owner);
  return withThread(store, 'admit', host, async (thread) => {
    const failed = await submissionIn(thread, host.id);
    if (failed.retriedBy) return receiptOf(await submissionIn(thread, failed.retriedBy));
    await checkRetriable(thread, failed);
    const input = await planRetry(thread, registry, failed);
    if (refusal) throw refusal;
    const registrationDigest = findAgent(registry, agentId).digest;
    const same = { agentId, model, summary, bodyDigest };
    const receipt = await admitInto(
      thread,
      { ...owner, ...same, ...input, registrationDigest, delivery: 'queue', idempotencyKey: null },
      { lineage: { treeId, hops }, limits: registry.limits },
    );
    await link(thread, failed, receipt.submissionId);
    const fields = { tenant, threadId, runId: receipt.submissionId, retryOf: failed.id };
    thread.afterCommit(() => logger.info({ ...fields, by: caller.principal.id }, 'A Submission was retried'));
    return receipt;
  });
}
