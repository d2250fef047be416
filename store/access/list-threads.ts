import { sql } from 'kysely';
import { answeringRoles, hasRole, isStaff } from '../../shared/access/roles.js';
import type { Caller } from '../../shared/identity.js';
import { ByTime, placeOf } from '../database/page-cursor.js';
import type { Database, ThreadRow } from '../database/tables.js';
import { getThread, selectThreads } from '../log/thread-log.js';
import type { Store } from '../store.js';
import { candidatesFor } from '../threads/search-index.js';
import { contains, wordsOf } from '../threads/search-texts.js';
import { awaitingOneOf, threadViews, type ThreadView } from './thread-access.js';

export interface ThreadFilter {
  /** Words that must each occur in the Thread's id, its agent's, an input or an answer. */
  q?: string;
  agent?: string;
  owner?: string;
  /** Leaves out Subagents' Threads. */
  roots?: boolean;
  /** Default `created`. */
  order?: keyof typeof SORT_KEYS;
  /** A cursor, or the id of the last Thread of the page before. */
  after?: string;
  limit: number;
}

type Threads = ReturnType<typeof selectThreads>;
type Order = (threads: Threads, key: SortKey) => Threads;

export const SORT_KEYS = { created: 'createdAt', active: 'activeAt' } as const;
type SortKey = (typeof SORT_KEYS)[keyof typeof SORT_KEYS];

/** Latest first, straight from an index. */
const readInOrder: Order = (threads, key) => threads.orderBy(key, 'desc').orderBy('id', 'desc');

/** Latest first, for Threads that are found by id. No index has this expression, so none is read whole for its order. */
const sortAfterwards: Order = (threads, key) =>
  threads.orderBy(sql`${sql.ref(key)} || ''`, 'desc').orderBy('id', 'desc');

/** The Threads that a caller may read, in sets that do not overlap. With `or`, one query would read them all. */
function readableThreads(db: Database, caller: Caller): { threads: Threads; order: Order }[] {
  const all = selectThreads(db, caller.tenant).$if(!isStaff(caller), (threads) =>
    threads.where('audience', 'is', null),
  );
  if (hasRole(caller, 'operator')) return [{ threads: all, order: readInOrder }];
  const own = { threads: all.where('ownerId', '=', caller.principal.id), order: readInOrder };
  const roles = answeringRoles(caller);
  if (roles.length === 0) return [own];
  const asking = all
    .where('ownerId', '!=', caller.principal.id)
    .where('rootId', 'in', awaitingOneOf(db, caller.tenant, roles));
  return [own, { threads: asking, order: sortAfterwards }];
}

const withWord = (threads: Threads, word: string): Threads =>
  threads.where((eb) => {
    // Not `exists`, for which PostgreSQL may read every Thread's texts.
    const said = eb
      .selectFrom('searchTexts')
      .select('threadId')
      .whereRef('searchTexts.tenant', '=', 'threads.tenant')
      .whereRef('searchTexts.threadId', '=', 'threads.id')
      .where((texts) => contains(texts.ref('text'), word))
      .limit(sql.lit(1));
    const named = (['id', 'agentId'] as const).map((name) => contains(eb.fn('lower', [name]), word));
    return eb.or([...named, eb(said, 'is not', null)]);
  });

/** A search reads this many Threads, for each that its page has room for, before it turns to the index. */
const READ_PER_PLACE = 10;
const LEAST_READ = 1000;

/** Common words fill a page from the newest Threads, and the index has few candidates for the others. */
async function search(
  store: Store,
  { threads, order }: { threads: Threads; order: Order },
  { tenant, words, key, limit }: { tenant: string; words: string[]; key: SortKey; limit: number },
): Promise<ThreadRow[]> {
  const matching = words.reduce(withWord, threads).limit(limit);
  const edge = await order(threads, key)
    .offset(Math.max(READ_PER_PLACE * limit, LEAST_READ))
    .limit(1)
    .executeTakeFirst();
  if (!edge) return order(matching, key).execute();
  const newest = await order(matching, key)
    .where((eb) => eb(eb.refTuple(key, 'id'), '>', eb.tuple(edge[key], edge.id)))
    .execute();
  if (newest.length === limit) return newest;
  const { ids } = await candidatesFor(store, tenant, words);
  return sortAfterwards(matching, key).where('id', 'in', ids).execute();
}

/** The Threads that a caller may read, latest first. */
export async function listThreads(store: Store, caller: Caller, filter: ThreadFilter): Promise<ThreadView[]> {
  const { db } = store;
  const { tenant } = caller;
  const { q = '', agent, owner, roots, after, limit } = filter;
  const key = SORT_KEYS[filter.order ?? 'created'];
  const words = [...new Set(wordsOf(q))];
  const lookUp = async (threadId: string) => (await getThread(db, { tenant, threadId }))[key];
  const place = after === undefined ? undefined : await placeOf(after, ByTime, lookUp);
  const pages: ThreadRow[][] = [];
  for (const { threads: readable, order } of readableThreads(db, caller)) {
    let threads = readable;
    if (agent !== undefined) threads = threads.where('agentId', '=', agent);
    if (owner !== undefined) threads = threads.where('ownerId', '=', owner);
    if (roots) threads = threads.where('parent', 'is', null);
    if (place) threads = threads.where((eb) => eb(eb.refTuple(key, 'id'), '<', eb.tuple(...place)));
    const page =
      words.length > 0
        ? await search(store, { threads, order }, { tenant, words, key, limit })
        : await order(threads, key).limit(limit).execute();
    if (page.length > 0) pages.push(page);
  }
  const rows = pages.flat();
  const placeInList = (row: ThreadRow) => `${row[key]} ${row.id}`;
  // One page keeps the database's order, whose collation the next cursor is read in.
  if (pages.length > 1) rows.sort((a, b) => (placeInList(a) > placeInList(b) ? -1 : 1));
  return threadViews(db, tenant, rows.slice(0, limit));
}
