// The totals are a Projection of the logs. They are brought up to date afterwards, so a Run pays nothing for them.
import { setImmediate as letOthersRun } from 'node:timers/promises';
import { sql } from 'kysely';
import { groupBy } from '../../shared/collections.js';
import { PerdureError } from '../../shared/errors.js';
import { inPieces } from '../../store/database/pieces.js';
import type { Database } from '../../store/database/tables.js';
import { decodeRecord, inThread, selectRecords, type ThreadRef } from '../../store/log/thread-log.js';
import type { Store, Transaction } from '../../store/store.js';
import { CALL_FAILURES, newlyFailedTool } from './failed-calls.js';
import { lockTotals, Totals } from './totals.js';

const SUBMISSIONS_PER_ROUND = 100;

/** A Settlement or a child's result only repeats the sum of these. */
const MODEL_CALLS = ['model_output', 'compaction', 'metered', 'model_discarded'];

/** Where each Thread's log ends, and how much of it has been counted. */
const readMarks = (db: Database, tenant: string, threadIds: string[]) =>
  db
    .selectFrom('threads')
    .select(['tenant', 'id as threadId', 'createdAt', 'lastOffset'])
    .select((eb) =>
      eb
        .selectFrom('countedThreads')
        .select('countedOffset')
        .whereRef('countedThreads.tenant', '=', 'threads.tenant')
        .whereRef('countedThreads.threadId', '=', 'threads.id')
        .as('countedOffset'),
    )
    .where('tenant', '=', tenant)
    .where('id', 'in', threadIds)
    .orderBy('id')
    .execute();

type Mark = Awaited<ReturnType<typeof readMarks>>[number];

const readRun = (db: Database, tenant: string, id: string) =>
  db
    .selectFrom('submissions')
    .select(['threadId', 'agentId', 'principalId', 'acceptedAt'])
    .where((eb) => eb.and({ tenant, id }))
    .executeTakeFirst();

async function addLog(db: Database, mark: Mark, totals: Totals): Promise<void> {
  const { tenant, threadId } = mark;
  const records = selectRecords(db, mark)
    .where('offset', '>', mark.countedOffset ?? 0)
    .where('offset', '<=', mark.lastOffset)
    .where('type', 'in', [...MODEL_CALLS, ...CALL_FAILURES])
    .orderBy('offset');
  for await (const piece of inPieces(records, { key: 'offset', large: 'body' }))
    for (const [submissionId, events] of groupBy(piece.map(decodeRecord), ({ runId }) => runId ?? '')) {
      const run = await readRun(db, tenant, submissionId);
      // A fork's log also has the Runs of the Thread that it was copied from.
      if (run?.threadId !== threadId) continue;
      const { agentId, principalId, acceptedAt } = run;
      for (const event of events) {
        if ('model' in event && 'costMicrousd' in event)
          totals.addModelUse({ ...event, tenant, agentId, principalId, at: event.ts });
        const tool = await newlyFailedTool(db, mark, event);
        if (tool !== undefined)
          totals.toolFailures.add({ tenant, tool, acceptedAt, submissionId, threadId, agentId, calls: 1 });
      }
    }
}

const takeSettled = (db: Database, tenant: string) =>
  db
    .updateTable('submissions')
    .set({ isCounted: 1 })
    .where('tenant', '=', tenant)
    .where('isCounted', '<>', 1)
    .returning(['tenant', 'agentId', 'acceptedAt', 'outcome', 'failureCode', 'durationMs']);

/** Counts what is left of a Thread that is being erased, and forgets which Runs were its own. */
export async function countBeforeErasing(tx: Transaction, thread: ThreadRef): Promise<void> {
  const { db } = tx;
  await lockTotals(tx, thread.tenant);
  const totals = new Totals();
  for (const mark of await readMarks(db, thread.tenant, [thread.threadId])) await addLog(db, mark, totals);
  const runs = await takeSettled(db, thread.tenant).where('threadId', '=', thread.threadId).execute();
  for (const run of runs) totals.addRun(run);
  await totals.write(db);
  for (const table of ['toolFailures', 'countedThreads'] as const)
    await db.deleteFrom(table).where(inThread(thread)).execute();
}

const selectUncounted = (db: Database) =>
  db
    .selectFrom('submissions')
    .where('isCounted', '=', sql.lit(0)) // A literal, so that the partial index is used.
    .orderBy('tenant')
    .orderBy('id');

type Uncounted = { id: string; threadId: string; settledAt: string | null };

const startsOf = (marks: Mark[]) =>
  JSON.stringify(marks.map(({ threadId, createdAt, countedOffset }) => [threadId, createdAt, countedOffset]));

/**
 * Adds these Submissions, and all that is new in their Threads' logs, to the totals. The logs are read before the
 * transaction. It writes nothing, and returns false, if another process has counted or erased one of them since.
 */
async function tryToCount(store: Store, tenant: string, submissions: Uncounted[]): Promise<boolean> {
  const threadIds = submissions.map(({ threadId }) => threadId);
  const settled = submissions.filter(({ settledAt }) => settledAt !== null).map(({ id }) => id);
  const marks = await readMarks(store.db, tenant, threadIds);
  const moved = marks.filter(({ lastOffset, countedOffset }) => lastOffset > (countedOffset ?? 0));
  if (moved.length === 0 && settled.length === 0) return true;
  const totals = new Totals();
  for (const mark of moved) {
    await addLog(store.db, mark, totals);
    await letOthersRun();
  }

  return store.write('count_runs', async (tx) => {
    const { db } = tx;
    await lockTotals(tx, tenant);
    if (startsOf(await readMarks(db, tenant, threadIds)) !== startsOf(marks)) return false;
    if (settled.length > 0)
      for (const run of await takeSettled(db, tenant).where('id', 'in', settled).execute())
        totals.addRun(run);
    await totals.write(db);
    if (moved.length > 0)
      await db
        .insertInto('countedThreads')
        .values(moved.map(({ threadId, lastOffset }) => ({ tenant, threadId, countedOffset: lastOffset })))
        .onConflict((conflict) =>
          conflict
            .columns(['tenant', 'threadId'])
            .doUpdateSet((eb) => ({ countedOffset: eb.ref('excluded.countedOffset') })),
        )
        .execute();
    return true;
  });
}

/** Counts some of a tenant's Submissions that follow the id `after`. Returns where to go on, unless none is left. */
async function countRound(store: Store, tenant: string, after: string): Promise<string | undefined> {
  const page = await selectUncounted(store.db)
    .select(['id', 'threadId', 'settledAt'])
    .where('tenant', '=', tenant)
    .where('id', '>', after)
    .limit(SUBMISSIONS_PER_ROUND)
    .execute();
  if (page.length > 0 && !(await tryToCount(store, tenant, page))) return after;
  await letOthersRun();
  return page[SUBMISSIONS_PER_ROUND - 1]?.id;
}

/** A chore that goes through every tenant, one round for each call. It returns true until it is through. */
export function countAllTenants(store: Store): () => Promise<boolean> {
  let tenant = '';
  let after: string | undefined;
  return async () => {
    if (after === undefined) {
      const later = selectUncounted(store.db).select('tenant').where('tenant', '>', tenant);
      tenant = (await later.limit(1).executeTakeFirst())?.tenant ?? '';
      if (tenant === '') return false;
    }
    const from = after ?? '';
    // First, so that a tenant whose round fails does not stand in the way of the others.
    after = undefined;
    after = await countRound(store, tenant, from);
    return true;
  };
}

/** Brings a tenant's totals up to date, for a report. If `signal` ends that, no short report is given. */
export async function catchUp(store: Store, tenant: string, signal?: AbortSignal): Promise<void> {
  let after: string | undefined = '';
  while (after !== undefined) {
    if (signal?.aborted)
      throw new PerdureError('unavailable', 'Earlier Runs are still being counted. Try again in a minute');
    after = await countRound(store, tenant, after);
  }
}
