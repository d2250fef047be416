import { sql, type Insertable, type SqlBool } from 'kysely';
import { PerdureError, notFound } from '../../shared/errors.js';
import { sha256 } from '../../shared/hash.js';
import type { ThreadEvent } from '../../shared/trace/events.js';
import type { Database, EventRow, ThreadRow } from '../database/tables.js';
import { compiledOnce, compiledPerShape } from '../database/compiled-once.js';
import { now } from '../../shared/identity.js';

/** The format of the Canonical Records that this code writes. */
export const SCHEMA_VERSION = 1;

export interface ThreadRef {
  tenant: string;
  threadId: string;
}

export const refOf = (thread: ThreadRow): ThreadRef => ({ tenant: thread.tenant, threadId: thread.id });

export const keyOf = ({ tenant, threadId }: ThreadRef): string => `${tenant}\n${threadId}`;

/** Each record's hash covers all before it, so one hash vouches for the log up to there. */
export const chain = (previousHash: string, body: string): string => sha256(previousHash + body);

export type StoredRecord = Pick<EventRow, 'offset' | 'schemaVersion' | 'hash' | 'body'>;

export function decodeRecord({ schemaVersion, offset, body }: StoredRecord): ThreadEvent {
  if (schemaVersion > SCHEMA_VERSION)
    throw new PerdureError(
      'unavailable',
      `The record at offset ${offset} has schema version ${schemaVersion}, from a newer Perdure. Upgrade this process`,
    );
  return JSON.parse(body) as ThreadEvent;
}

/** The condition for the rows of one Thread, in any table that has them. */
export const inThread = ({ tenant, threadId }: ThreadRef) =>
  sql<SqlBool>`tenant = ${tenant} and thread_id = ${threadId}`;

export const selectThreads = (db: Database, tenant: string) =>
  db.selectFrom('threads').selectAll().where('tenant', '=', tenant);

export const selectThread = (db: Database, { tenant, threadId }: ThreadRef) =>
  selectThreads(db, tenant).where('id', '=', threadId);

const readThread = compiledOnce(selectThread);

export async function getThread(db: Database, ref: ThreadRef): Promise<ThreadRow> {
  const [thread] = (await readThread(db, ref)).rows;
  if (!thread) throw notFound('Thread', ref.threadId);
  return thread;
}

export const selectEvents = (db: Database, ref: ThreadRef) => db.selectFrom('events').where(inThread(ref));

export const selectRecords = (db: Database, ref: ThreadRef) =>
  selectEvents(db, ref).select(['offset', 'schemaVersion', 'hash', 'body']);

export const eventsIn = async (query: ReturnType<typeof selectRecords>) =>
  (await query.execute()).map(decodeRecord);

export interface LogRange {
  after?: number;
  through?: number;
  limit?: number;
}

export function readRecords(db: Database, ref: ThreadRef, { after = 0, through, limit }: LogRange = {}) {
  let query = selectRecords(db, ref).where('offset', '>', after).orderBy('offset');
  if (through !== undefined) query = query.where('offset', '<=', through);
  return (limit === undefined ? query : query.limit(limit)).execute();
}

export const readEvents = async (db: Database, ref: ThreadRef, range?: LogRange): Promise<ThreadEvent[]> =>
  (await readRecords(db, ref, range)).map(decodeRecord);

// Keeps one statement under both databases' limits on parameters.
const ROWS_PER_INSERT = 500;

/** Locks a Thread's row if it is the root of its tree. */
export const lockIfRoot = compiledOnce((db, ref: ThreadRef) =>
  selectThread(db, ref).whereRef('rootId', '=', 'id').forUpdate(),
);

export const readBatch = compiledOnce((db, { batchId, ...ref }: ThreadRef & { batchId: string }) =>
  selectRecords(db, ref).where('batchId', '=', batchId).orderBy('batchIndex'),
);

const selectLastSeq = (db: Database, { stream, ...ref }: ThreadRef & { stream: string }) =>
  selectEvents(db, ref)
    .select('seq')
    .where('stream', '=', stream)
    .orderBy('seq', 'desc')
    // SQLite plans a statement again each time that its limit is bound.
    .limit(sql.lit(1));

export const readLastSeq = compiledOnce(selectLastSeq);

/** What an append must know first: the offset of a batch that has its id already, and its stream's last `seq`. */
export const readBeforeAppend = compiledOnce(
  (db, { batchId, stream, ...ref }: ThreadRef & { batchId: string; stream: string }) =>
    db.selectNoFrom([
      selectEvents(db, ref)
        .select('offset')
        .where('batchId', '=', batchId)
        .where('batchIndex', '=', sql.lit(0))
        .as('recordedAt'),
      selectLastSeq(db, { ...ref, stream }).as('lastSeq'),
    ]),
);

const insertEvent = compiledOnce((db, row: EventRow) => db.insertInto('events').values(row));

export async function insertEvents(db: Database, rows: EventRow[]): Promise<void> {
  if (rows.length === 1) return void (await insertEvent(db, rows[0]!));
  for (let start = 0; start < rows.length; start += ROWS_PER_INSERT)
    await db
      .insertInto('events')
      .values(rows.slice(start, start + ROWS_PER_INSERT))
      .execute();
}

/** The columns of a Thread that change. */
export type ThreadProgress = Pick<
  ThreadRow,
  'epoch' | 'laneHolder' | 'lastPosition' | 'lastOffset' | 'lastHash' | 'sealed'
>;

function updateProgress(db: Database, row: ThreadRow) {
  const { epoch, laneHolder, lastPosition, lastOffset, lastHash, sealed, updatedAt } = row;

  return db
    .updateTable('threads')
    .set({ epoch, laneHolder, lastPosition, lastOffset, lastHash, sealed, updatedAt })
    .where('tenant', '=', row.tenant)
    .where('id', '=', row.id);
}

export const writeProgress = compiledOnce(updateProgress);

/** A statement of its own, because SQLite rewrites the indexes of a column that is set, even to the value it had. */
export const writeActiveProgress = compiledOnce((db, row: ThreadRow) =>
  updateProgress(db, row).set({ activeAt: row.updatedAt }),
);

export type NewThread = Pick<ThreadRow, 'tenant' | 'id' | 'agentId' | 'ownerId'> & Partial<ThreadRow>;

const insertUnlessTaken = compiledPerShape((db, row: Insertable<ThreadRow>) =>
  db
    .insertInto('threads')
    .values(row)
    .onConflict((conflict) => conflict.doNothing())
    .returning('id'),
);

/** Returns undefined if the id is taken. */
export async function insertThread(db: Database, fresh: NewThread) {
  const at = now();
  const empty = { rootId: fresh.id, epoch: 0, lastPosition: 0, lastOffset: 0, lastHash: '' };
  const { rows } = await insertUnlessTaken(db, {
    ...empty,
    ...fresh,
    createdAt: at,
    activeAt: at,
    updatedAt: at,
  });
  return rows[0];
}
