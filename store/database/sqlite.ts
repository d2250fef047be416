import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { CompiledQuery, SqliteDialect, SqliteDriver, type DatabaseConnection, type Dialect } from 'kysely';
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../shared/errors.js';

const LOCK_WAIT_MS = 30_000;

/** SQLite's busy timeout blocks the event loop, and so every Run of the process. So long waits are retried here. */
async function whenUnlocked<Result>(attempt: () => Result | Promise<Result>): Promise<Result> {
  const giveUpAt = Date.now() + LOCK_WAIT_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      const busy = String((error as { code?: string }).code).startsWith('SQLITE_BUSY');
      if (!busy || Date.now() > giveUpAt) throw error;
      await sleep(2);
    }
  }
}

class ImmediateDriver extends SqliteDriver {
  // A deferred transaction that has read cannot wait for the write lock: it fails under two writers.
  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await whenUnlocked(() => connection.executeQuery(CompiledQuery.raw('begin immediate')));
  }

  // On a full disk SQLite rolls back by itself. The failure of a second rollback must not hide the first error.
  override async rollbackTransaction(connection: DatabaseConnection): Promise<void> {
    await super.rollbackTransaction(connection).catch((error: unknown) => {
      if (!messageOf(error).includes('no transaction is active')) throw error;
    });
  }
}

/** SQLite would let every user read a new file. Its log takes the file's mode. */
function createPrivately(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    // Never opens a file that exists: closing it would drop this process's locks on it.
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

export async function sqliteDialect(path: string): Promise<Dialect & { file: Sqlite.Database }> {
  if (path !== ':memory:') createPrivately(path);
  const file = new Sqlite(path, { timeout: 100 });
  await whenUnlocked(() => file.pragma('journal_mode = WAL'));
  file.pragma('synchronous = FULL');
  const statements = new LRUCache<string, Sqlite.Statement>({
    max: 500,
    memoMethod: (sql) => file.prepare(sql),
  });
  const config = {
    database: { prepare: (sql: string) => statements.memo(sql), close: () => void file.close() },
  };
  return Object.assign(new SqliteDialect(config), { file, createDriver: () => new ImmediateDriver(config) });
}

export const readOnlySqliteDialect = (path: string): Dialect =>
  new SqliteDialect({ database: new Sqlite(path, { readonly: true, fileMustExist: true }) });
