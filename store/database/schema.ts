import { CamelCasePlugin, sql, WithSchemaPlugin, type RawBuilder } from 'kysely';
import pg from 'pg';
import { PerdureError } from '../../shared/errors.js';
import { quoted } from '../../shared/text.js';
import type { Engine } from './connect.js';
import { isDenied } from './outage.js';
import type { Database } from './tables.js';

const DEFAULT_SCHEMA = 'perdure';
const DATABASE_LOCK = 0x70657264;

/** Release 0.1.0 had no table with Perdure in its name. It is known by these together. */
const FIRST_TABLES = ['meta', 'threads', 'submissions', 'outbox', 'business_keys', 'processor_progress'];

/** Whose tables a schema, or a SQLite file, has. */
export type Occupant = 'perdure' | 'perdure 0.1.0' | 'none';

// Not `sql.id`, whose argument would be turned into snake case.
export const identifier = (name: string): RawBuilder<unknown> => sql.raw(pg.escapeIdentifier(name));

/** A table's name for raw SQL. The query builder adds the schema itself. */
export const rawTable = ({ schema }: { schema?: string }, name: string): RawBuilder<unknown> =>
  schema ? sql`${identifier(schema)}.${identifier(name)}` : identifier(name);

/** A subquery gets its schema as it is built, and then passes the plugins again as a part of its query. */
class SnakeCaseExceptSchema extends CamelCasePlugin {
  constructor(private readonly schema: string) {
    super({ maintainNestedObjectKeys: true });
  }

  protected override snakeCase(name: string): string {
    return name === this.schema ? name : super.snakeCase(name);
  }
}

/** Makes every query name the schema. A search path would not last behind a pooler, and could find another's table. */
export function inSchema(db: Database, schema: string | undefined): Database {
  if (!schema) return db;
  return db
    .withoutPlugins()
    .withPlugin(new SnakeCaseExceptSchema(schema))
    .withPlugin(new WithSchemaPlugin(schema));
}

/** Asks the catalog alone, so that no table of another program is read. */
export async function occupantOf(db: Database, engine: Engine, schema?: string): Promise<Occupant> {
  const tables =
    engine === 'sqlite'
      ? sql<{ name: string }>`select name from sqlite_schema where type = 'table'`
      : sql<{
          name: string;
        }>`select tablename as name from pg_catalog.pg_tables where schemaname = ${schema}`;
  const names = new Set((await tables.execute(db)).rows.map(({ name }) => name));
  if (names.has('perdure_meta')) return 'perdure';
  return FIRST_TABLES.every((name) => names.has(name)) ? 'perdure 0.1.0' : 'none';
}

/** The schema that has Perdure's tables, else the default. Release 0.1.0 put them on the search path. */
export async function findSchema(db: Database): Promise<string> {
  const path = await sql<{ name: string }>`select unnest(current_schemas(false)) as name`.execute(db);
  const found: string[] = [];
  for (const schema of new Set([DEFAULT_SCHEMA, ...path.rows.map(({ name }) => name)])) {
    if ((await occupantOf(db, 'postgres', schema)) !== 'none') found.push(schema);
  }
  if (found.length > 1)
    throw new PerdureError(
      'invalid_config',
      `The schemas ${quoted(found)} each have Perdure's tables. Set PERDURE_DATABASE_SCHEMA to the one to use`,
    );
  return found[0] ?? DEFAULT_SCHEMA;
}

async function createSchema(db: Database, schema: string): Promise<void> {
  // `if not exists` would need the right to create a schema even where there is one already.
  const existing = await sql`select from pg_catalog.pg_namespace where nspname = ${schema}`.execute(db);
  if (existing.rows.length === 0) await sql`create schema ${identifier(schema)}`.execute(db);
}

/** Makes a PostgreSQL schema the search path until the transaction ends, and creates it if need be. */
export async function enterSchema(db: Database, schema: string): Promise<void> {
  try {
    await createSchema(db, schema);
    await sql`set local search_path = ${identifier(schema)}, pg_temp`.execute(db);
  } catch (cause) {
    if (!isDenied(cause)) throw cause;
    throw new PerdureError(
      'invalid_config',
      `This role may not create the schema "${schema}". Run \`perdure migrate\` as a role that may, or have the ` +
        `database's owner run: create schema ${pg.escapeIdentifier(schema)} authorization <role>. Or set PERDURE_DATABASE_SCHEMA`,
      { cause },
    );
  }
}

/** Serializes changes to a PostgreSQL database's catalog, among the processes of all Perdure's schemas in it. */
export async function lockDatabase(db: Database): Promise<void> {
  await sql`select pg_advisory_xact_lock(${DATABASE_LOCK})`.execute(db);
}
