import { messageOf, PerdureError } from '../shared/errors.js';
import { connectToRead, describeDatabase, engineOf } from './database/connect.js';
import { getMeta } from './database/meta.js';
import { findSchema, inSchema, occupantOf } from './database/schema.js';
import type { Database } from './database/tables.js';
import { MIGRATIONS } from './migrations/list.js';

/** A deployment's database, for a command that must leave it as it is. A replica, or a role that only reads, will do. */
export interface ReadOnlyStore {
  /** One snapshot, in a transaction in which the database itself refuses to write. */
  read<Result>(work: (db: Database) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

async function checkVersion(db: Database, url: string, schema: string | undefined): Promise<void> {
  const where = `The database at ${describeDatabase(url)}`;
  const occupant = await occupantOf(db, engineOf(url), schema);
  if (occupant === 'none') throw new PerdureError('invalid_config', `${where} has none of Perdure's tables`);
  const version = occupant === 'perdure' && Number(await getMeta(inSchema(db, schema), 'version'));
  if (version !== MIGRATIONS.length)
    throw new PerdureError(
      'invalid_config',
      `${where} belongs to another version of Perdure, and this command does not migrate it. Export its Threads with that version`,
    );
}

/** Unlike `Store.open`, it creates nothing and migrates nothing. */
export async function openReadOnly({
  url,
  schema: asked,
}: {
  url: string;
  schema?: string;
}): Promise<ReadOnlyStore> {
  let connection: Database | undefined;
  try {
    connection = connectToRead(url);
    const schema = engineOf(url) === 'postgres' ? (asked ?? (await findSchema(connection))) : undefined;
    await checkVersion(connection, url, schema);
    const db = inSchema(connection, schema);
    const snapshot = db.transaction().setAccessMode('read only').setIsolationLevel('repeatable read');
    return { read: (work) => snapshot.execute(work), close: () => db.destroy() };
  } catch (cause) {
    await connection?.destroy();
    if (cause instanceof PerdureError) throw cause;
    const message = `Cannot open the database at ${describeDatabase(url)}: ${messageOf(cause)}`;
    throw new PerdureError('unavailable', message, { cause });
  }
}
