import { sql } from 'kysely';
import { fromNow, newId, now } from '../../shared/identity.js';
import { ENDED_WORKERS } from '../../shared/policy/losses.js';
import type { RetryPolicy } from '../../shared/policy/retry-policy.js';
import type { NewRun } from '../../shared/runs/protocol.js';
import { compiledOnce } from '../database/compiled-once.js';
import type { Database, OutboxRow } from '../database/tables.js';
import type { Transaction } from '../store.js';

/** What a transaction can ask to have done once it commits. A feature adds kinds by augmenting this interface. */
export interface OutboxMessages {
  start_run: NewRun;
  wake_run: { runId: string };
  cancel_run: { runId: string };
  close_request: { requestId: string };
  /** `epoch` tells one parking of a Run from the next. */
  worker_parked: { runId: string; epoch: number | null };
}

export type OutboxKind = keyof OutboxMessages;

/** A message as its handler gets it. `attempt` is one more than the tries that have failed. */
export type Job<Message> = Message & { tenant: string; attempt: number };

/** A job may be run more than once, so every handler is idempotent. One that throws is tried again. */
export type Handler<Message> = (job: Job<Message>, signal: AbortSignal) => Promise<void>;

/** A handler, with the terms on which its jobs are run. */
export interface JobKind<Message> {
  run: Handler<Message>;
  /** After this the signal fires, and the try has failed. Default: a minute. */
  deadlineMs?: number;
  /** The pauses between tries, unless the handler throws `RetryLater`. Default: from 1 to 5 seconds. */
  backoff?: Omit<RetryPolicy, 'maximumAttempts'>;
  /** How many jobs of one pool a process runs at once. Default 1,000. */
  atOnce?: number;
  /** A job that has failed leaves its queue, so that those behind it go ahead. By default they wait. */
  stepsAside?: boolean;
  /** It may end the process. A job that keeps doing so fails with `EndedWorkers`, and is put off for hours. */
  runsUserCode?: boolean;
  /** Records a failed try, in the transaction that puts the job off. With `give up` there is no other try. */
  onFailure?(tx: Transaction, job: Job<Message>, error: unknown): Promise<'give up' | void>;
}

/** What `onFailure` gets for a job whose tries keep being lost with their process. */
export class EndedWorkers extends Error {
  constructor() {
    super(ENDED_WORKERS);
  }
}

export type OutboxHandlers = {
  [Kind in OutboxKind]?: Handler<OutboxMessages[Kind]> | JobKind<OutboxMessages[Kind]>;
};

interface JobOptions {
  /** Leaves the job to the workers' sweeps. Without it, this process starts it as the transaction commits. */
  dueAt?: string;
  /** Of a tenant's jobs of one kind, those with the same key run one at a time, the lowest position first. */
  queue?: { key: string; position: number };
  /** The jobs that share their kind's `atOnce`, and so can hold each other up. Default: those of the tenant. */
  pool?: string;
}

/** How long the process that wrote a job has it to itself. */
const HEAD_START_MS = 2000;

const insertJob = compiledOnce((db, row: OutboxRow) => db.insertInto('outbox').values(row));

export async function enqueue<Kind extends OutboxKind>(
  tx: Transaction,
  kind: Kind,
  { tenant, ...message }: OutboxMessages[Kind] & { tenant: string },
  { dueAt, queue, pool = tenant }: JobOptions = {},
): Promise<void> {
  const row: OutboxRow = {
    tenant,
    id: newId('out'),
    kind,
    queue: queue?.key ?? null,
    position: queue?.position ?? 0,
    pool: `${kind} ${pool}`,
    attempts: 0,
    losses: 0,
    dueAt: dueAt ?? fromNow(queue ? 0 : HEAD_START_MS),
    message: JSON.stringify(message),
  };
  await insertJob(tx.db, row);
  if (!dueAt) tx.afterCommit(() => tx.store.outbox.emit('row', row));
}

/** The jobs that are due, held by no process and first in their queues. The longest overdue comes first. */
export const selectReady = (db: Database) =>
  db
    .selectFrom('outbox')
    .selectAll()
    .where('dueAt', '<=', now())
    .where((eb) =>
      eb.not(
        eb.exists(
          eb
            .selectFrom('outbox as ahead')
            .select('ahead.id')
            .whereRef('ahead.tenant', '=', 'outbox.tenant')
            .whereRef('ahead.queue', '=', 'outbox.queue')
            .whereRef('ahead.kind', '=', 'outbox.kind')
            .where(sql<boolean>`(ahead.position, ahead.id) < (outbox.position, outbox.id)`),
        ),
      ),
    )
    .orderBy('dueAt');

/** The first job of this one's queue. */
export const selectHead = (db: Database, { tenant, queue, kind }: OutboxRow) =>
  db
    .selectFrom('outbox')
    .selectAll()
    .where((eb) => eb.and({ tenant, queue, kind }))
    .orderBy('position')
    .orderBy('id')
    .limit(1);

/** Changes a job, unless another try has ended since `row` was read. */
export const updateJob = (db: Database, { tenant, id, attempts }: OutboxRow) =>
  db.updateTable('outbox').where((eb) => eb.and({ tenant, id, attempts }));

/** Keeps other processes off these jobs until `dueAt`. A job whose try has ended since it was read is left alone. */
export async function renewLeases(
  { db, store }: Transaction,
  rows: OutboxRow[],
  dueAt: string,
): Promise<void> {
  const groups = new Map(rows.map((row) => [`${row.attempts} ${row.tenant}`, row]));
  for (const { tenant, attempts } of groups.values()) {
    const ids = rows.filter((row) => row.tenant === tenant && row.attempts === attempts).map(({ id }) => id);
    // Waiting for one job's lock could lose every other lease, or end in a deadlock.
    const unlocked = db
      .selectFrom('outbox')
      .select('id')
      .where((eb) => eb.and({ tenant, attempts }))
      .where('id', 'in', ids)
      .$if(store.engine !== 'sqlite', (query) => query.forUpdate().skipLocked());
    await db
      .updateTable('outbox')
      .set({ dueAt })
      .where('tenant', '=', tenant)
      .where('id', 'in', unlocked)
      .execute();
  }
}

export const deleteJob = compiledOnce((db, { tenant, id }: OutboxRow) =>
  db.deleteFrom('outbox').where('tenant', '=', tenant).where('id', '=', id),
);
