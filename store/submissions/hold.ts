import { openRequests } from '../../shared/runs/call-state.js';
import type { RunState } from '../../shared/runs/run-state.js';
import type { LockedThread } from '../threads/locked-thread.js';
import { fillLane, leaveLane, wakeRun } from './lane.js';
import { submissionIn, updateSubmission } from './ledger.js';

/** What keeps an open Tool Batch from going on, once nothing in it can run. */
export function holdOf({ calls }: RunState): 'parked' | 'waiting' | null {
  const kinds = calls.flatMap(openRequests).map(({ kind }) => kind);
  // No handler of a batch starts before all of its approvals are in.
  if (kinds.includes('approval')) return 'waiting';
  if (kinds.length === 0 || calls.some((call) => !call.result && openRequests(call).length === 0))
    return null;
  return kinds.includes('unknown_outcome') ? 'parked' : 'waiting';
}

/**
 * Brings a Submission's status in line with its log: a waiting Run keeps the lane, a parked one frees it, and
 * one that can go on again takes its place at the head of the queue. Every change to a Request ends with this.
 */
export async function syncHold(thread: LockedThread, runId: string): Promise<void> {
  const run = (await thread.state()).runs[runId];
  if (!run) return;
  const { status, abortedBy } = await submissionIn(thread, runId);
  const wanted = holdOf(run) ?? 'running';
  if (status === wanted || status === 'queued' || abortedBy !== null) return;
  if (status === 'parked') {
    if (run.calls.flatMap(openRequests).some(({ kind }) => kind === 'unknown_outcome')) return;
    await updateSubmission(thread, runId, { status: 'queued' });
    return fillLane(thread);
  }
  await updateSubmission(thread, runId, { status: wanted });
  if (wanted === 'parked') await leaveLane(thread, runId);
  if (wanted === 'running') await wakeRun(thread, runId);
}
