import { sql } from 'kysely';
import { z } from 'zod';
import { controls, requireControl } from '../../shared/access/roles.js';
import { conflictIn, PerdureError } from '../../shared/errors.js';
import type { Caller } from '../../shared/identity.js';
import type { NewRun } from '../../shared/runs/protocol.js';
import { ToolResult, type EventOf } from '../../shared/trace/events.js';
import type { Database, ThreadRow } from '../../store/database/tables.js';
import { decodeRecord, keyOf, selectEvents, type ThreadRef } from '../../store/log/thread-log.js';
import { enqueue } from '../../store/outbox/outbox.js';
import type { Store } from '../../store/store.js';
import { withThread, type LockedThread } from '../../store/threads/locked-thread.js';
import { contains } from '../../store/threads/search-texts.js';

declare module '../../store/outbox/outbox.js' {
  interface OutboxMessages {
    delete_history: { runId: string };
  }
}

const BY_THREAD = [
  'events',
  'blobs',
  'checkpoints',
  'inputs',
  'submissions',
  'requests',
  'messages',
  'searchTexts',
] as const;

const ERASED_RESULT = JSON.stringify(
  ToolResult.parse({
    text: 'An earlier call has already done this, so it was not done again. Its result has been erased.',
  }),
);

/** The Threads of the tree with this root. */
export const selectTree = (db: Database, { tenant, id }: ThreadRow) =>
  db.selectFrom('threads').where('tenant', '=', tenant).where('rootId', '=', id);

/** Why a tree cannot be erased yet, if it cannot. */
export async function unfinishedIn({ db, row }: LockedThread): Promise<string | undefined> {
  const ids = selectTree(db, row).select('id');
  const first = (table: 'submissions' | 'requests' | 'messages') =>
    db.selectFrom(table).select('id').where('tenant', '=', row.tenant).limit(1);
  const unsettled = await first('submissions')
    .where('threadId', 'in', ids)
    .where('settledAt', 'is', null)
    .executeTakeFirst();
  if (unsettled) return `The Submission ${unsettled.id} is not settled. Wait for it, or abort it`;
  const unknown = await first('requests')
    .where('rootId', '=', row.id)
    .where('closedAt', 'is', null)
    .executeTakeFirst();
  if (unknown) return `The Unknown Outcome ${unknown.id} is open. Resolve it first`;
  const message = await first('messages')
    .where('status', '=', 'pending')
    .where((eb) => eb('threadId', 'in', ids).or('toThreadId', 'in', ids))
    .executeTakeFirst();
  return message && `The message ${message.id} is still being delivered. Try again shortly`;
}

/** A business key outlives its Thread, as a digest, or the effect could be repeated. Its result does not. */
async function blankBusinessKeys(db: Database, ref: ThreadRef, runIds: Set<string | null>): Promise<void> {
  const intents = await selectEvents(db, ref)
    .selectAll()
    .where('type', '=', 'effect_intent')
    .where((eb) => contains(eb.ref('body'), '"businessKey":'))
    .execute();
  for (const intent of intents.map(decodeRecord))
    // A fork's log also has the calls of the Thread that it was copied from.
    if (intent.type === 'effect_intent' && runIds.has(intent.runId))
      await db
        .updateTable('businessKeys')
        .set({ result: ERASED_RESULT })
        .where('tenant', '=', ref.tenant)
        .where('callId', '=', intent.callId)
        .execute();
}

/** A start that was delivered again after its history had gone would open a workflow with no Run behind it. */
async function dropStarts(db: Database, tenant: string, threadIds: Set<string>): Promise<void> {
  const starts = await db
    .selectFrom('outbox')
    .select(['id', 'message'])
    .where((eb) => eb.and({ tenant, kind: 'start_run' }))
    .execute();
  for (const { id, message } of starts)
    if (threadIds.has((JSON.parse(message) as NewRun).threadId))
      await db
        .deleteFrom('outbox')
        .where((eb) => eb.and({ tenant, id }))
        .execute();
}

/** Removes all that is kept of a locked root and its descendants, and returns their ids. */
export async function eraseTree(root: LockedThread): Promise<string[]> {
  const { db, store } = root;
  const { tenant } = root.ref;
  const threadIds = (await selectTree(db, root.row).select('id').orderBy('createdAt').execute()).map(
    ({ id }) => id,
  );
  for (const threadId of threadIds) {
    const ref = { tenant, threadId };
    for (const hook of store.eraseHooks) await hook(root, ref);
    const runs = await db
      .selectFrom('submissions')
      .select('id')
      .where((eb) => eb.and(ref))
      .where('epoch', 'is not', null)
      .execute();
    for (const { id: runId } of runs) await enqueue(root, 'delete_history', { tenant, runId });
    await blankBusinessKeys(db, ref, new Set(runs.map(({ id }) => id)));
    for (const table of BY_THREAD)
      await db.deleteFrom(table).where('tenant', '=', tenant).where('threadId', '=', threadId).execute();
    // Otherwise the end of the transaction would put the Thread's state back in the cache.
    root.held.delete(keyOf(ref));
    root.afterCommit(() => {
      store.states.delete(keyOf(ref));
      store.watcher.notify(ref, Infinity);
    });
  }
  await dropStarts(db, tenant, new Set(threadIds));
  await db.deleteFrom('threads').where('tenant', '=', tenant).where('rootId', '=', root.row.id).execute();
  return threadIds;
}

declare module '../../store/commits.js' {
  interface CommitNames {
    retention: 'erase' | 'expire';
  }
}

/** What becomes of a Thread's forks, each of which holds a copy of its log. */
export const ForkFate = z.enum(['erase', 'keep']);
export type ForkFate = z.infer<typeof ForkFate>;

const conflict = (message: string) => new PerdureError('conflict', message);

/** The Threads whose logs say that they were forked from one in this tree. */
async function forksOf({ db, row }: LockedThread): Promise<string[]> {
  const forks: string[] = [];
  for (const source of await selectTree(db, row).select(['id', 'createdAt']).execute()) {
    const records = await db
      .selectFrom('events')
      .selectAll()
      .where('tenant', '=', row.tenant)
      .where('type', '=', sql.lit('forked')) // A literal, so that the partial index is used.
      .where((eb) => contains(eb.ref('body'), JSON.stringify(source.id)))
      .execute();
    for (const record of records) {
      const { fromThreadId, ts } = decodeRecord(record) as EventOf<'forked'>;
      // An older fork is of an erased Thread that had the same id.
      if (fromThreadId === source.id && ts >= source.createdAt) forks.push(record.threadId);
    }
  }
  return forks;
}

/** Erases a Thread with its descendants, all or nothing, and returns the ids of the Threads that are gone. */
export function eraseThread(
  store: Store,
  request: Caller & { threadId: string; forks?: ForkFate },
): Promise<string[]> {
  const { tenant, threadId, forks } = request;
  return withThread(store, 'erase', { tenant, threadId }, async (asked) => {
    requireControl(request, asked.row);
    if (asked.row.rootId !== threadId)
      throw conflict(`A Subagent's Thread goes with its tree. Erase ${JSON.stringify(asked.row.rootId)}`);
    const erased: string[] = [];
    // It grows as it is walked, to take in forks of forks.
    const roots = new Set([threadId]);
    for (const id of roots)
      await asked.also({ tenant, threadId: id }, async (root) => {
        if (!controls(request, root.row))
          throw new PerdureError(
            'forbidden',
            'A fork belongs to another principal. Keep it, or ask an operator',
          );
        const unfinished = await unfinishedIn(root);
        if (unfinished) throw conflict(unfinished);
        const copies = forks === 'keep' ? [] : await forksOf(root);
        if (copies.length > 0 && !forks)
          throw conflictIn(
            'forks',
            'This Thread has forks, which hold copies of its log. Choose "erase" or "keep"',
          );
        for (const copy of copies) roots.add(copy);
        erased.push(...(await eraseTree(root)));
      });
    return erased;
  });
}
