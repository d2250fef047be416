import { parseInput, invalidField, conflictIn } from '../../shared/errors.js';
import { newId, type Caller } from '../../shared/identity.js';
import { builtIn, ROOT, type EventOf, type ThreadEvent } from '../../shared/trace/events.js';
import { ForkBody, type Fork } from '../../shared/trace/fork.js';
import type { Database, ThreadRow } from '../database/tables.js';
import type { Json } from '../../shared/json.js';
import { walkLog } from '../log/walk-log.js';
import { keepForSearch } from './search-texts.js';
import { holdLoggedFiles } from './thread-files.js';
import type { Store } from '../store.js';
import { LockedThread, withThread } from './locked-thread.js';
import {
  decodeRecord,
  getThread,
  readEvents,
  readRecords,
  refOf,
  selectEvents,
  inThread,
  selectRecords,
  insertThread,
} from '../log/thread-log.js';

/** An input and a reply each begin a batch, at a point where their Run has no call open. */
async function checkBoundary(db: Database, source: ThreadRow, before: number): Promise<void> {
  const [stored] =
    before > source.lastOffset ? [] : await readEvents(db, refOf(source), { after: before - 1, limit: 1 });
  const event = stored && builtIn(stored);
  if (event?.stream === ROOT && (event.type === 'input' || event.type === 'model_output')) return;
  const found = event
    ? `The event there is a ${event.type} in ${event.stream}`
    : `The log ends at ${source.lastOffset}`;
  throw invalidField('before', `Must be the offset of an input or a model_output in root. ${found}`);
}

/** Records keep their offsets and hashes, so every number, handle and request hash holds in the fork. */
async function copyLog(db: Database, source: ThreadRow, { threadId, through }: Fork): Promise<void> {
  const columns = [
    'tenant',
    'offset',
    'stream',
    'seq',
    'type',
    'batchId',
    'batchIndex',
    'schemaVersion',
    'hash',
    'body',
  ] as const;
  const events = selectEvents(db, refOf(source))
    .select(columns)
    .select((row) => row.val(threadId).as('threadId'))
    .where('offset', '<=', through);
  await db
    .insertInto('events')
    .columns([...columns, 'threadId'])
    .expression(events)
    .execute();
  const blobs = db
    .selectFrom('blobs')
    .select((row) => ['tenant', 'id', 'body', row.val(threadId).as('threadId')])
    .where(inThread(refOf(source)));
  await db.insertInto('blobs').columns(['tenant', 'id', 'body', 'threadId']).expression(blobs).execute();
}

/** The summary of the source's first input, if the fork holds that input. */
async function summaryThrough(db: Database, source: ThreadRow, through: number): Promise<string | null> {
  const input = selectEvents(db, refOf(source))
    .select('offset')
    .where('offset', '<=', through)
    .where('stream', '=', ROOT)
    .where('type', 'not in', ['opened', 'configured', 'forked']);
  if (!(await input.limit(1).executeTakeFirst())) return null;
  if (source.inheritedSummary != null) return source.inheritedSummary;
  const first = db
    .selectFrom('submissions')
    .select('summary')
    .where(inThread(refOf(source)))
    .where('position', '=', 1);
  return (await first.executeTakeFirst())?.summary ?? null;
}

/** What Thread search finds of an event. Admission and Settlement keep the same. */
function searchedIn(event: ThreadEvent): Json | undefined {
  if (event.stream !== ROOT || event.audience) return undefined;
  if (event.type === 'input') return event.payload;
  if (event.type === 'staff_message') return event.text;
  return event.type === 'finished' ? event.settlement?.output : undefined;
}

async function keepPastForSearch(fork: LockedThread, through: number): Promise<void> {
  for await (const event of walkLog(fork.db, fork.ref, [{ after: 0, through }])) {
    const value = searchedIn(builtIn(event));
    if (value) await keepForSearch(fork, value);
  }
}

/** The fork that an earlier request like this one made. */
async function earlierFork(db: Database, caller: Caller, asked: Fork, isWhole: boolean): Promise<Fork> {
  const ref = { tenant: caller.tenant, threadId: asked.threadId };
  const record = await selectRecords(db, ref)
    .where('type', '=', 'forked')
    .orderBy('offset', 'desc')
    .executeTakeFirst();
  const made = record && (decodeRecord(record) as EventOf<'forked'>);
  const isOwn = (await getThread(db, ref)).ownerId === caller.principal.id;
  if (isOwn && made?.fromThreadId === asked.fromThreadId && (isWhole || made.offset - 1 === asked.through))
    return { ...asked, through: made.offset - 1 };
  throw conflictIn('threadId', 'A Thread with this id exists, and is not this fork');
}

/** Opens a Thread whose past is another's, up to a Turn boundary. It copies records and starts no Run. */
export async function forkThread(
  store: Store,
  options: Caller & { threadId: string; body?: unknown },
): Promise<Fork> {
  const { tenant, principal } = options;
  const { before, threadId } = parseInput(ForkBody, options.body ?? {});
  // Under the source's lock, so that it cannot be erased between the check and the copy.
  return withThread(store, 'fork', options, async (tx) => {
    const source = tx.row;
    if (before) await checkBoundary(tx.db, source, before);
    const through = before ? before - 1 : source.lastOffset;
    const fork = { threadId: threadId ?? newId('thr'), fromThreadId: source.id, through };
    const [last] = await readRecords(tx.db, options, { after: through - 1, limit: 1 });
    const opened = await insertThread(tx.db, {
      tenant,
      id: fork.threadId,
      agentId: source.agentId,
      ownerId: principal.id,
      forkedFrom: source.id,
      inheritedSummary: await summaryThrough(tx.db, source, through),
      lastOffset: through,
      lastHash: last!.hash,
    });
    if (!opened) return earlierFork(tx.db, options, fork, !before);
    await copyLog(tx.db, source, fork);
    await holdLoggedFiles(tx, { tenant, threadId: fork.threadId });
    const forked = { type: 'forked', fromThreadId: source.id, principalId: principal.id } as const;
    await LockedThread.hold(tx, { tenant, threadId: fork.threadId }, async (thread) => {
      await keepPastForSearch(thread, through);
      await thread.append(`forked/${through}`, forked);
    });
    return fork;
  });
}
