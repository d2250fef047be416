import { AsyncResource } from 'node:async_hooks';
import { setImmediate as nextTick } from 'node:timers/promises';
import { CompiledQuery } from 'kysely';
import type { Database } from './tables.js';

/** Bounds how long one transaction holds the event loop, and keeps other processes from writing. */
const MOST_WRITES = 50;

const SAVEPOINT = CompiledQuery.raw('savepoint write');
const RELEASE = CompiledQuery.raw('release write');
const UNDO = CompiledQuery.raw('rollback to write');

interface Write {
  work: (db: Database) => Promise<unknown>;
  resolve: (value: unknown) => void;
  reject: (error: unknown) => void;
}

/** Runs one write of a group, so that its failure undoes no other. Returns what tells its caller the outcome. */
async function runApart(db: Database, { work, resolve, reject }: Write): Promise<() => void> {
  await db.executeQuery(SAVEPOINT);
  let tell: () => void;
  try {
    const value = await work(db);
    tell = () => resolve(value);
  } catch (error) {
    // On a full disk SQLite has undone the whole transaction, so all of the group fails with that error.
    await db.executeQuery(UNDO).catch(() => Promise.reject(error as Error));
    tell = () => reject(error);
  }
  await db.executeQuery(RELEASE);
  return tell;
}

/**
 * SQLite has one writer, which blocks the process while it waits for the disk. So the writes that are asked for in one
 * turn of the event loop share a transaction, and that wait. None is told its outcome before the commit.
 */
export class GroupCommit {
  private readonly waiting: Write[] = [];
  private draining: Promise<void> | undefined;

  constructor(private readonly db: Database) {}

  write<Result>(work: (db: Database) => Promise<Result>): Promise<Result> {
    // Hooks read the caller's context, such as its span.
    const context = new AsyncResource('perdure:write');
    return new Promise((resolve, reject) => {
      this.waiting.push({
        work: (db) => context.runInAsyncScope(work, undefined, db),
        resolve: resolve as Write['resolve'],
        reject,
      });
      this.draining ??= this.drain();
    });
  }

  /** Resolves once every write that was asked for has ended. */
  async ended(): Promise<void> {
    await this.draining;
  }

  private async drain(): Promise<void> {
    while (this.waiting.length > 0) {
      await nextTick();
      const group = this.waiting.splice(0, MOST_WRITES);
      await this.commit(group).catch((error: unknown) => group.forEach(({ reject }) => reject(error)));
    }
    this.draining = undefined;
  }

  private async commit(group: Write[]): Promise<void> {
    const [first] = group;
    if (first && group.length === 1) return first.resolve(await this.db.transaction().execute(first.work));
    const tellers: (() => void)[] = [];
    await this.db.transaction().execute(async (db) => {
      for (const write of group) tellers.push(await runApart(db, write));
    });
    for (const tell of tellers) tell();
  }
}
