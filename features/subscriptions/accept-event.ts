import { checkPayload } from '../wake-ups/index.js';
import { fieldErrors, invalidInput, parseInput, PerdureError, invalidField } from '../../shared/errors.js';
import { digestOf } from '../../shared/hash.js';
import { Key, now } from '../../shared/identity.js';
import { toJson } from '../../shared/json.js';
import { DEFAULT_PARTITION, type ResolvedSource } from './config.js';
import { readPartition } from './read-partition.js';
import { AcceptedEvent } from './subscription.js';
import type { Database } from '../../store/database/tables.js';
import { enqueue } from '../../store/outbox/outbox.js';
import type { Store } from '../../store/store.js';
import { lockPartition, partitionRef, updatePartition, type SourceEventRow } from './tables.js';

type Identity = Pick<SourceEventRow, 'tenant' | 'source' | 'partition' | 'id' | 'digest'>;

const acknowledge = (row: SourceEventRow, duplicate: boolean) =>
  AcceptedEvent.parse({ ...row, eventId: row.id, duplicate });

async function repeatOf(db: Database, { digest, ...key }: Identity): Promise<AcceptedEvent> {
  const earlier = await db
    .selectFrom('sourceEvents')
    .selectAll()
    .where((eb) => eb.and(key))
    .executeTakeFirstOrThrow();
  if (earlier.digest === digest) return acknowledge(earlier, true);
  const message = `The event ${JSON.stringify(key.id)} was accepted with another payload at ${earlier.acceptedAt}`;
  throw new PerdureError('conflict', message, { fields: [{ field: 'id', message }] });
}

/** Stores an event. Once this returns, it will be routed to every Subscription that is active in its partition. */
export async function acceptEvent(
  store: Store,
  source: ResolvedSource,
  { tenant, id: given, event: raw }: { tenant: string; id?: string | null; event: unknown },
): Promise<AcceptedEvent> {
  checkPayload('event', raw);
  const parsed = await source.event.safeParseAsync(raw);
  if (!parsed.success) throw invalidInput(fieldErrors(parsed.error, 'event'));
  const id = source.eventId?.(parsed.data) ?? given;
  if (id == null) throw invalidField('id', 'Required: repeats are known by it');
  const partition = await readPartition(store.db, {
    tenant,
    source: source.name,
    partition: source.partition ? source.partition(parsed.data) : DEFAULT_PARTITION,
  });
  // The digest is of what was sent, so that a repeat is still one after the schema has changed.
  const digest = digestOf(raw);
  const identity = { tenant, source: source.name, partition, id: parseInput(Key, id, 'id'), digest };
  const payload = JSON.stringify(toJson(parsed.data));

  return store.write('accept_event', async (tx) => {
    const { lastSeq, routedSeq } = await lockPartition(tx, identity);
    const row = { ...identity, version: source.version, payload, seq: lastSeq + 1, acceptedAt: now() };
    const { numInsertedOrUpdatedRows } = await tx.db
      .insertInto('sourceEvents')
      .values(row)
      .onConflict((conflict) => conflict.columns(['tenant', 'source', 'partition', 'id']).doNothing())
      .executeTakeFirstOrThrow();
    if (!numInsertedOrUpdatedRows) return repeatOf(tx.db, identity);
    await updatePartition(tx.db, row, { lastSeq: row.seq });
    // While a partition is behind, a message to route it is in the outbox already.
    if (routedSeq === lastSeq) await enqueue(tx, 'route_events', partitionRef(row));
    return acknowledge(row, false);
  });
}
