import { invalidField } from '../../shared/errors.js';
import type { Caller } from '../../shared/identity.js';
import { checkHearing, DEFAULT_PARTITION, findSource } from './config.js';
import { checkFilter } from './filter.js';
import { readPartition } from './read-partition.js';
import type { SubscriptionBody, SubscriptionChanges } from './subscription.js';
import {
  checkTarget,
  deliveredAs,
  earlierOrigin,
  editedOrigin,
  findOrigin,
  newOrigin,
  targetOf,
  withGuardedTexts,
  deleteOrigin,
  insertOrigin,
  reviseOrigin,
  type Creator,
  type OriginRef,
  type ChangesTo,
} from '../wake-ups/index.js';
import type { Backend } from '../../store/backend.js';
import type { Store, Transaction } from '../../store/store.js';
import {
  deleteRevisions,
  lockPartition,
  partitionRef,
  selectionOf,
  type PartitionRow,
  type Selection,
  type SubscriptionRow,
} from './tables.js';

const selectionText = ({ filter, mode, note }: SubscriptionChanges): string =>
  JSON.stringify({
    filter: filter ?? {},
    mode: mode ?? 'continuous',
    note: note ?? null,
  } satisfies Selection);

/** Ends the revision in force at the partition's latest event, and starts the row's there unless it is paused. */
async function cutOver({ db }: Transaction, row: SubscriptionRow, { lastSeq, routedSeq }: PartitionRow) {
  const { tenant, id: subscriptionId, revision, ownerId, target, selection } = row;
  await db
    .updateTable('subscriptionRevisions')
    .set({ throughSeq: lastSeq })
    .where((eb) => eb.and({ tenant, subscriptionId }))
    .where('throughSeq', 'is', null)
    .execute();
  await deleteRevisions(db, row).where('throughSeq', '<=', routedSeq).execute();
  if (row.status !== 'active') return;
  const pinned = { ...partitionRef(row), subscriptionId, revision, ownerId, target, selection };
  await db
    .insertInto('subscriptionRevisions')
    .values({ ...pinned, afterSeq: lastSeq })
    .execute();
}

/** A checked row, not yet stored. A repeat gets the stored one. */
export async function draftSubscription(
  { store, registry }: Backend,
  body: SubscriptionBody,
  creator: Creator,
) {
  const origin = newOrigin(registry, 'subscriptions', body, creator);
  const earlier = await earlierOrigin(store.db, 'subscriptions', origin);
  if (earlier) return earlier;
  const source = findSource(registry, body.source);
  const partition = await readPartition(store.db, {
    tenant: origin.tenant,
    source: source.name,
    partition: body.partition ?? DEFAULT_PARTITION,
  });
  if (source.partition ? body.partition == null : partition !== DEFAULT_PARTITION) {
    const message = source.partition
      ? `Required: "${source.name}" has partitions`
      : `"${source.name}" has none`;
    throw invalidField('partition', message);
  }
  checkFilter(body.filter ?? {}, source.eventSchema);
  const target = targetOf(origin);
  await checkTarget(store.db, registry, origin.tenant, target);
  const principal = await deliveredAs(store.db, origin.tenant, target);
  await checkHearing(registry, source, partition, { tenant: origin.tenant, principal });
  const guarded = await withGuardedTexts(registry, origin.tenant, target, body);
  return {
    ...origin,
    name: guarded.name ?? null,
    source: source.name,
    partition,
    selection: selectionText(guarded),
  };
}

export const insertSubscription = (tx: Transaction, row: SubscriptionRow) =>
  insertOrigin(tx, 'subscriptions', row, async () => cutOver(tx, row, await lockPartition(tx, row)));

const change = (store: Store, row: SubscriptionRow, changesTo: ChangesTo<'subscriptions'>) =>
  store.write('change_subscription', async (tx) => {
    const partition = await lockPartition(tx, row);
    return reviseOrigin(tx, 'subscriptions', row, changesTo, (next) => cutOver(tx, next, partition));
  });

/** Like a pause and a resumption, it applies to the events accepted after it. */
export async function editSubscription(
  { store, registry }: Backend,
  caller: Caller,
  row: SubscriptionRow,
  asked: SubscriptionChanges,
) {
  const edit = await withGuardedTexts(registry, row.tenant, targetOf(row), asked);
  const changesTo = (row: SubscriptionRow) => ({
    ...editedOrigin(registry, row, caller, edit),
    selection: selectionText({ ...selectionOf(row), ...edit }),
  });

  if (edit.filter) checkFilter(edit.filter, findSource(registry, row.source).eventSchema);
  await checkTarget(store.db, registry, row.tenant, targetOf(changesTo(row)));
  return change(store, row, changesTo);
}

export const setSubscriptionStatus = (store: Store, row: SubscriptionRow, status: 'active' | 'paused') =>
  change(store, row, () => ({ status }));

export async function removeSubscription(tx: Transaction, ref: OriginRef): Promise<void> {
  const row = await findOrigin(tx.db, 'subscriptions', ref);
  if (!row) return;
  await lockPartition(tx, row);
  await deleteOrigin(tx.db, 'subscriptions', ref);
  await deleteRevisions(tx.db, ref).execute();
}
