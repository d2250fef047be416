import { randomBytes } from 'node:crypto';
import { sql } from 'kysely';
import { PerdureError } from '../../shared/errors.js';
import type { Engine } from '../database/connect.js';
import type { Database } from '../database/tables.js';
import { runs } from './001-runs.js';
import { subagents } from './002-subagents.js';
import { live } from './003-live.js';
import { operations } from './004-operations.js';
import { schedules } from './005-schedules.js';
import { subscriptions } from './006-subscriptions.js';
import { memory } from './007-memory.js';
import { browser } from './008-browser.js';

/** The statements that take the schema one version further. */
export type Migration = (engine: Engine) => string[];

/** In order. A released migration never changes. */
const MIGRATIONS: Migration[] = [
  runs,
  subagents,
  live,
  operations,
  schedules,
  subscriptions,
  memory,
  browser,
];

const POSTGRES_LOCK = 0x70657264;

export type RuntimeKind = 'durable' | 'ephemeral';

/**
 * Brings the schema up to date in one transaction, under a lock, so any number of processes may start at once.
 * Returns the id that the database was given when it was made.
 */
export function migrate(database: Database, engine: Engine, runtime: RuntimeKind): Promise<string> {
  return database.transaction().execute(async (db) => {
    if (engine === 'postgres') await sql`select pg_advisory_xact_lock(${POSTGRES_LOCK})`.execute(db);
    await sql`create table if not exists meta (name text primary key, value text not null)`.execute(db);
    const rows = await db.selectFrom('meta').selectAll().execute();
    const meta = {
      id: randomBytes(4).toString('hex'),
      runtime,
      version: '0',
      ...Object.fromEntries(rows.map(({ name, value }) => [name, value])),
    };
    const version = Number(meta.version);
    if (version > MIGRATIONS.length)
      throw new PerdureError(
        'invalid_config',
        `The database has schema version ${version}, and this Perdure knows up to ${MIGRATIONS.length}. Upgrade Perdure`,
      );
    // Each runtime would take the other's Runs for abandoned ones.
    if (meta.runtime !== runtime)
      throw new PerdureError(
        'invalid_config',
        `The database belongs to the ${meta.runtime} runtime. Give the ${runtime} runtime one of its own`,
      );
    if (version === MIGRATIONS.length) return meta.id;

    for (const statement of MIGRATIONS.slice(version).flatMap((migration) => migration(engine)))
      await sql.raw(statement).execute(db);
    const values = Object.entries({ ...meta, version: `${MIGRATIONS.length}` });
    await db.deleteFrom('meta').execute();
    await db
      .insertInto('meta')
      .values(values.map(([name, value]) => ({ name, value })))
      .execute();
    return meta.id;
  });
}
