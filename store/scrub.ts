import { fromNow, newId, now } from '../shared/identity.js';
import { sqliteFileOf } from './database/connect.js';
import { setMeta, getMeta } from './database/meta.js';
import type { Database } from './database/tables.js';
import type { Store, Transaction } from './store.js';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

/** How long other processes leave a scrub to the one that began it. */
const LEASE_MS = 30_000;

/** The stores through which this process has deleted something. */
const askedHere = new WeakSet<Store>();

function pathOf({ db }: Store): string | undefined {
  const file = sqliteFileOf(db);
  return file && !file.memory ? file.name : undefined;
}

/** Records, in the deleting transaction, that the SQLite file must be scrubbed: rewritten without the deleted text. */
export async function scrubLater({ db, store }: Transaction): Promise<void> {
  if (!pathOf(store)) return;
  // A new value each time, so that a scrub that is under way does not take this deletion for done.
  await setMeta(db, 'scrubWanted', newId('scrub'));
  askedHere.add(store);
}

async function wantedScrub(db: Database, { atOnce }: { atOnce: boolean }): Promise<string | undefined> {
  const isDue = atOnce || ((await getMeta(db, 'scrubAfter')) ?? '') <= now();
  return isDue ? getMeta(db, 'scrubWanted') : undefined;
}

/**
 * Writers are blocked during a scrub. Pauses keep that to 1% of the time if scrubs stay frequent enough, and 20% at
 * most.
 */
const pauseAfter = (tookMs: number) => Math.max(Math.min(100 * tookMs, LEASE_MS), 4 * tookMs);

const PROGRAM = new URL('database/rewrite-file.program.js', import.meta.url);

/**
 * Rewrites a SQLite file from its live rows, so that neither it, its full-text index nor its log has anything that
 * was deleted. It runs in a thread: on the event loop it would stall every Run.
 */
export async function rewriteFile(path: string): Promise<void> {
  await once(new Worker(PROGRAM, { workerData: path, execArgv: [], env: {} }), 'exit');
}

async function scrub(store: Store, when: { atOnce: boolean }): Promise<void> {
  const path = pathOf(store);
  if (!path || !(await wantedScrub(store.db, when))) return;
  const wanted = await store.write('scrub_claim', async ({ db }) => {
    const still = await wantedScrub(db, when);
    if (still) await setMeta(db, 'scrubAfter', fromNow(LEASE_MS));
    return still;
  });
  if (!wanted) return;
  const startedAt = Date.now();
  await rewriteFile(path);
  const tookMs = Date.now() - startedAt;
  await store.write('scrub_done', async ({ db }) => {
    await db
      .deleteFrom('perdureMeta')
      .where('name', '=', 'scrubWanted')
      .where('value', '=', wanted)
      .execute();
    await setMeta(db, 'scrubAfter', fromNow(pauseAfter(tookMs)));
  });
}

/** One scrub serves all the deletions since the last, whichever processes made them. */
export const scrubIfDue = (store: Store): Promise<void> => scrub(store, { atOnce: false });

/** Scrubs now if this process has deleted something, as no other process may be left to do it. */
export async function scrubBeforeExit(store: Store): Promise<void> {
  if (askedHere.has(store)) await scrub(store, { atOnce: true });
}
