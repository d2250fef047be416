import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { PerdureError } from '../../shared/errors.js';

/**
 * Takes a data directory for one process of the kind `name`, and returns the function that frees it; undefined if it is
 * taken. SQLite's file lock ends with its process, so a crash leaves no stale lock to judge.
 */
function lockDataDir(dataDir: string, name: string): (() => void) | undefined {
  // The short wait outlasts a process that holds the lock only to see whether it is free.
  const lock = new Database(join(dataDir, `${name}.lock`), { timeout: 100 });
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

export interface Claim<Notice> {
  /** Replaces what `readNotice` gives. */
  post(notice: Notice): Promise<void>;
  release: () => void;
}

const noticePath = (dataDir: string, name: string) => join(dataDir, `${name}.json`);

/** Makes this process the data directory's only `name`, or refuses with `conflict`. */
export async function claimDataDir<Notice>(dataDir: string, name: string): Promise<Claim<Notice>> {
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  const release = lockDataDir(dataDir, name);
  if (!release) {
    const advice = 'Stop it, or choose another with --data-dir.';
    throw new PerdureError('conflict', `Another dev server is using ${dataDir}. ${advice}`);
  }
  const path = noticePath(dataDir, name);
  await rm(path, { force: true });
  async function post(notice: Notice): Promise<void> {
    await writeFile(`${path}.draft`, JSON.stringify(notice));
    await rename(`${path}.draft`, path);
  }
  return { post, release };
}

/** What the data directory's `name` last posted, if it is still up. */
export async function readNotice<Notice>(dataDir: string, name: string): Promise<Notice | undefined> {
  const notice = await readFile(noticePath(dataDir, name), 'utf8').catch(() => undefined);
  if (notice === undefined) return undefined;
  // The file stays after a crash, so only the lock shows whether its writer is up.
  const unlock = lockDataDir(dataDir, name);
  unlock?.();
  return unlock ? undefined : (JSON.parse(notice) as Notice);
}
