import { notFound } from '../../shared/errors.js';
import { type Json, type JsonObject, storedJson } from '../../shared/json.js';
import { type RequestKind, type RequestStatus, RequestView } from '../../shared/requests/request.js';
import { ByTime, placeOf } from '../database/page-cursor.js';
import type { Database, RequestRow } from '../database/tables.js';
import { selectThread } from '../log/thread-log.js';
import type { LockedThread } from '../threads/locked-thread.js';
import type { CallSite } from '../tools/call-results.js';
import { now } from '../../shared/identity.js';
import type { GuardDecision } from '../../shared/trace/guard-decision.js';

export interface RequestDetail extends Pick<
  RequestView,
  | 'about'
  | 'expects'
  | 'tool'
  | 'arguments'
  | 'earlierCalls'
  | 'expiresAt'
  | 'notBefore'
  | 'barred'
  | 'for'
  | 'url'
  | 'blocking'
> {
  /** The JSON Schema of the tool's `output`, for a tool that only a worker can look up. */
  resultSchema?: JsonObject;
  site: CallSite;

  /** Some of the call's Steps are known to have taken effect. */
  partlyDone?: boolean;
  /** Their names, quoted. */
  finished?: string;
}

export const detailOf = (row: RequestRow) => JSON.parse(row.detail) as RequestDetail;

export const responseOf = (row: RequestRow) => storedJson<RequestView['response']>(row.response);

export const evidenceOf = (row: RequestRow) => storedJson<Json[]>(row.evidence);

/** The schema drops the fields that are the runtime's own. */
export const requestView = (row: RequestRow) =>
  RequestView.parse({
    ...row,
    ...detailOf(row),
    role: row.role ?? undefined,
    audience: row.audience ?? undefined,
    response: responseOf(row),
    evidence: evidenceOf(row),
  });

export const selectRequests = (db: Database, tenant: string) =>
  db.selectFrom('requests').selectAll().where('tenant', '=', tenant);

export async function getRequest(db: Database, tenant: string, id: string): Promise<RequestRow> {
  const row = await selectRequests(db, tenant).where('id', '=', id).executeTakeFirst();
  if (!row) throw notFound('Request', id);
  return row;
}

export async function updateRequest({ db, ref }: LockedThread, id: string, changes: Partial<RequestRow>) {
  await db
    .updateTable('requests')
    .set(changes)
    .where('tenant', '=', ref.tenant)
    .where('id', '=', id)
    .execute();
}

export interface RequestFilter {
  /** This Thread's Requests, and if it is a root, its descendants'. */
  threadId?: string;
  kind?: RequestKind;
  /** Default `open`. */
  status?: RequestStatus;
  /** Only those in Threads that this principal opened. */
  ownerId?: string;
  /** Only those that ask for this role, or with null for none. */
  role?: string | null;
  /** Leaves out those that are for staff. */
  forCustomer?: boolean;
  /** Default `oldest`. */
  order?: 'oldest' | 'newest';
  /** A cursor, or the id of the last Request of the page before. */
  after?: string;
  limit?: number;
}

/** The inbox, in the order that its Requests were opened. */
export async function listRequests(
  db: Database,
  tenant: string,
  filter: RequestFilter = {},
): Promise<RequestView[]> {
  const { threadId, kind, status = 'open', ownerId, role, after, limit = 1000 } = filter;
  let query = selectRequests(db, tenant).where('status', '=', status);
  if (filter.forCustomer) query = query.where('audience', 'is', null);
  if (kind) query = query.where('kind', '=', kind);
  if (role !== undefined) query = query.where('role', role === null ? 'is' : '=', role);
  if (threadId !== undefined) {
    // The owner is checked on the Thread, so that the tree's index is the only one that fits.
    let root = selectThread(db, { tenant, threadId }).clearSelect().select('rootId');
    if (ownerId !== undefined) root = root.where('ownerId', '=', ownerId);
    query = query.where('rootId', '=', root).where((eb) => eb.or({ rootId: threadId, threadId }));
  } else if (ownerId !== undefined) {
    query = query.where('ownerId', '=', ownerId);
  }
  const [direction, beyond] = filter.order === 'newest' ? (['desc', '<'] as const) : (['asc', '>'] as const);
  if (after !== undefined) {
    const place = await placeOf(after, ByTime, async (id) => (await getRequest(db, tenant, id)).openedAt);
    query = query.where((eb) => eb(eb.refTuple('openedAt', 'id'), beyond, eb.tuple(...place)));
  }
  const rows = await query.orderBy('openedAt', direction).orderBy('id', direction).limit(limit).execute();
  return rows.map(requestView);
}

export interface Response {
  payload: Json;
  /** Null for the runtime itself. */
  by: string | null;
  at: string;
  /** Who made the link that it came through. */
  linkFrom?: string;
  /** Set if a guard read it. `sent` tells a repeat of what was sent from another answer. */
  guarded?: { guard: GuardDecision; sent: string };
}

/** Puts a response in the log, where the Run reads it. */
export async function closeRequest(
  thread: LockedThread,
  row: RequestRow,
  response: Response,
  status: RequestStatus = 'answered',
) {
  const { payload, by, linkFrom } = response;
  const actor = by === null ? 'system' : 'user';
  await thread.append(`${row.id}/response`, {
    type: 'input',
    ...detailOf(row).site,
    origin: null,
    actor,
    requestId: row.id,
    principalId: by,
    asked: row.role === null ? undefined : { kind: row.kind, role: row.role },
    linkFrom,
    payload,
    guard: response.guarded?.guard,
  });
  if (by !== null) thread.markActive();
  await updateRequest(thread, row.id, { status, closedAt: now(), response: JSON.stringify(response) });
}

export const expireRequest = (thread: LockedThread, row: RequestRow): Promise<void> =>
  closeRequest(thread, row, { payload: null, by: null, at: now() }, 'expired');

/** Closes what a settling Run was still asking. Unknown Outcomes outlive it. */
export async function withdrawRequests({ db, ref }: LockedThread, submissionId: string): Promise<void> {
  await db
    .updateTable('requests')
    .set({ status: 'withdrawn', closedAt: now() })
    .where('tenant', '=', ref.tenant)
    .where('submissionId', '=', submissionId)
    .where('status', '=', 'open')
    .where('kind', '!=', 'unknown_outcome')
    .execute();
}
