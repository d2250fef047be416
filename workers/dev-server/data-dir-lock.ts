import { join } from 'node:path';
import Database from 'better-sqlite3';

/**
 * Takes a data directory for one dev server, and returns the function that frees it; undefined if it is
 * taken. SQLite's file lock ends with its process, so a crash leaves no stale lock to judge.
 */
export function lockDataDir(dataDir: string): (() => void) | undefined {
  // The short wait outlasts a process that holds the lock only to see whether it is free.
  const lock = new Database(join(dataDir, 'temporal.lock'), { timeout: 100 });
  try {
    lock.pragma('journal_mode = MEMORY');
    lock.exec('BEGIN IMMEDIATE');
    return () => lock.close();
  } catch (error) {
    lock.close();
    if ((error as { code?: string }).code === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}
