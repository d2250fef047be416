import { afterAll, beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { sql } from 'kysely';
import { listThreads } from '../../../store/access/list-threads.js';
import { rawTable } from '../../../store/database/schema.js';
import { LOCAL_CALLER } from '../../../shared/identity.js';
import { candidatesFor } from '../../../store/threads/search-index.js';
import { wordsOf } from '../../../store/threads/search-texts.js';
import { desk, model } from '../../api/auth/support.js';
import { eventually, newDatabase, startStack } from '../../support/stack.js';
import { indexAllTexts, seedThreads } from './seed.js';

const TEXT = `Café ÉCLAIR, 100% "fresh" o'clock a\\b 東京都の天気 🥐 ORD88231234 x:*&|!`;

let stack, store;
const found = async (q, more = {}) =>
  (await listThreads(store, LOCAL_CALLER, { q, limit: 100, ...more })).map(({ id }) => id);

async function candidates(q, tenant = 'default') {
  const { ids } = await candidatesFor(store, tenant, wordsOf(q));
  const { rows } = await sql<any>`select distinct thread_id from ${ids} as found`.execute(store.db);
  return rows.map(({ threadId }) => threadId);
}

/** Puts a Thread behind those that a search reads without the index. */
const bury = (id) =>
  store.db
    .updateTable('threads')
    .set({ createdAt: '2010-01-01T00:00:00.000Z' })
    .where('id', '=', id)
    .execute();

beforeAll(async () => {
  stack = await startStack({ model, agents: [desk] }, { runtime: 'ephemeral' });
  ({ store } = stack.backend);
  await stack.client.run('desk', TEXT, { threadId: 'Bakery' });
  await stack.client.run('desk', 'stressed', { threadId: 'Bakery' });
  await stack.client.fork('Bakery', {
    threadId: 'Branch',
    before: (await stack.events('Bakery', 'input'))[0].offset,
  });
  await bury('Bakery');
  await bury('Branch');
  await seedThreads(store, { tenant: 'default', count: 1200 });
  await indexAllTexts(store);
});
afterAll(() => stack.stop({ check: false }));

test.each([
  'éclair',
  ' CAFE\u0301 ',
  '100%',
  '1234 ord',
  '東京',
  '気',
  '🥐',
  'AKER',
  'desserts café',
  'desk ess',
])('%j finds an old Thread through the index', async (q) => expect(await found(q)).toEqual(['Bakery']));

test.each(['éclair order', 'c_fé', '100&', "' or 1=1 --", 'j\0z', '東都', 'zq'])(
  '%j finds nothing',
  async (q) => expect(await found(q)).toEqual([]),
);

test('any stretch of a text finds its Thread', () => {
  const characters = [...TEXT];
  const place = fc.nat(characters.length - 1);
  const finds = fc.asyncProperty(place, fc.integer({ min: 1, max: 12 }), async (from, length) => {
    const q = characters.slice(from, from + length).join('');
    fc.pre(q.trim() !== '');
    expect(await candidates(q)).toContain('Bakery');
  });
  return fc.assert(finds, { seed: 7, numRuns: 150 });
});

test('a fork is found by its id before it has an input', async () => {
  expect(await found('branch')).toEqual(['Branch']);
});

test('the rarest word chooses the candidates, among those of one tenant', async () => {
  expect(await candidates('shipped 1000789')).toContain('old-789');
  expect((await candidates('shipped 1000789')).length).toBeLessThan(20);
  expect(await candidates('shipped', 'another')).toEqual([]);
});

test('pages of matches are in order and whole, across the newest Threads and the index', async () => {
  const expected = Array.from({ length: 12 }, (_, index) => `old-${1200 - 100 * index}`);
  expect(await found('damaged')).toEqual(expected);
  expect(await found('damaged', { limit: 5 })).toEqual(expected.slice(0, 5));
  expect(await found('damaged', { after: expected[0] })).toEqual(expected.slice(1));
});

test('a text is found before it is indexed, and a worker indexes it', async () => {
  await stack.client.run('desk', 'marzipan', { threadId: 'late' });
  await bury('late');
  expect(await found('marzipan')).toEqual(['late']);
  await eventually(async () => (await candidates('nowhere')).length === 0);
  expect(await found('marzipan')).toEqual(['late']);
});

test('erasing a Thread takes its texts out of the index', async () => {
  await stack.client.eraseThread('Bakery', { forks: 'erase' });
  expect(await candidates('éclair')).toEqual([]);
  if (store.engine !== 'sqlite') return;
  const count = async (table) =>
    (await sql`select count(*) from ${rawTable(store, table)}`.execute(store.db)).rows;
  expect(await count('search_grams')).toEqual(await count('search_texts'));
});

(process.env.PERDURE_TEST_POSTGRES_URL ? test.skip : test)(
  "an erased text leaves the index's pages on SQLite",
  async () => {
    const database = await newDatabase();
    const own = await startStack(
      { model, agents: [desk] },
      { runtime: 'ephemeral', databaseUrl: database.url },
    );
    const pages = own.backend.store.db.selectFrom('searchGramsData').select('block');
    const isInPages = async () => (await pages.execute()).some(({ block }) => block.includes('🥐'));
    try {
      await own.client.run('desk', 'bread');
      const { threadId } = await own.client.run('desk', '🥐');
      await indexAllTexts(own.backend.store);
      expect(await isInPages()).toBe(true);
      await own.client.eraseThread(threadId);
      await eventually(async () => !(await isInPages()));
    } finally {
      await own.stop().finally(database.remove);
    }
  },
);
