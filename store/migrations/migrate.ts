import { sql } from 'kysely';
import { messageOf, PerdureError } from '../../shared/errors.js';
import type { Engine } from '../database/connect.js';
import { openMeta, setMeta, type Meta, type RuntimeKind } from '../database/meta.js';
import { isDenied } from '../database/outage.js';
import { enterSchema, findSchema, occupantOf, lockDatabase } from '../database/schema.js';
import type { Database } from '../database/tables.js';

/** The statements that take the schema one version further. */
export type Migration = (engine: Engine) => string[];

export interface Migrated extends Meta {
  /** Where the tables are, on PostgreSQL. */
  schema?: string;
}

/** No migration says `if not exists`, so a name that another program has taken undoes them all. */
async function apply(db: Database, engine: Engine, statement: string): Promise<void> {
  try {
    await sql.raw(statement).execute(db);
  } catch (cause) {
    const taken =
      engine === 'sqlite'
        ? /already exists|there is already/.test(messageOf(cause))
        : ['42P07', '42710'].includes((cause as { code: string }).code);
    if (!taken) throw cause;
    const remedy =
      engine === 'sqlite' ? 'a file of its own' : 'a schema of its own, with PERDURE_DATABASE_SCHEMA';
    const message = `Another program uses a name that Perdure needs (${messageOf(cause)}). Nothing was changed. Give Perdure ${remedy}`;
    throw new PerdureError('invalid_config', message, { cause });
  }
}

interface MigrateOptions {
  engine: Engine;
  runtime: RuntimeKind;
  schema?: string;
  /** With `false`, nothing is changed. Default `true`. */
  autoMigrate?: boolean;
}

/** The database needs migrations that this process was told not to run. */
export class NotMigrated extends PerdureError {
  constructor(readonly state: string) {
    super('invalid_config', `${state}, and automatic migration is off. Run \`perdure migrate\``);
  }
}

const lacksRights = (why: string, cause?: unknown) =>
  new PerdureError(
    'invalid_config',
    `This database role lacks a right (${why}). Run \`perdure migrate\` as the tables' owner, and grant this role ` +
      'usage of their schema and select, insert, update and delete on them',
    { cause },
  );

/** PostgreSQL leaves a schema that the role may not use off the search path, so its tables would seem to be missing. */
async function requireAccess(db: Database, schema: string): Promise<void> {
  const { rows } = await sql`select where has_schema_privilege(${schema}::text, 'usage')`.execute(db);
  if (rows.length === 0) throw lacksRights(`permission denied for schema ${schema}`);
}

function checkUsable(meta: Meta, runtime: RuntimeKind, latestVersion: number): void {
  if (Number(meta.version) > latestVersion)
    throw new PerdureError(
      'invalid_config',
      `The database has schema version ${meta.version}, and this Perdure knows up to ${latestVersion}. Upgrade Perdure`,
    );
  // Each runtime would take the other's Runs for abandoned ones.
  if (meta.runtime !== runtime)
    throw new PerdureError(
      'invalid_config',
      `The database belongs to the ${meta.runtime} runtime. Give the ${runtime} runtime one of its own`,
    );
}

async function upgrade(db: Database, migrations: Migration[], options: MigrateOptions): Promise<Migrated> {
  const { engine, runtime, autoMigrate = true } = options;
  const latestVersion = migrations.length;
  if (engine === 'postgres') await lockDatabase(db);
  const schema = engine === 'postgres' ? (options.schema ?? (await findSchema(db))) : undefined;
  const occupant = await occupantOf(db, engine, schema);
  if (!autoMigrate && occupant === 'none') throw new NotMigrated("The database has none of Perdure's tables");
  if (!autoMigrate && occupant !== 'perdure') throw new NotMigrated('The database is of Perdure 0.1.0');
  if (schema) {
    if (occupant !== 'none') await requireAccess(db, schema);
    await enterSchema(db, schema);
  }
  const meta = await openMeta(db, occupant, { runtime, latestVersion });
  checkUsable(meta, runtime, latestVersion);

  const pending = migrations.slice(Number(meta.version));
  if (pending.length > 0) {
    if (!autoMigrate)
      throw new NotMigrated(`The database has schema version ${meta.version} of ${latestVersion}`);
    for (const statement of pending.flatMap((migration) => migration(engine)))
      await apply(db, engine, statement);
    await setMeta(db, 'version', `${latestVersion}`);
  }
  return { ...meta, schema };
}

/**
 * Brings the schema up to date in one transaction, under a lock, so any number of processes may start at once. One
 * that is up to date is only read. The `version` returned is the one that was found.
 */
export async function migrate(
  database: Database,
  migrations: Migration[],
  options: MigrateOptions,
): Promise<Migrated> {
  try {
    return await database.transaction().execute((db) => upgrade(db, migrations, options));
  } catch (cause) {
    if (!isDenied(cause)) throw cause;
    throw lacksRights(messageOf(cause), cause);
  }
}
