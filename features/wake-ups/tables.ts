import { controls, hasRole } from '../../shared/access/roles.js';
import { OriginView, type Target, type OriginKind } from './delivery.js';
import { PerdureError, notFound } from '../../shared/errors.js';
import type { Caller } from '../../shared/identity.js';
import { ByTime, placeOf } from '../../store/database/page-cursor.js';
import type { Database, JsonText, Tables } from '../../store/database/tables.js';
import type { Deliverable } from '../../store/messages/messages.js';

/** What a Schedule and a Subscription have in common. Each is the origin of its deliveries. */
export interface OriginRow {
  tenant: string;
  id: string;
  ownerId: string;
  threadId: string | null;
  name: string | null;
  status: string;
  revision: number;
  /** Of the request that created it. */
  digest: string;
  target: JsonText;
  createdAt: string;
  updatedAt: string;
}

export type OriginRef = Pick<OriginRow, 'tenant' | 'id'>;

export interface DeliveryRow extends Deliverable {
  kind: OriginKind;
  originId: string;
  /** The firing's number, or the event's place in its partition. An origin has one delivery for each. */
  position: number;
  revision: number;
  threadId: string;
  scheduledFor?: string | null;
  missedSince?: string | null;
  eventId?: string | null;
  acceptedAt: string | null;
  /** Dropped on acceptance, with the envelope. */
  draft: JsonText | null;
}

declare module '../../store/database/tables.js' {
  interface Tables {
    deliveries: DeliveryRow;
  }
}

declare module '../../store/outbox/outbox.js' {
  interface OutboxMessages {
    deliver_firing: { id: string };
    deliver_event: { id: string };
  }
}

declare module '../../store/commits.js' {
  interface CommitNames {
    deliveries: 'redrive_delivery' | 'prune_wake_ups';
  }
}

export const ORIGINS = {
  schedules: { kind: 'schedule', noun: 'Schedule', prefix: 'sch', ended: 'finished', perOwner: 1000 },
  subscriptions: {
    kind: 'subscription',
    noun: 'Subscription',
    prefix: 'sbn',
    ended: 'consumed',
    perOwner: 10_000,
  },
} as const;
export type OriginTable = keyof typeof ORIGINS;

export const targetOf = ({ target }: { target: JsonText }) => JSON.parse(target) as Target;

/** The query is typed by the shared columns, and selects all of either table's. */
export const selectOrigins = (db: Database, table: OriginTable, tenant: string) =>
  db.selectFrom(table).selectAll().where('tenant', '=', tenant);

export const findOrigin = <Table extends OriginTable>(
  db: Database,
  table: Table,
  { tenant, id }: OriginRef,
) =>
  selectOrigins(db, table, tenant).where('id', '=', id).executeTakeFirst() as Promise<
    Tables[Table] | undefined
  >;

export const updateOrigin = <Table extends OriginTable>(
  db: Database,
  table: Table,
  { tenant, id }: OriginRef,
  changes: Partial<Tables[Table]>,
) =>
  db
    .updateTable<OriginTable>(table)
    .set(changes as object)
    .where('tenant', '=', tenant)
    .where('id', '=', id)
    .execute();

export const selectDeliveries = (db: Database, { tenant, id }: OriginRef) =>
  db.selectFrom('deliveries').where('tenant', '=', tenant).where('originId', '=', id);

export const deleteDeliveries = (db: Database, { tenant, id }: OriginRef) =>
  db.deleteFrom('deliveries').where('tenant', '=', tenant).where('originId', '=', id);

/** Deletes it with its deliveries, those that have not been admitted yet included. */
export async function deleteOrigin(db: Database, table: OriginTable, ref: OriginRef): Promise<void> {
  await db.deleteFrom(table).where('tenant', '=', ref.tenant).where('id', '=', ref.id).execute();
  await deleteDeliveries(db, ref).execute();
}

/** One that the caller manages: its own, or for an operator any in the tenant. */
export async function getOwned<Table extends OriginTable>(
  db: Database,
  table: Table,
  caller: Caller,
  id: string,
) {
  const row = await findOrigin(db, table, { tenant: caller.tenant, id });
  if (row && controls(caller, row)) return row;
  throw notFound(ORIGINS[table].noun, id);
}

interface OriginFilter {
  owner?: string;
  /** Without `owner`: all that the caller manages, which for an operator is every owner's. */
  all?: boolean;
  threadId?: string;
  /** Leaves out those that have ended. */
  open?: boolean;
  after?: string;
  limit: number;
}

/** Newest first. */
export async function listOwned<Table extends OriginTable>(
  db: Database,
  table: Table,
  caller: Caller,
  filter: OriginFilter,
) {
  const { all, threadId, open, after, limit } = filter;
  const owner = filter.owner ?? (all && hasRole(caller, 'operator') ? undefined : caller.principal.id);
  if (owner !== undefined && !controls(caller, { ownerId: owner }))
    throw new PerdureError('forbidden', `Only an operator may list another owner's ${ORIGINS[table].noun}s`);
  let query = selectOrigins(db, table, caller.tenant);
  if (owner !== undefined) query = query.where('ownerId', '=', owner);
  if (threadId !== undefined) query = query.where('threadId', '=', threadId);
  if (open) query = query.where('status', '!=', ORIGINS[table].ended);
  if (after !== undefined) {
    const place = await placeOf(
      after,
      ByTime,
      async (id) => (await getOwned(db, table, caller, id)).createdAt,
    );
    query = query.where((eb) => eb(eb.refTuple('createdAt', 'id'), '<', eb.tuple(...place)));
  }
  const rows = await query.orderBy('createdAt', 'desc').orderBy('id', 'desc').limit(limit).execute();
  return rows as Tables[Table][];
}

export function originView(row: OriginRow): OriginView {
  const target = targetOf(row);
  return OriginView.parse({ ...row, ...target, owner: row.ownerId, principalId: target.principal.id });
}
