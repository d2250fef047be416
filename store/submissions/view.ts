import type { RunRef } from '../../shared/runs/protocol.js';
import type { SubmissionView } from '../../shared/submissions/submission.js';
import type { SubmissionRow, Database } from '../database/tables.js';
import type { Store } from '../store.js';
import { getThread, selectRecords, eventsIn } from '../log/thread-log.js';
import { getSubmission, receiptOf, settlementOf } from './ledger.js';
import type { ModelWaitView } from '../../shared/models/model-call.js';

export function viewOf(row: SubmissionRow, laneHolder: string | null): SubmissionView {
  return {
    ...receiptOf(row),
    agent: row.agentId,
    delivery: row.delivery,
    status: row.status,
    workflowId: row.hostId ?? row.id,
    registrationDigest: row.registrationDigest,
    ...(row.status === 'queued' && laneHolder !== null && { blockedBy: laneHolder }),
    ...(row.retryOf && { retryOf: row.retryOf }),
    ...(row.retriedBy && { retriedBy: row.retriedBy }),
    ...(row.settledAt !== null && { settledAt: row.settledAt, settlement: settlementOf(row) }),
  };
}

/** A waiting Run records a `model_wait` every few events, so one further back than this has ended. */
const RECENT_EVENTS = 100;

/** What a running Submission waits for, from its first wait for a model until that model has answered. */
async function currentModelWait(
  db: Database,
  submission: SubmissionRow,
  lastOffset: number,
): Promise<ModelWaitView | undefined> {
  if (submission.status !== 'running' && submission.status !== 'joined') return undefined;
  const latest = selectRecords(db, submission)
    .where('offset', '>', lastOffset - RECENT_EVENTS)
    .where('type', 'in', ['model_wait', 'model_output', 'compaction'])
    .orderBy('offset', 'desc')
    .limit(1);
  const [event] = await eventsIn(latest);
  if (event?.type !== 'model_wait' || event.runId !== (submission.hostId ?? submission.id)) return undefined;
  return { reason: event.reason, message: event.message, until: event.until };
}

export interface WaitOptions {
  /** Ends the wait. The Submission is then returned as it stands. */
  signal?: AbortSignal;
  /** Default: until it is settled. */
  until?: (view: SubmissionView) => boolean;
}

const STATUS_POLL_MS = 100;

/** Reads a Submission once `until` holds of it. */
export async function waitForSubmission(store: Store, run: RunRef, options: WaitOptions = {}) {
  const { signal, until = ({ status }) => status === 'settled' } = options;
  const first = await getSubmission(store.db, run);
  if (first.status === 'settled') return viewOf(first, null);
  for (;;) {
    // The Thread is read first: a change that the second read misses has then moved the log past it.
    const { lastOffset, laneHolder } = await getThread(store.db, first);
    const row = await getSubmission(store.db, run);
    const view = viewOf(row, laneHolder);
    if (until(view) || signal?.aborted) {
      const modelWait = await currentModelWait(store.db, row, lastOffset);
      return modelWait ? { ...view, modelWait } : view;
    }
    // A Settlement always moves the log. Another status may not, as when a parent waits with its child.
    const lookAgain = new AbortController();
    const timer = options.until && setTimeout(() => lookAgain.abort(), STATUS_POLL_MS);
    signal?.addEventListener('abort', () => lookAgain.abort(), { signal: lookAgain.signal });
    await store.watcher.waitPast(first, lastOffset, lookAgain.signal, { onlySettlements: !options.until });
    clearTimeout(timer);
    lookAgain.abort();
  }
}

export const readSubmission = (store: Store, run: RunRef): Promise<SubmissionView> =>
  waitForSubmission(store, run, { until: () => true });
