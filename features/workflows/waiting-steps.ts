// The ledger's side of `runWorkflow`.
import { digestOf } from '../../shared/hash.js';
import { enqueue } from '../../store/outbox/outbox.js';
import type { Store } from '../../store/store.js';
import { getSubmission, runIn, submissionIn } from '../../store/submissions/ledger.js';
import { withThread, type LockedThread } from '../../store/threads/locked-thread.js';
import { siteOf } from '../../store/tools/call-results.js';
import { PerdureError } from '../../shared/errors.js';
import type { WaitingStep } from '../../workflows/features/tool-workflow.js';
import { closeLink, putLink } from './tables.js';

async function openCall(thread: LockedThread, { runId, callId }: WaitingStep) {
  return (await runIn(thread, runId))?.calls.find(({ id, result }) => id === callId && !result);
}

/** A Thread can be erased as soon as its Run has been aborted. */
function unlessErased(error: unknown): false {
  if (error instanceof PerdureError && error.code === 'not_found') return false;
  throw error;
}

export async function linkToRun(store: Store, workflowId: string, waiting: WaitingStep): Promise<boolean> {
  const { runId: submissionId, callId, step } = waiting;
  async function link(thread: LockedThread): Promise<boolean> {
    const { abortedBy } = await submissionIn(thread, submissionId);
    const isWanted = abortedBy === null && (await openCall(thread, waiting)) !== undefined;
    const status = isWanted ? 'open' : 'closed';
    await putLink(thread, { submissionId, workflowId, firstRunId: null, kind: 'tool', status, callId, step });
    return isWanted;
  }
  return getSubmission(store.db, waiting)
    .then((submission) => withThread(store, 'link_workflow', submission, link))
    .catch(unlessErased);
}

/** Ends the Step's wait. The workflow's result is read by the next Step, and so passes the agent's guard. */
export async function resumeRun(store: Store, workflowId: string, waiting: WaitingStep): Promise<void> {
  const { tenant, runId, step } = waiting;
  async function resume(thread: LockedThread): Promise<void> {
    await closeLink(thread, { submissionId: runId, workflowId });
    const call = await openCall(thread, waiting);
    if (!call) return;
    const site = { ...siteOf(await submissionIn(thread, runId), call), intentSeq: null };
    await thread.append(`${call.id}/ended/${digestOf(step)}`, { type: 'effect_result', ...site, step });
    await enqueue(thread, 'wake_run', { tenant, runId });
  }
  await getSubmission(store.db, waiting)
    .then((submission) => withThread(store, 'close_link', submission, resume))
    .catch(unlessErased);
}
