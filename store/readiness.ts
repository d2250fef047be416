import { statfs } from 'node:fs/promises';
import { PerdureError } from '../shared/errors.js';
import { now } from '../shared/identity.js';
import { sharedCheck } from '../shared/shared-check.js';
import { sqliteFileOf } from './database/connect.js';
import { setMeta } from './database/meta.js';
import type { Database } from './database/tables.js';
import type { Store } from './store.js';

declare module './commits.js' {
  interface CommitNames {
    readiness: 'readiness';
  }
}

const MIN_FREE_BYTES = 1024 * 1024;
const FULL_FOR_MS = 10_000;

/** The probe's own write cannot tell: it fits in space that the database has already taken. */
async function isDiskFull(store: Store): Promise<boolean> {
  if (Date.now() < store.foundFullAt + FULL_FOR_MS) return true;
  const file = sqliteFileOf(store.db);
  if (!file || file.memory) return false;
  const { bavail, bsize } = await statfs(file.name);
  return bavail * bsize < MIN_FREE_BYTES;
}

function writeProbe(store: Store): Promise<void> {
  const write = (db: Database) => setMeta(db, 'probedAt', now());
  // No transaction on PostgreSQL, so that a frozen process cannot keep the row from the others' probes.
  return store.engine === 'postgres' ? write(store.db) : store.write('readiness', ({ db }) => write(db));
}

/** A check that rejects, with `unavailable`, unless the database takes writes. A replica, for one, answers only reads. */
export function databaseCheck(store: Store): () => Promise<void> {
  return sharedCheck('The database does not take writes', async () => {
    if (await isDiskFull(store)) throw new PerdureError('unavailable', "The database's disk is full");
    await writeProbe(store);
  });
}
