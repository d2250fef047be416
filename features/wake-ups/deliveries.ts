import { DeliveryView, type DeliveryStatus, type Target } from './delivery.js';
import { PerdureError } from '../../shared/errors.js';
import { newId } from '../../shared/identity.js';
import { clip } from '../../shared/text.js';
import { ByPosition, nextCursor, placeOf } from '../../store/database/page-cursor.js';
import type { Database, JsonText } from '../../store/database/tables.js';
import { newDeliverable } from '../../store/messages/messages.js';
import { enqueue } from '../../store/outbox/outbox.js';
import type { Store, Transaction } from '../../store/store.js';
import { selectSubmissionsOf, settlementOf } from '../../store/submissions/ledger.js';
import { targetOf, selectDeliveries, type OriginRef, type DeliveryRow } from './tables.js';

/** What is pinned when a delivery becomes owed. No later edit reaches it. */
export interface Draft<Content = unknown> {
  owner: string;
  target: Target;
  content: Content;
}

const askToDeliver = (tx: Transaction, { kind, tenant, id, originId, position }: DeliveryRow) =>
  enqueue(
    tx,
    kind === 'schedule' ? 'deliver_firing' : 'deliver_event',
    { tenant, id },
    { queue: { key: originId, position } },
  );

interface Owed extends Pick<DeliveryRow, 'kind' | 'position'> {
  origin: OriginRef & { ownerId: string; revision: number; target: JsonText };
  about: Pick<DeliveryView, 'scheduledFor' | 'missedSince' | 'eventId'>;
  content: unknown;
}

/** Records that a delivery is owed, in the transaction that moves its origin's cursor past it. */
export async function oweDelivery(tx: Transaction, owed: Owed): Promise<string> {
  const { origin, kind, position, about, content } = owed;
  const target = targetOf(origin);
  const threadId = target.threadId ?? newId('thr');
  const draft: Draft = { owner: origin.ownerId, target: { ...target, threadId }, content };
  const row: DeliveryRow = {
    tenant: origin.tenant,
    id: newId('dlv'),
    kind,
    originId: origin.id,
    position,
    threadId,
    revision: origin.revision,
    acceptedAt: null,
    ...newDeliverable(),
    ...about,
    draft: JSON.stringify(draft),
  };
  await tx.db.insertInto('deliveries').values(row).execute();
  await askToDeliver(tx, row);
  return row.id;
}

async function getDelivery(db: Database, origin: OriginRef, id: string): Promise<DeliveryRow> {
  const row = await selectDeliveries(db, origin).selectAll().where('id', '=', id).executeTakeFirst();
  if (!row)
    throw new PerdureError('not_found', `${origin.id} has no delivery ${JSON.stringify(clip(id, 200))}`);
  return row;
}

const SHOWN = [
  'id',
  'status',
  'revision',
  'threadId',
  'attempts',
  'createdAt',
  'scheduledFor',
  'missedSince',
  'eventId',
  'submissionId',
  'acceptedAt',
  'error',
] as const;

function deliveryView(row: Pick<DeliveryRow, (typeof SHOWN)[number]>): DeliveryView {
  const given = Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null));
  const { submissionId, threadId, acceptedAt } = row;
  const receipt = submissionId && acceptedAt ? { submissionId, threadId, acceptedAt } : undefined;
  return DeliveryView.parse({ ...given, receipt });
}

/** One at a time, because a Settlement holds its Run's whole output. */
async function runOf(db: Database, tenant: string, submissionId: string): Promise<DeliveryView['run']> {
  const row = await selectSubmissionsOf(db, tenant).where('id', '=', submissionId).executeTakeFirst();
  const settlement = row && settlementOf(row);
  return row && { status: row.status, outcome: settlement?.outcome, failureCode: settlement?.failure?.code };
}

/** A page of an origin's deliveries, newest first. */
export async function listDeliveries(
  db: Database,
  origin: OriginRef,
  { status, after, limit }: { status?: DeliveryStatus; after?: string; limit: number },
): Promise<{ deliveries: DeliveryView[]; next: string | null }> {
  let query = selectDeliveries(db, origin).select([...SHOWN, 'position']);
  if (status !== undefined) query = query.where('status', '=', status);
  if (after !== undefined) {
    const lookUp = async (id: string) => (await getDelivery(db, origin, id)).position;
    const [position] = await placeOf(after, ByPosition, lookUp);
    query = query.where('position', '<', position);
  }
  const rows = await query.orderBy('position', 'desc').limit(limit).execute();
  const deliveries = rows.map(deliveryView);
  for (const delivery of deliveries)
    if (delivery.receipt) delivery.run = await runOf(db, origin.tenant, delivery.receipt.submissionId);
  return { deliveries, next: nextCursor(rows, limit, ({ position }) => position) };
}

/** Has a refused or parked delivery tried again, from the same envelope. Any other is left as it is. */
export const redriveDelivery = (store: Store, origin: OriginRef, id: string): Promise<DeliveryView> =>
  store.write('redrive_delivery', async (tx) => {
    const row = await getDelivery(tx.db, origin, id);
    const revived = await tx.db
      .updateTable('deliveries')
      .where((eb) => eb.and({ tenant: row.tenant, id }))
      .set({ status: 'pending', attempts: 0, error: null })
      .where('status', 'in', ['refused', 'parked'])
      .returningAll()
      .executeTakeFirst();
    if (revived) await askToDeliver(tx, revived);
    return deliveryView(revived ?? row);
  });
