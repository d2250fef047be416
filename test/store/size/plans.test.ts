import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { sql } from 'kysely';
import { refreshStatistics } from '../../../store/statistics.js';
import { readHeads } from '../../../store/log/thread-watcher.js';
import { apiKeys, bearer, clientsOf, firstRequest, keyOf, model } from '../../api/auth/support.js';
import { keeper } from '../../features/retention/agents.js';
import { eventually, startStack } from '../../support/stack.js';
import { indexAllTexts, seedThreads } from './seed.js';
import { readsOf, statementsDuring } from './statements.js';

const onPostgres = Boolean(process.env.PERDURE_TEST_POSTGRES_URL);
// PostgreSQL rightly reads a small table whole.
const COUNT = onPostgres ? 20_000 : 2000;

const SEEDED = ['threads', 'submissions', 'inputs', 'events', 'requests', 'search_texts'];
const GROWING = onPostgres ? SEEDED : [...SEEDED, 'counted_threads', 'tool_failures'];
/** A key that leads to one row, Thread, tree or Run. */
const NARROW = /\b(rowid|id|thread_id|root_id|parent_thread_id|parent_run_id|tree_id|submission_id) ?= ?/;
/** The texts that wait to be indexed are few, and the other is the search index. */
const ALWAYS_ALLOWED = ['search_texts_unindexed', 'search_grams'];

let stack, store, as;
const ids = ({ threads }) => threads.map(({ id }) => id);
const get = async (path) => {
  const response = await fetch(`${stack.url}/v1${path}`, { headers: bearer(keyOf('owner')) });
  expect(response.status).toBe(200);
  return response.text();
};

beforeAll(async () => {
  stack = await startStack({ model, agents: [keeper], auth: { apiKeys } }, { runtime: 'ephemeral' });
  ({ store } = stack.backend);
  as = clientsOf(stack.url);
  await as.owner.run('keeper', 'delegate whoami', { threadId: 'mine' });
  await seedThreads(store, { tenant: 'acme', count: COUNT });
  await indexAllTexts(store);
});
afterAll(() => stack.stop({ check: false }));

/** What each piece of work does, and the indexes of which it may read more than one Thread's part. */
const WORK = {
  async 'a Run with a Subagent and an approval'() {
    const receipt = await as.owner.submit('keeper', 'delegate refund', {
      idempotencyKey: crypto.randomUUID(),
    });
    await as.approver.respond((await firstRequest(as.owner, receipt)).id, { approved: true });
    await as.owner.settlement(receipt.submissionId);
  },
  async 'a Background Worker'() {
    const { toThreadId } = await as.owner.startWorker('mine', 'dig', 'deep');
    await eventually(async () => (await as.owner.messages(toThreadId)).messages[0]?.outcome);
    await get('/threads/mine/workers');
  },
  async "streams' polls"() {
    const refs = ['mine', 'old-20', 'old-21'].map((threadId) => ({ tenant: 'acme', threadId }));
    expect(await readHeads(store.db, refs)).toHaveLength(3);
    expect(await readHeads(store.db, refs.slice(0, 1))).toHaveLength(1);
  },
  async 'reading and exporting a Thread'() {
    for (const part of ['', '/children', '/submissions', '/events', '/transcript', '/trace', '/export'])
      await get(`/threads/mine${part}`);
    await get('/agents/keeper/chat/mine');
    await as.approver.thread('old-20');
    await as.operator.requests({ threadId: 'old-20' });
  },
  async 'erasing a Thread'() {
    const { threadId } = await as.owner.run('keeper', 'delegate whoami');
    await as.owner.eraseThread(threadId);
    return ['events_forked'];
  },
  async "a customer's lists"() {
    await as.owner.requests();
    await as.owner.threads({ roots: true });
    await as.owner.threads({ q: 'nowhere' });
    return ['requests_by_owner', 'threads_by_owner'];
  },
  async "an approver's lists"() {
    await as.approver.requests();
    await as.approver.threads({ limit: 5 });
    // Every 20th Thread asks, which is enough for PostgreSQL to join the two tables whole.
    const whole = onPostgres ? ['requests', 'requests_unclosed', 'threads'] : [];
    return ['requests_by_owner', 'requests_by_role', 'requests_inbox', 'threads_by_owner', ...whole];
  },
  async "an operator's lists"() {
    const { next } = await as.operator.threads({ roots: true, limit: 20 });
    await as.operator.threads({ after: next, limit: 20 });
    await as.operator.requests({ limit: 20 });
    return ['threads_by_age', 'requests_inbox'];
  },
  async 'usage and the overview'() {
    await as.owner.run('keeper', 'hello');
    await as.operator.usage({ by: 'day,principal' });
    await as.operator.overview();
    await as.operator.overview({ agent: 'keeper' });
    await as.operator.findSubmissions({ failedTool: 'refund', agent: 'archive' });
    const failures = ['tool_failures_by_age', 'sqlite_autoindex_tool_failures_1'];
    return ['submissions_uncounted', 'submissions_open', ...failures];
  },
  async 'a retry'() {
    const { submissionId, threadId } = await as.owner.run('keeper', 'crash');
    const [unknown] = (await as.operator.requests({ threadId })).requests;
    await as.operator.respond(unknown.id, { resolution: 'completed', result: 'done' });
    await as.owner.settlement((await as.operator.retry(submissionId)).submissionId);
  },
  async 'lists by activity'() {
    const { next } = await as.operator.threads({ order: 'active', roots: true, limit: 20 });
    await as.operator.threads({ order: 'active', after: next, q: 'nowhere' });
    await as.operator.threads({ order: 'active', agent: 'keeper' });
    await as.owner.threads({ order: 'active', roots: true });
    return ['threads_by_activity', 'threads_by_agent_activity', 'threads_by_owner_activity'];
  },
  async "one agent's Threads"() {
    await as.operator.threads({ agent: 'keeper' });
    return ['threads_by_agent'];
  },
};

async function expectNarrow(work) {
  let allowed;
  const statements = await statementsDuring(async () => {
    allowed = [...ALWAYS_ALLOWED, ...((await work()) ?? [])];
  });
  expect(statements.length).toBeGreaterThan(1);
  const wide = [];
  for (const statement of new Map(statements.map((each) => [each.text, each])).values())
    for (const { table, index, key } of await readsOf(store, statement))
      if (GROWING.includes(table) && !NARROW.test(key) && !allowed.includes(index ?? table))
        wide.push(`${index ?? table} (${key}) in: ${statement.text}`);
  expect(wide).toEqual([]);
}

const ALL_WORK = Object.entries(WORK);

const LISTS = [
  [{}, 'submissions_by_age'],
  [{ status: 'settled', since: '2020-01-01', until: '2020-01-02' }, 'submissions_by_age'],
  [{ status: 'parked' }, 'submissions_open'],
  [{ status: 'waiting', agent: 'archive' }, 'submissions_open'],
  [{ outcome: 'failed', agent: 'archive' }, 'submissions_by_outcome'],
  [{ outcome: 'aborted', since: '2020-01-01' }, 'submissions_by_outcome'],
  [{ outcome: 'failed', code: 'model_quota', agent: 'archive' }, 'submissions_by_failure'],
  [{ outcome: 'completed', agent: 'keeper' }, 'submissions_by_agent'],
] as const;

async function expectListFrom(filter, index) {
  const statements = await statementsDuring(async () => {
    const { next } = await as.operator.findSubmissions({ ...filter, limit: 2 });
    if (next) await as.operator.findSubmissions({ ...filter, limit: 2, after: next });
  });
  const lists = statements.filter(({ text }) => text.includes('"accepted_at" desc'));
  const reads = await Promise.all(lists.map((statement) => readsOf(store, statement)));
  expect([...new Set(reads.flat().map((read) => read.index))]).toEqual([index]);
}

// Autovacuum never leaves PostgreSQL without them for long.
(onPostgres ? describe.skip : describe)('without statistics', () => {
  test.each(ALL_WORK)('%s reads no more than its own rows', (_name, work) => expectNarrow(work));
  test.each(LISTS)('the Submissions with %j are read from %s', expectListFrom);
});

describe('with statistics', () => {
  beforeAll(() => (onPostgres ? sql`vacuum analyze`.execute(store.db) : refreshStatistics(store)));

  test.each(ALL_WORK)('%s reads no more than its own rows', (_name, work) => expectNarrow(work));

  test.each(LISTS)('the Submissions with %j are read from %s', expectListFrom);

  test.each(['nowhere', 'zq', 'order a-1000007'])(
    'a search for %j reads the newest Threads, and finds the others by id',
    async (q) => {
      const statements = await statementsDuring(() => as.operator.threads({ q }));
      const reading = statements.filter(({ text }) => text.includes(' like '));
      const reads = await Promise.all(reading.map((statement) => readsOf(store, statement)));
      const wide = reads.flat().filter(({ table, key }) => GROWING.includes(table) && !NARROW.test(key));
      expect(wide.filter(({ index }) => !ALWAYS_ALLOWED.includes(index))).toMatchObject([
        { index: 'threads_by_age', key: expect.stringContaining('>') },
      ]);
    },
  );
});

(onPostgres ? test.skip : test)("SQLite's statistics follow a table that has grown", async () => {
  await refreshStatistics(store);
  const { rows } = await sql<any>`select stat from sqlite_stat1 where idx = 'threads_by_age'`.execute(
    store.db,
  );
  expect(parseInt(rows[0].stat)).toBeGreaterThan(COUNT / 2);
});

test('a page of Threads takes as many queries for 200 as for 2', async () => {
  const queriesFor = async (limit) => {
    const statements = await statementsDuring(async () => {
      expect(ids(await as.operator.threads({ limit }))).toHaveLength(limit);
    });
    return statements.filter(({ text }) => /"(threads|submissions)"/.test(text) && !/is_indexed/.test(text));
  };
  expect([await queriesFor(2), await queriesFor(200)].map(({ length }) => length)).toEqual([2, 2]);
});

test("an approver's pages merge their own Threads with those that ask, newest first", async () => {
  const { threadId } = await as.both.run('keeper', 'hello');
  const first = await as.both.threads({ limit: 2 });
  expect(ids(first)).toEqual([threadId, `old-${COUNT}`]);
  expect(ids(await as.both.threads({ limit: 1, after: first.next }))).toEqual([`old-${COUNT - 20}`]);
});

// Statistics are kept until a table's size changes tenfold, while the rows that wait come and go all the time.
(onPostgres ? describe.skip : describe)('with statistics from a quiet moment', () => {
  beforeAll(async () => {
    const seeded = sql`thread_id like 'old-%' and thread_id != 'old-20'`;
    await sql`update submissions set status = 'settled', outcome = 'completed', is_counted = 1, settled_at = accepted_at where ${seeded}`.execute(
      store.db,
    );
    await sql`update requests set status = 'withdrawn', closed_at = opened_at where ${seeded}`.execute(
      store.db,
    );
    await sql`pragma analysis_limit = 2000`.execute(store.db);
    await sql`analyze`.execute(store.db);
  });

  test.each(ALL_WORK)('%s reads no more than its own rows', (_name, work) => expectNarrow(work));
});
