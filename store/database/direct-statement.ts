import type { QueryResult } from 'kysely';
import { sqliteFileOf } from './connect.js';
import type { Database } from './tables.js';

const camelCase = (name: string) => name.replace(/_(.)/g, (_match, letter: string) => letter.toUpperCase());

/**
 * On SQLite, a statement that runs without Kysely's executor, whose promises and copies of each row take longer than
 * the statement itself. On PostgreSQL there is none.
 */
export function directStatement<Row>(db: Database, sql: string) {
  const file = sqliteFileOf(db);
  if (!file?.open) return undefined;
  const statement = file.prepare<[readonly unknown[]], unknown[]>(sql);
  if (statement.reader) statement.raw();
  let names: string[] = [];

  function rowOf(values: unknown[]): Row {
    // In a deploy, the next release's migration may add to what `*` selects while this process runs.
    if (names.length !== values.length) names = statement.columns().map(({ name }) => camelCase(name));
    const row: Record<string, unknown> = {};
    for (let index = 0; index < names.length; index++) row[names[index]!] = values[index];
    return row as Row;
  }

  return {
    /** The one connection is free, or is in the caller's own transaction. Otherwise the caller must wait for it. */
    canRun: (caller: Database) => file.open && caller.isTransaction === file.inTransaction,
    run: (parameters: readonly unknown[]): QueryResult<Row> =>
      statement.reader
        ? { rows: statement.all(parameters).map(rowOf) }
        : { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) },
  };
}
