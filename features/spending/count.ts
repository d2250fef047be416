import { behindGuest } from '../../shared/config/guest.js';
import { now, type Caller } from '../../shared/identity.js';
import type { TokenUsage } from '../../shared/models/model-call.js';
import { costOf } from '../../shared/policy/prices.js';
import type { ThreadEvent } from '../../shared/trace/events.js';
import type { Backend } from '../../store/backend.js';
import { submissionIn } from '../../store/submissions/ledger.js';
import type { LockedThread } from '../../store/threads/locked-thread.js';
import { addUseOutsideRun } from '../operations/index.js';
import { addSpend } from './ledger.js';

/** Each model call is one of these. A Settlement or a child's result only repeats their sum. */
function costIn(event: ThreadEvent): number {
  switch (event.type) {
    case 'model_output':
    case 'compaction':
    case 'metered':
    case 'model_discarded':
      return event.costMicrousd;
    default:
      return 0;
  }
}

/** Counts a batch in its own transaction. A batch is inserted once, so a retry counts nothing again. */
export async function countBatch(thread: LockedThread, events: ThreadEvent[]): Promise<void> {
  for (const event of events) {
    const microusd = costIn(event);
    if (microusd === 0 || event.runId === null) continue;
    const { tenant, principalId } = await submissionIn(thread, event.runId);
    await addSpend(thread.db, {
      tenant,
      principalId: behindGuest(principalId),
      microusd,
      key: thread.row.rootId,
    });
  }
}

/** Counts a model call that was made for a caller outside any Run, and so is in no log. */
export async function countModelCall(
  { store, registry }: Backend,
  { tenant, principal }: Caller,
  { model, usage }: { model: string; usage: TokenUsage | null },
): Promise<void> {
  const microusd = costOf(usage, registry.prices.get(model));
  const principalId = behindGuest(principal.id);
  await store.write('add_spend', async (tx) => {
    await addUseOutsideRun(tx, { tenant, principalId, at: now(), model, usage, costMicrousd: microusd });
    if (registry.spendingCaps && microusd > 0)
      await addSpend(tx.db, { tenant, principalId, microusd, key: principalId });
  });
}
