import type { Store } from '../store.js';
import { syncHold } from '../submissions/hold.js';
import { withThread } from '../threads/locked-thread.js';
import { expireRequest } from './close-request.js';
import { getRequest, selectRequests } from './request-rows.js';
import { applyResolution } from './unknown-outcomes.js';

/** Handles the outbox message that falls due at the old try's deadline, or as a parked Run's question expires. */
export async function closeDueRequest(
  store: Store,
  { tenant, requestId }: { tenant: string; requestId: string },
) {
  const row = await selectRequests(store.db, tenant).where('id', '=', requestId).executeTakeFirst();
  if (!row) return;
  await withThread(store, 'close_request', row, async (thread) => {
    const due = await getRequest(thread.db, tenant, requestId);
    if (due.kind === 'unknown_outcome') return applyResolution(thread, due);
    if (due.status !== 'open') return;
    await expireRequest(thread, due);
    await syncHold(thread, due.submissionId);
  });
}
