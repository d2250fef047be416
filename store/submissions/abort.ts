import { PerdureError } from '../../shared/errors.js';
import type { RunRef } from '../../shared/runs/protocol.js';
import { enqueue } from '../outbox/outbox.js';
import type { Store } from '../store.js';
import { withThread, type LockedThread } from '../threads/locked-thread.js';
import { getSubmission, submissionIn, updateSubmission } from './ledger.js';
import { settle } from './settle.js';

/** Records the abort intent, which every Turn, effect intent and Settlement checks. Settled work is left as it is. */
export async function abortIn(thread: LockedThread, runId: string, principalId: string): Promise<void> {
  const { status, hostId, abortedBy, epoch } = await submissionIn(thread, runId);
  if (status === 'settled' || abortedBy !== null) return;
  if (hostId !== null)
    throw new PerdureError('conflict', `This Submission has joined the Run of ${hostId}. Abort that one`);
  await updateSubmission(thread, runId, { abortedBy: principalId });
  if (epoch !== null) await enqueue(thread, 'cancel_run', { tenant: thread.ref.tenant, runId });
  // Only a running Run has handlers to wait for.
  if (status !== 'running') await settle(thread, runId, { outcome: 'aborted' });
}

export async function abort(store: Store, run: RunRef, principalId: string): Promise<void> {
  const submission = await getSubmission(store.db, run);
  await withThread(store, 'abort', submission, (thread) => abortIn(thread, run.runId, principalId));
}
