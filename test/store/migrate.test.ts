import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { connect, engineOf } from '../../store/database/connect.js';
import { databaseSettings } from '../../store/database/settings.js';
import { MIGRATIONS } from '../../store/migrations/list.js';
import { migrate } from '../../store/migrations/migrate.js';
import { Store } from '../../store/store.js';
import { newDatabase } from '../support/stack.js';

let database;
beforeEach(async () => {
  database = await newDatabase();
});
afterEach(() => database.remove());

/** The version that a process with these variables finds. */
async function versionFound(env) {
  const store = await Store.open(databaseSettings({ PERDURE_DATABASE_URL: database.url, ...env }, {}));
  await store.close();
  return store.foundAtVersion;
}

const OFF = { PERDURE_AUTO_MIGRATE: ' False\r' };

test('with automatic migration off, an empty database is refused and stays empty', async () => {
  await expect(versionFound(OFF)).rejects.toThrow(/none of Perdure's tables.*Run `perdure migrate`/);
  expect(await versionFound({})).toBe(0);
  expect(await versionFound(OFF)).toBe(MIGRATIONS.length);
});

test('with automatic migration off, a database that is behind is refused and stays behind', async () => {
  const db = await connect(database.url);
  await migrate(db, MIGRATIONS.slice(0, 9), { engine: engineOf(database.url), runtime: 'durable' });
  await db.destroy();
  await expect(versionFound(OFF)).rejects.toThrow(`schema version 9 of ${MIGRATIONS.length}`);
  expect(await versionFound({})).toBe(9);
});

test('a mistyped switch is refused, and not taken for either value', async () => {
  await expect(versionFound({ PERDURE_AUTO_MIGRATE: 'flase' })).rejects.toThrow('Expected true or false');
});
