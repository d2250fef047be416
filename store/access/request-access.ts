import { behindGuest } from '../../shared/config/guest.js';
import {
  answeringRoles,
  controls,
  hasRole,
  isInAudience,
  isStaff,
  requireRole,
  roleFor,
} from '../../shared/access/roles.js';
import type { Registry } from '../../shared/config/registry.js';
import { PerdureError, notFound } from '../../shared/errors.js';
import { type Caller, now } from '../../shared/identity.js';
import { type Json, canonicalJson } from '../../shared/json.js';
import type { ApprovalAnswer, RequestView, OutcomeAnswer } from '../../shared/requests/request.js';
import { ByTime, placeOf } from '../database/page-cursor.js';
import type { Database, RequestRow } from '../database/tables.js';
import {
  detailOf,
  getRequest,
  listRequests,
  type RequestFilter,
  closeRequest,
  type Response,
  requestView,
  responseOf,
  updateRequest,
} from '../requests/request-rows.js';
import type { Store } from '../store.js';
import { getThread } from '../log/thread-log.js';
import { checkAnswer } from '../../shared/requests/check-answer.js';
import { enqueue } from '../outbox/outbox.js';
import { abortIn } from '../settlement/settle.js';
import { syncHold } from '../submissions/lane.js';
import { runIn } from '../submissions/ledger.js';
import { withThread, type LockedThread } from '../threads/locked-thread.js';
import { applyResolution, type CompletedResult } from '../requests/unknown-outcomes.js';
import { guardedAnswer, repeatsGuardedAnswer } from '../requests/guard-answer.js';
import { readAnswer, withoutEmptyEdits } from '../requests/read-answer.js';

/** A Request that the caller may see: one in a Thread of theirs, or one that is for a role of theirs. */
export async function visibleRequest(db: Database, caller: Caller, id: string): Promise<RequestRow> {
  const row = await getRequest(db, caller.tenant, id);
  const role = roleFor(row);
  if (role !== undefined && hasRole(caller, role)) return row;
  if (isInAudience(caller, row) && controls(caller, await getThread(db, row))) return row;
  throw notFound('Request', id);
}

const inboxOrder = ({ openedAt, id }: RequestView) => `${openedAt} ${id}`;

/** The part of the inbox that the caller may see. */
export async function visibleRequests(
  db: Database,
  caller: Caller,
  filter: Omit<RequestFilter, 'ownerId' | 'role'>,
): Promise<RequestView[]> {
  const { tenant, principal } = caller;
  if (hasRole(caller, 'operator')) return listRequests(db, tenant, filter);
  // An id in place of a cursor must be that of a Request that the caller may see.
  if (filter.after !== undefined)
    await placeOf(filter.after, ByTime, async (id) => (await visibleRequest(db, caller, id)).openedAt);
  const roles = answeringRoles(caller);
  const own = { ownerId: principal.id, forCustomer: !isStaff(caller) };
  const parts: RequestFilter[] = [own, ...roles.map((role) => ({ role }))];
  if (roles.includes('approver') && (filter.kind ?? 'approval') === 'approval')
    parts.push({ kind: 'approval', role: null });
  const visible = new Map<string, RequestView>();
  for (const part of parts)
    for (const request of await listRequests(db, tenant, { ...filter, ...part }))
      visible.set(request.id, request);
  const oldestFirst = [...visible.values()].sort((a, b) => (inboxOrder(a) < inboxOrder(b) ? -1 : 1));
  return (filter.order === 'newest' ? oldestFirst.reverse() : oldestFirst).slice(0, filter.limit);
}

const conflict = (message: string) => new PerdureError('conflict', message);

/** Whether the Request is still open. False if it already has this same answer. */
function wantsAnswer(row: RequestRow, payload: Json): boolean {
  const { expiresAt } = detailOf(row);
  const earlier = responseOf(row);
  if (row.status === 'withdrawn') throw conflict('This Request was withdrawn: its Run has settled');
  if (row.status !== 'answered' && expiresAt && expiresAt <= now())
    throw conflict(`This Request expired at ${expiresAt}`);
  if (!earlier) return true;
  if (canonicalJson(earlier.payload) === canonicalJson(payload)) return false;
  throw conflict(
    `This Request was answered differently, by ${earlier.by ?? 'the tool itself'} at ${earlier.at}`,
  );
}

async function resolveOutcome(
  thread: LockedThread,
  row: RequestRow,
  response: Response & { by: string },
  completed: CompletedResult,
) {
  const { resolution } = response.payload as OutcomeAnswer;
  // Aborting says nothing of the effect, so the Request stays open.
  if (resolution === 'abort') return abortIn(thread, row.submissionId, response.by);
  if (resolution === 'retry' && !(await runIn(thread, row.submissionId)))
    throw conflict(
      'Its Run has settled, so nothing can be retried. Resolve it as "completed" or "never_happened"',
    );
  const answered = { status: 'answered' as const, response: JSON.stringify(response) };
  const { notBefore = '' } = detailOf(row);
  if (resolution === 'completed' || notBefore <= now())
    return applyResolution(thread, { ...row, ...answered }, completed);
  await updateRequest(thread, row.id, answered);
  await enqueue(thread, 'close_request', { tenant: row.tenant, requestId: row.id }, { dueAt: notBefore });
}

export interface Answer extends Caller {
  requestId: string;
  payload: Json;
  /** Who made the link that it came through. */
  linkFrom?: string;
}

/** Throws if the tool has `byRequester: false`, and this principal's work led to the call. */
export function refuseRequester(row: RequestRow, principalId: string): void {
  const { barred } = detailOf(row);
  if (barred !== undefined && [barred, behindGuest(barred)].includes(principalId))
    throw new PerdureError('forbidden', 'This call must be approved by someone other than its requester');
}

/** Answers a Request. The same answer twice is harmless; a different one is a conflict. */
export async function respond(store: Store, registry: Registry, answer: Answer): Promise<RequestView> {
  const { tenant, principal, requestId, linkFrom } = answer;
  const asked = await getRequest(store.db, tenant, requestId);
  if (asked.role !== null) requireRole(answer, asked.role, 'Answering this Request');
  const payload = withoutEmptyEdits(asked, answer.payload);
  if ((payload as ApprovalAnswer | null)?.approved) refuseRequester(asked, principal.id);
  const { expects } = detailOf(asked);
  checkAnswer(expects, payload);
  const kept = await guardedAnswer(store, registry, asked, { tenant, principal, payload });
  if (kept.guarded?.guard.decision === 'changed') checkAnswer(expects, kept.payload);
  const completed = asked.closedAt === null ? await readAnswer(store, registry, asked, kept.payload) : {};

  return withThread(store, 'respond', asked, async (thread) => {
    const row = await getRequest(thread.db, tenant, requestId);
    if (repeatsGuardedAnswer(row, payload) || !wantsAnswer(row, kept.payload)) return requestView(row);
    const response = { ...kept, by: principal.id, at: now(), linkFrom };
    if (row.kind === 'unknown_outcome') {
      await resolveOutcome(thread, row, response, completed);
    } else {
      await closeRequest(thread, row, response);
      await syncHold(thread, row.submissionId);
    }
    return requestView(await getRequest(thread.db, tenant, requestId));
  });
}

type Asked = Pick<RequestView, 'kind'> & { role?: string | null };

const ANSWERERS = {
  approval: { role: 'approver', act: 'Answering an approval' },
  clarification: { role: 'submitter', act: 'Answering a clarification' },
  consent: { role: 'submitter', act: 'Declining a consent' },
  client_tool: { role: 'submitter', act: "Sending a Client Tool's output" },
  unknown_outcome: { role: 'operator', act: 'Resolving an Unknown Outcome' },
} satisfies Record<Asked['kind'], unknown>;

/** The role that a caller who sees a Request needs in order to answer it, and the words for doing so. */
function answererOf(registry: Registry, caller: Caller, { kind, role }: Asked) {
  if (role != null) return { role, act: 'Answering this Request' };
  // Whoever sees a Request without being an approver controls its Thread.
  const ownerApproves = kind === 'approval' && registry.auth?.ownersApprove && hasRole(caller, 'submitter');
  return ownerApproves ? { ...ANSWERERS.approval, role: 'submitter' } : ANSWERERS[kind];
}

export const mayAnswer = (registry: Registry, caller: Caller, asked: Asked): boolean =>
  hasRole(caller, answererOf(registry, caller, asked).role);

/** Throws unless a caller who sees a Request has the role that answering it needs. */
export function requireAnswerer(registry: Registry, caller: Caller, asked: Asked): void {
  const { role, act } = answererOf(registry, caller, asked);
  requireRole(caller, role, act);
}

/** `respond`, for a caller who must see the Request and have the role that it needs. */
export async function respondAs(store: Store, registry: Registry, answer: Answer): Promise<RequestView> {
  requireAnswerer(registry, answer, await visibleRequest(store.db, answer, answer.requestId));
  return respond(store, registry, answer);
}
