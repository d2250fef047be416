import { fileURLToPath } from 'node:url';
import type Sqlite from 'better-sqlite3';
import { CamelCasePlugin, Kysely, type Dialect, type DialectAdapter } from 'kysely';
import { PerdureError } from '../../shared/errors.js';
import { postgresDialect } from './postgres.js';
import { readOnlySqliteDialect, sqliteDialect } from './sqlite.js';
import type { Database, Tables } from './tables.js';

export type Engine = 'sqlite' | 'postgres';

export function engineOf(url: string): Engine {
  // SQLite takes an empty path for a temporary database, which would lose all at the next restart.
  if (/^file:\/*$/.test(url))
    throw new PerdureError('invalid_config', 'The database URL needs a path after "file:"');
  if (url.startsWith('file:')) return 'sqlite';
  if (/^postgres(ql)?:\/\//.test(url)) return 'postgres';
  // The URL is not repeated: it may hold a password.
  throw new PerdureError('invalid_config', 'The database URL must start with "file:" or "postgres://"');
}

/** Where a database is, without its credentials. */
export function describeDatabase(url: string): string {
  if (engineOf(url) === 'sqlite') return sqlitePath(url);
  const parsed = URL.parse(url);
  return parsed ? `postgres://${parsed.host}${parsed.pathname}` : 'the PostgreSQL URL';
}

const sqlitePath = (url: string) =>
  url.startsWith('file:///') ? fileURLToPath(url) : url.replace(/^file:(\/\/)?/, '');

const sqliteFiles = new WeakMap<DialectAdapter, Sqlite.Database>();

/** The connection under a SQLite database, or under one of its transactions. */
export const sqliteFileOf = (db: Database): Sqlite.Database | undefined =>
  sqliteFiles.get(db.getExecutor().adapter);

const withDialect = (dialect: Dialect): Database =>
  new Kysely<Tables>({ dialect, plugins: [new CamelCasePlugin({ maintainNestedObjectKeys: true })] });

/** A SQLite file must exist, and is opened for reading alone. */
export const connectToRead = (url: string): Database =>
  withDialect(engineOf(url) === 'sqlite' ? readOnlySqliteDialect(sqlitePath(url)) : postgresDialect(url, 2));

export async function connect(url: string, poolSize?: number): Promise<Database> {
  const dialect =
    engineOf(url) === 'sqlite' ? await sqliteDialect(sqlitePath(url)) : postgresDialect(url, poolSize);
  const db = withDialect(dialect);
  if ('file' in dialect) sqliteFiles.set(db.getExecutor().adapter, dialect.file as Sqlite.Database);
  return db;
}
