import { registerErrorClass } from '../../shared/errors.js';
import { now } from '../../shared/identity.js';
import { settlementIn, type ThreadState } from '../../shared/runs/thread-state.js';
import { completeEvent, ROOT, type EventDraft, type ThreadEvent } from '../../shared/trace/events.js';
import type { CommitName } from '../commits.js';
import type { Database, EventRow, ThreadRow } from '../database/tables.js';
import type { Store, Transaction } from '../store.js';
import {
  chain,
  decodeRecord,
  getThread,
  keyOf,
  refOf,
  SCHEMA_VERSION,
  selectThread,
  type StoredRecord,
  type ThreadRef,
  insertEvents,
  lockIfRoot,
  readBatch,
  readBeforeAppend,
  readLastSeq,
  writeActiveProgress,
  writeProgress,
  type ThreadProgress,
} from '../log/thread-log.js';
import { catchUp, foldRecords, NOTHING_FOLDED, type Folded } from '../log/fold-log.js';

/** A Canonical Batch. */
export interface Batch {
  events: ThreadEvent[];
  hash: string;
  /** False when an earlier writer had recorded this id, and `events` are that writer's. */
  inserted: boolean;
}

/** The writer's Producer Epoch is no longer the Thread's. */
export class FencedError extends Error {
  override readonly name = 'FencedError';
}
registerErrorClass(FencedError, 'FencedError');

/** A tree's root is locked before any of its Threads, so a parent and a child can never wait for each other. */
async function lockRow({ db, store }: Transaction, ref: ThreadRef): Promise<ThreadRow> {
  // On SQLite the transaction already holds the only write lock.
  if (store.engine === 'sqlite') return getThread(db, ref);
  const [root] = (await lockIfRoot(db, ref)).rows;
  if (root) return root;
  const { rootId } = await getThread(db, ref);
  await selectThread(db, { tenant: ref.tenant, threadId: rootId }).forUpdate().execute();
  return getThread(db, ref);
}

/** One Thread under its row lock, for the length of a transaction. All writes to a Thread go through it. */
export class LockedThread implements Transaction {
  readonly store: Store;
  readonly db: Database;
  readonly held: Transaction['held'];
  readonly afterCommit: Transaction['afterCommit'];
  readonly ref: ThreadRef;
  /** Every batch appended, or found recorded, in this transaction. */
  readonly batches: Batch[] = [];
  /** When set, appends are refused unless it is the Thread's epoch. The ledger's own appends leave it unset. */
  producerEpoch: number | null | undefined;
  private folded: Folded | undefined;
  private changed = false;
  private isActive = false;

  private constructor(
    tx: Transaction,
    public row: Readonly<ThreadRow>,
  ) {
    this.store = tx.store;
    this.db = tx.db;
    this.held = tx.held;
    this.afterCommit = tx.afterCommit;
    this.ref = refOf(row);
    this.folded = row.lastOffset === 0 ? NOTHING_FOLDED : tx.store.states.get(keyOf(this.ref));
  }

  static async hold<Result>(
    tx: Transaction,
    ref: ThreadRef,
    work: (thread: LockedThread) => Promise<Result>,
  ) {
    const thread = tx.held.get(keyOf(ref)) ?? new LockedThread(tx, await lockRow(tx, ref));
    tx.held.set(keyOf(ref), thread);
    return work(thread);
  }

  /** Takes another Thread of the same tree into this transaction. */
  also<Result>(ref: ThreadRef, work: (thread: LockedThread) => Promise<Result>): Promise<Result> {
    return LockedThread.hold(this, ref, work);
  }

  update(changes: Partial<ThreadProgress>): void {
    this.changed = true;
    this.row = { ...this.row, ...changes };
  }

  /** Moves the Thread to the top of the lists that are ordered by activity. */
  markActive(): void {
    this.changed = true;
    this.isActive = true;
  }

  /** The Thread's exact state, this transaction's appends included. */
  async state(): Promise<ThreadState> {
    this.folded = await catchUp(this.db, this.row, this.folded);
    return this.folded.state;
  }

  /** The `seq` of a stream's last event, or -1. */
  async lastSeq(stream: string): Promise<number> {
    const [last] = (await readLastSeq(this.db, { ...this.ref, stream })).rows;
    return last?.seq ?? -1;
  }

  /** Appends a batch once. The first writer of an id wins, and every later one gets that batch back. */
  async append(id: string, ...events: EventDraft[]): Promise<Batch> {
    const stream = events[0]?.stream ?? ROOT;
    const [before] = (await readBeforeAppend(this.db, { ...this.ref, batchId: id, stream })).rows;
    const inserted = before!.recordedAt === null;
    const records = inserted
      ? await this.insert(id, events, new Map([[stream, before!.lastSeq ?? -1]]))
      : (await readBatch(this.db, { ...this.ref, batchId: id })).rows;
    const batch = {
      events: records.map(decodeRecord),
      hash: records.at(-1)?.hash ?? '',
      inserted,
    };
    if (batch.inserted) {
      if (this.folded?.hash === this.row.lastHash)
        this.folded = foldRecords(this.folded, records, batch.events);
      this.update({ lastOffset: this.row.lastOffset + records.length, lastHash: batch.hash });
      for (const hook of this.store.appendHooks) await hook(this, batch.events);
    }
    this.batches.push(batch);
    return batch;
  }

  /** Appends a batch that happened elsewhere. No hook hears of it, so it sends and starts nothing. */
  async appendPast(id: string, events: EventDraft[]): Promise<void> {
    const records = await this.insert(id, events, new Map());
    this.update({ lastOffset: this.row.lastOffset + records.length, lastHash: records.at(-1)!.hash });
  }

  /** `seqs` has the last `seq` of the streams for which it is known. */
  private async insert(
    batchId: string,
    drafts: EventDraft[],
    seqs: Map<string, number>,
  ): Promise<StoredRecord[]> {
    if (drafts.length === 0) throw new Error(`The batch ${batchId} is empty`);
    if (this.producerEpoch !== undefined && this.producerEpoch !== this.row.epoch)
      throw new FencedError(`Epoch ${this.producerEpoch} may not append: the Thread is at ${this.row.epoch}`);
    const ts = now();
    const rows: EventRow[] = [];
    for (const [batchIndex, draft] of drafts.entries()) {
      const event = completeEvent(draft);
      const { stream, type } = event;
      const seq = (seqs.get(stream) ?? (await this.lastSeq(stream))) + 1;
      seqs.set(stream, seq);
      const offset = this.row.lastOffset + batchIndex + 1;
      const body = JSON.stringify({
        ...event,
        seq,
        offset,
        ts,
        version: event.version ?? this.store.version,
      });
      const hash = chain(rows.at(-1)?.hash ?? this.row.lastHash, body);
      rows.push({
        ...this.ref,
        offset,
        stream,
        seq,
        type,
        batchId,
        batchIndex,
        schemaVersion: SCHEMA_VERSION,
        hash,
        body,
      });
    }
    await insertEvents(this.db, rows);
    return rows;
  }

  /** Writes the row's changes. The store calls it as the transaction ends. */
  async flush(): Promise<void> {
    const { store, ref, folded, row } = this;
    const write = this.isActive ? writeActiveProgress : writeProgress;
    if (this.changed) await write(this.db, { ...row, updatedAt: now() });
    this.afterCommit(() => {
      if (folded?.hash === row.lastHash) store.states.set(keyOf(ref), folded);
      const settles = this.batches.some(({ events }) => events.some(settlementIn));
      store.watcher.notify(ref, row.lastOffset, settles);
    });
  }
}

/** Runs `work` in one transaction, holding one Thread's lock. */
export const withThread = <Result>(
  store: Store,
  commit: CommitName,
  ref: ThreadRef,
  work: (thread: LockedThread) => Promise<Result>,
): Promise<Result> => store.write(commit, (tx) => LockedThread.hold(tx, ref, work));
