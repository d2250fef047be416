import { AsyncLocalStorage } from 'node:async_hooks';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { sql } from 'kysely';
import { compiledOnce } from '../../store/database/compiled-once.js';
import { sqliteFileOf } from '../../store/database/connect.js';
import { setMeta } from '../../store/database/meta.js';
import { isOutage } from '../../store/database/outage.js';
import { Store } from '../../store/store.js';

let store;
beforeEach(async () => {
  store = await Store.open({ url: 'file::memory:' });
});
afterEach(() => store.close());

const readNotes = compiledOnce((db) =>
  db.selectFrom('perdureMeta').select('name').where('name', 'like', 'note %').orderBy('name'),
);
const notes = async () => (await readNotes(store.db, {})).rows.map(({ name }) => name);
const note = (name, then = (_tx) => {}) =>
  store.write('presence', async (tx) => {
    await setMeta(tx.db, `note ${name}`, '');
    return then(tx);
  });

test('writes that are asked for together share one transaction, and each keeps its own context', async () => {
  const context = new AsyncLocalStorage();
  const seen = await Promise.all(
    ['a', 'b'].map((name) => context.run(name, () => note(name, ({ db }) => [db, context.getStore()]))),
  );
  expect(seen[0][0]).toBe(seen[1][0]);
  expect(seen.map(([, name]) => name)).toEqual(['a', 'b']);
});

test('a write that fails undoes itself alone, and none of its actions run', async () => {
  const ran = [];
  const write = (name) =>
    note(name, ({ afterCommit }) => {
      afterCommit(() => ran.push(name));
      if (name === 'b') throw new Error('No');
    });
  const outcomes = await Promise.allSettled(['a', 'b', 'c'].map(write));
  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
  expect(await notes()).toEqual(['note a', 'note c']);
  expect(ran).toEqual(['a', 'c']);
});

test('nobody hears of a write, or reads it, before the whole group has committed', async () => {
  let read;
  const isOpen = () => sqliteFileOf(store.db).inTransaction;
  const first = note('a').then(isOpen);
  const second = note('b', () => {
    read = notes();
    throw new Error('No');
  });
  await expect(second).rejects.toThrow('No');
  expect(await first).toBe(false);
  expect(await read).toEqual(['note a']);
});

test('when SQLite undoes the transaction on a full disk, every write of the group fails as an outage', async () => {
  const file = sqliteFileOf(store.db);
  file.pragma(`max_page_count = ${file.pragma('page_count', { simple: true })}`);
  const tooLarge = ({ db }) =>
    sql`insert into perdure_meta (name, value) values ('large', ${'x'.repeat(1e6)})`.execute(db);
  const outcomes = await Promise.allSettled([note('a'), note('b', tooLarge), note('c')]);
  expect(outcomes.map(({ reason }) => isOutage(reason))).toEqual([true, true, true]);
  expect(await notes()).toEqual([]);
});

test('closing waits for the writes that were asked for', async () => {
  const written = note('a', () => 'done');
  await store.close();
  expect(await written).toBe('done');
});
