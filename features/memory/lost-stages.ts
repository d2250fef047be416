import { isOvertaken } from '../../activities/attempt/overtaken.js';
import type { Runtime } from '../../activities/runtime.js';
import { ENDED_WORKERS, LOSSES_TO_STOP, LOSSES_TO_SUSPECT } from '../../shared/policy/losses.js';
import type { Store } from '../../store/store.js';
import type { RememberingRef } from '../../workflows/features/remember.js';
import { advanceRemembering } from './advance-remembering.js';
import { inLine } from './in-line.js';
import { commitStage, findIntent } from './intents.js';
import { isUnderWay, type RememberingStatus } from './schemas.js';
import type { IntentRow } from './tables.js';

/** Changes nothing once the stage has been committed, which clears the count. */
const writeLosses = (store: Store, { tenant, id, workflowId, step }: IntentRow, losses: number) =>
  store.write('remembering_losses', ({ db }) =>
    db
      .updateTable('memoryIntents')
      .set({ losses })
      .where((eb) => eb.and({ tenant, id, workflowId, step }))
      .execute(),
  );

async function countedTry(runtime: Runtime, row: IntentRow, signal: AbortSignal) {
  signal.throwIfAborted();
  await writeLosses(runtime.store, row, row.losses + 1);
  try {
    return await advanceRemembering(runtime, row, signal);
  } catch (error) {
    // An outage or a deploy's drain is no loss.
    const isLost = isOvertaken(signal) || runtime.hasCrashed?.();
    if (!isLost) await writeLosses(runtime.store, row, row.losses);
    throw error;
  }
}

/** A try that may follow a lost worker. An intent whose `extract` or `render` keeps ending workers fails. */
export async function retryRemembering(
  runtime: Runtime,
  ref: RememberingRef,
  signal: AbortSignal,
): Promise<RememberingStatus> {
  const { store, logger } = runtime;
  const row = await findIntent(store.db, ref);
  if (!row || !isUnderWay(row.status)) return row?.status ?? 'suppressed';
  // The first try leaves no record.
  const losses = row.losses + 1;
  if (losses < LOSSES_TO_SUSPECT) return countedTry(runtime, row, signal);
  if (losses < LOSSES_TO_STOP) return inLine(`suspects ${store.id}`, () => countedTry(runtime, row, signal));
  logger.error(ref, `A Remembering intent failed. ${ENDED_WORKERS}`);
  return commitStage(store, 'remembering_failure', row, async () => ({
    status: 'failed',
    error: ENDED_WORKERS,
  }));
}
