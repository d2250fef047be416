import type { Database } from '../database/tables.js';
import { keyOf, type ThreadRef } from './thread-log.js';

const POLL_MS = 50;
const THREADS_PER_QUERY = 1000;

interface Waiter {
  after: number;
  wake: () => void;
}

/**
 * Wakes readers when a Thread's log grows. This process's commits wake them at once. Other processes' are
 * found by one poll for all watched Threads, however many readers there are.
 */
export class ThreadWatcher {
  private readonly watched = new Map<string, { ref: ThreadRef; waiters: Set<Waiter> }>();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly db: Database) {}

  /** Resolves once the log is past `after`, or `signal` fires. */
  waitPast(ref: ThreadRef, after: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    const key = keyOf(ref);
    const entry = this.watched.get(key) ?? { ref, waiters: new Set<Waiter>() };
    this.watched.set(key, entry);
    this.schedule();
    return new Promise((resolve) => {
      const wake = () => {
        signal?.removeEventListener('abort', wake);
        entry.waiters.delete(waiter);
        if (entry.waiters.size === 0) this.watched.delete(key);
        resolve();
      };
      const waiter = { after, wake };
      entry.waiters.add(waiter);
      signal?.addEventListener('abort', wake);
    });
  }

  notify(ref: ThreadRef, lastOffset: number): void {
    for (const waiter of this.watched.get(keyOf(ref))?.waiters ?? [])
      if (lastOffset > waiter.after) waiter.wake();
  }

  close(): void {
    for (const { ref } of this.watched.values()) this.notify(ref, Infinity);
    clearTimeout(this.timer);
  }

  private schedule(): void {
    this.timer ??= setTimeout(() => {
      void this.poll()
        .catch(() => undefined) // The next poll tries again.
        .then(() => {
          this.timer = undefined;
          if (this.watched.size > 0) this.schedule();
        });
    }, POLL_MS);
  }

  private async poll(): Promise<void> {
    const refs = [...this.watched.values()].map(({ ref }) => ref);
    for (let start = 0; start < refs.length; start += THREADS_PER_QUERY) {
      const some = refs.slice(start, start + THREADS_PER_QUERY);
      const threads = await this.db
        .selectFrom('threads')
        .select(['tenant', 'id as threadId', 'lastOffset'])
        .where('tenant', 'in', [...new Set(some.map(({ tenant }) => tenant))])
        .where('id', 'in', [...new Set(some.map(({ threadId }) => threadId))])
        .execute();
      for (const thread of threads) this.notify(thread, thread.lastOffset);
    }
  }
}
