import { sql } from 'kysely';
import {
  answeringRoles,
  controls,
  hasRole,
  isInAudience,
  requireControl,
  requireRole,
} from '../../shared/access/roles.js';
import { notFound } from '../../shared/errors.js';
import type { Caller } from '../../shared/identity.js';
import type { Database, ThreadRow } from '../database/tables.js';
import { getSubmission } from '../submissions/ledger.js';
import { getThread, selectThread } from '../log/thread-log.js';
import { z } from 'zod';
import { Settlement } from '../../shared/trace/settlement.js';
import { SubmissionStatus } from '../../shared/submissions/submission.js';
import { storedJson } from '../../shared/json.js';

type Access = 'read' | 'submit';

/** The roots of the trees in which a Request is open that one of these roles may answer. */
export const awaitingOneOf = (db: Database, tenant: string, roles: string[]) =>
  db
    .selectFrom('requests')
    .select('rootId')
    .where('tenant', '=', tenant)
    .where('status', '=', 'open')
    .where((eb) => {
      const named = eb('role', 'in', roles);
      return roles.includes('approver')
        ? named.or(eb('kind', '=', 'approval').and('role', 'is', null))
        : named;
    });

/** Staff read a tree for as long as it has a Request for their role, so as to know what led to it. */
export async function mayRead(
  db: Database,
  caller: Caller,
  thread: Pick<ThreadRow, 'ownerId' | 'rootId' | 'audience'>,
): Promise<boolean> {
  if (controls(caller, thread)) return true;
  const roles = answeringRoles(caller);
  if (roles.length === 0 || !isInAudience(caller, thread)) return false;
  const asking = awaitingOneOf(db, caller.tenant, roles).where('rootId', '=', thread.rootId);
  return (await asking.limit(1).executeTakeFirst()) !== undefined;
}

/**
 * Throws unless the caller may `read` or `submit` to this Thread. Anyone may open a Thread that does not exist yet, so
 * a stream must check again after each read and before it sends.
 */
export async function checkThreadAccess(
  db: Database,
  caller: Caller,
  threadId: string,
  to: Access,
): Promise<void> {
  if (hasRole(caller, 'operator')) return;
  if (to === 'submit') requireRole(caller, 'submitter');
  const thread = await selectThread(db, { tenant: caller.tenant, threadId }).executeTakeFirst();
  if (!thread) return;
  if (to === 'submit') requireControl(caller, thread);
  else if (!(await mayRead(db, caller, thread))) throw notFound('Thread', threadId);
}

/** A Receipt grants nothing: a Submission is as open to a caller as its Thread is. */
export async function checkSubmissionAccess(
  db: Database,
  caller: Caller,
  runId: string,
  to: Access,
): Promise<void> {
  if (hasRole(caller, 'operator')) return;
  if (to === 'submit') requireRole(caller, 'submitter');
  const thread = await getThread(db, await getSubmission(db, { tenant: caller.tenant, runId }));
  if (!(await mayRead(db, caller, thread))) throw notFound('Submission', runId);
  if (to === 'submit') requireControl(caller, thread);
}

export const ThreadView = z.object({
  id: z.string(),
  agent: z.string(),
  owner: z.string().describe('The principal who opened it.'),
  parentThreadId: z.string().nullable(),
  forkedFrom: z.string().nullable().describe('For a fork, the Thread that it is a copy of.'),
  summary: z.string().describe('The start of its first input. Empty with `temporal.previews: false`.'),
  status: SubmissionStatus.nullable().describe('Of its oldest unsettled Submission, else of its latest.'),
  outcome: Settlement.shape.outcome.nullable().describe('Of its latest Submission, once all have settled.'),
  submissions: z.int(),
  activeSubmissionId: z.string().nullable().describe('The Submission that holds the lane.'),
  lastOffset: z.int(),
  createdAt: z.string(),
  activeAt: z
    .string()
    .describe('When it last got a Submission, a Settlement, an answer to a Request or a message from staff.'),
  updatedAt: z.string(),
});
export type ThreadView = z.infer<typeof ThreadView>;

/** What each Thread's Submissions say of it, by its id. */
async function readProgress(db: Database, tenant: string, ids: string[]) {
  const rows = await db
    .selectFrom('threads')
    .select((eb) => {
      const own = eb
        .selectFrom('submissions')
        .whereRef('submissions.tenant', '=', 'threads.tenant')
        .whereRef('submissions.threadId', '=', 'threads.id');
      const unsettled = own.where('settledAt', 'is', null).orderBy('position').limit(sql.lit(1));
      const latest = own.whereRef('position', '=', 'threads.lastPosition');
      return [
        'threads.id',
        own.where('position', '=', 1).select('summary').as('summary'),
        unsettled.select('status').as('unsettled'),
        latest.select('settlement').as('settlement'),
      ];
    })
    .where('tenant', '=', tenant)
    .where('id', 'in', ids)
    .execute();
  return new Map(rows.map((row) => [row.id, row]));
}

/** One query serves any number of a tenant's Threads. */
export async function threadViews(db: Database, tenant: string, rows: ThreadRow[]): Promise<ThreadView[]> {
  if (rows.length === 0) return [];
  const ids = rows.map(({ id }) => id);
  const progress = await readProgress(db, tenant, ids);
  return rows.map((row) => {
    const { id, agentId, ownerId, laneHolder, lastPosition, lastOffset, createdAt, updatedAt } = row;
    const { summary, unsettled, settlement } = progress.get(id) ?? {};
    const outcome = unsettled ? undefined : storedJson<Settlement>(settlement)?.outcome;
    return {
      id,
      agent: agentId,
      owner: ownerId,
      parentThreadId: row.parentThreadId ?? null,
      forkedFrom: row.forkedFrom ?? null,
      summary: row.inheritedSummary ?? summary ?? '',
      status: unsettled ?? (outcome ? 'settled' : null),
      outcome: outcome ?? null,
      submissions: lastPosition,
      activeSubmissionId: laneHolder,
      lastOffset,
      createdAt,
      activeAt: row.activeAt,
      updatedAt,
    };
  });
}

export async function threadView(db: Database, row: ThreadRow): Promise<ThreadView> {
  const [view] = await threadViews(db, row.tenant, [row]);
  return view!;
}
