import { setMaxListeners } from 'node:events';
import { RetryLater } from '../activities/runtime.js';
import { runBounded } from '../activities/tools/run-bounded.js';
import { messageOf, PerdureError } from '../shared/errors.js';
import { fromNow, now } from '../shared/identity.js';
import type { Logger } from '../shared/logger.js';
import { LOSSES_TO_STOP, LOSSES_TO_SUSPECT } from '../shared/policy/losses.js';
import { backoffMs } from '../shared/policy/retry-policy.js';
import type { OutboxRow } from '../store/database/tables.js';
import {
  deleteJob,
  EndedWorkers,
  renewLeases,
  selectHead,
  selectReady,
  updateJob,
  type Job,
  type JobKind,
  type OutboxHandlers,
  type OutboxKind,
} from '../store/outbox/outbox.js';
import type { Store } from '../store/store.js';
import { repeat } from './repeat.js';

const DEFAULTS = {
  deadlineMs: 60_000,
  // Short, so that work resumes soon after a long outage.
  backoff: { initialInterval: 1000, backoffCoefficient: 2, maximumInterval: 5000 },
  atOnce: 1000,
};

const JOBS_PER_SWEEP = 100;
const JOBS_PER_REFILL = 10;
const LEASE_MS = 5000;
const RENEW_EVERY_MS = 500;
/** A job this slow is taken to be waiting for something outside: its lease is renewed, and it holds back no sweep. */
const SLOW_MS = 1000;
/** How long the jobs under way get to end as the process stops. */
const GRACE_MS = 2000;
/** Each later try of a job that ends workers may cost another one. */
const AFTER_ENDING_WORKERS_MS = 6 * 3_600_000;

const isSuspect = ({ losses }: OutboxRow) => losses >= LOSSES_TO_SUSPECT;

/** Runs the outbox's jobs: this process's as they commit, and on `sweep` whatever anyone left. */
export class Courier {
  private readonly underway = new Map<string, { row: OutboxRow; slowAt: number; ended: Promise<void> }>();
  private readonly stopping = new AbortController();
  private readonly stopRenewing: () => Promise<void>;
  private closed = false;
  private hasCrashed = false;

  constructor(
    private readonly store: Store,
    private readonly handlers: OutboxHandlers,
    private readonly logger: Logger,
  ) {
    setMaxListeners(0, this.stopping.signal);
    store.outbox.on('row', this.onCommit);
    const renewal = {
      name: "Renewing outbox jobs' leases",
      everyMs: RENEW_EVERY_MS,
      run: () => this.renew(),
    };
    this.stopRenewing = repeat([renewal], logger);
  }

  /** Starts jobs that are ready, and says whether there may be more. */
  async sweep(): Promise<boolean> {
    const underway = [...this.underway.values()];
    const room = JOBS_PER_SWEEP - underway.filter(({ slowAt }) => slowAt > Date.now()).length;
    if (room <= 0) return true;
    const pools = new Map(underway.map(({ row }) => [row.pool, row]));
    const full = [...pools.values()].filter((row) => this.isFull(row)).map(({ pool }) => pool);
    const ready = await selectReady(this.store.db)
      .where('kind', 'in', Object.keys(this.handlers))
      .$if(full.length > 0, (query) => query.where('pool', 'not in', full))
      .$if(this.hasSuspect(), (query) => query.where('losses', '<', LOSSES_TO_SUSPECT))
      .limit(room)
      .execute();
    for (const row of ready) this.start(row, () => this.claim(row));
    return ready.length === room;
  }

  /** Takes no more jobs. One that does not end in time is told to stop, and is left to another process. */
  async close(): Promise<void> {
    this.closed = true;
    this.store.outbox.off('row', this.onCommit);
    const impatience = setTimeout(() => this.stopping.abort(), GRACE_MS);
    await Promise.all([...this.underway.values()].map(({ ended }) => ended));
    clearTimeout(impatience);
    await this.stopRenewing();
  }

  /** An uncaught exception is about to end this process. For the jobs that do not succeed first, it counts as a loss. */
  noteCrash(): void {
    this.hasCrashed = true;
  }

  /** One transaction for all: while Temporal is down, a thousand jobs may be waiting for it. */
  private async renew(): Promise<void> {
    const slow = [...this.underway.values()]
      .filter(({ slowAt }) => slowAt <= Date.now())
      .map(({ row }) => row);
    if (slow.length > 0)
      await this.store.write('outbox_claim', (tx) => renewLeases(tx, slow, fromNow(LEASE_MS)));
  }

  private readonly onCommit = (row: OutboxRow): void => {
    if (row.queue === null) this.start(row, () => this.run(row));
    else this.startFrom(selectHead(this.store.db, row));
  };

  // An error of the database loses nothing: the job stays in the outbox.
  private readonly leaveToSweep = (error: unknown): void =>
    this.logger.debug({ error: messageOf(error) }, 'An outbox job was left to a later sweep');

  private kindOf({ kind }: OutboxRow) {
    const handler = this.handlers[kind as OutboxKind];
    const declared = typeof handler === 'function' ? { run: handler } : handler;
    return { ...DEFAULTS, ...(declared as JobKind<object>) };
  }

  private isFull(row: OutboxRow): boolean {
    const sharing = [...this.underway.values()].filter((other) => other.row.pool === row.pool);
    return sharing.length >= this.kindOf(row).atOnce;
  }

  private hasSuspect(): boolean {
    return [...this.underway.values()].some(({ row }) => isSuspect(row));
  }

  private startFrom(query: ReturnType<typeof selectReady>): void {
    if (this.closed) return;
    query.execute().then((rows) => {
      for (const row of rows) if (row.dueAt <= now()) this.start(row, () => this.claim(row));
    }, this.leaveToSweep);
  }

  /** Runs `work` if the job's pool has a free slot. A job that waited for the slot runs next. */
  private start(row: OutboxRow, work: () => Promise<void>): void {
    const { db } = this.store;
    const key = `${row.tenant} ${row.id}`;
    if (this.closed || !(row.kind in this.handlers) || this.underway.has(key) || this.isFull(row)) return;
    if (isSuspect(row) && this.hasSuspect()) return;
    const handOver = () => {
      if (this.isFull(row))
        this.startFrom(selectReady(db).where('pool', '=', row.pool).limit(JOBS_PER_REFILL));
      else if (row.queue !== null) this.startFrom(selectHead(db, row));
    };
    const ended = work()
      .then(handOver, this.leaveToSweep)
      .finally(() => this.underway.delete(key));
    this.underway.set(key, { row, slowAt: Date.now() + SLOW_MS, ended });
  }

  /** Runs a job unless another process has taken it first. */
  private async claim(row: OutboxRow): Promise<void> {
    const losses = this.kindOf(row).runsUserCode ? row.losses + 1 : 0;
    const claimed = await this.store.write('outbox_claim', ({ db }) =>
      updateJob(db, row)
        .set({ dueAt: fromNow(LEASE_MS), losses })
        .where('dueAt', '<=', now())
        .returning('id')
        .executeTakeFirst(),
    );
    if (claimed) await this.run(row);
  }

  private async run(row: OutboxRow): Promise<void> {
    const { store } = this;
    const { run, deadlineMs, runsUserCode: isCounted } = this.kindOf(row);
    const job = { ...(JSON.parse(row.message) as object), tenant: row.tenant, attempt: row.attempts + 1 };
    if (row.losses >= LOSSES_TO_STOP) return this.fail(row, job, new EndedWorkers());
    const outcome = await runBounded(deadlineMs, this.stopping.signal, (signal) => run(job, signal));

    if (outcome.kind === 'returned') await store.write('outbox_done', ({ db }) => deleteJob(db, row));
    else if (this.hasCrashed && isCounted) return;
    else if (outcome.kind === 'threw') await this.fail(row, job, outcome.error);
    else if (!this.stopping.signal.aborted)
      await this.fail(row, job, new PerdureError('unavailable', messageOf(outcome.error)));
    else if (isCounted) await this.excuse(row);
  }

  /** A try that a deploy cuts off is no loss. */
  private async excuse(row: OutboxRow): Promise<void> {
    await this.store.write('outbox_claim', ({ db }) =>
      updateJob(db, row).set({ losses: row.losses }).execute(),
    );
  }

  private async fail(row: OutboxRow, job: Job<object>, error: unknown): Promise<void> {
    const { tenant, kind, attempts } = row;
    const declared = this.kindOf(row);
    const pause = error instanceof RetryLater ? error.delayMs : backoffMs(declared.backoff, job.attempt);
    const next =
      error instanceof EndedWorkers
        ? { dueAt: fromNow(AFTER_ENDING_WORKERS_MS), losses: LOSSES_TO_STOP - 1 }
        : { dueAt: fromNow(pause), losses: 0 };
    // In a pool of their own, jobs that hang on every try hold up none that is on its first.
    const aside = declared.stepsAside ? { queue: null, pool: `${kind} ${tenant} again` } : {};
    const retried = await this.store.write('outbox_failure', async (tx) => {
      const current = await updateJob(tx.db, row)
        .set({ attempts: job.attempt, ...next, ...aside })
        .returning('id')
        .executeTakeFirst();
      if (!current) return false;
      const givenUp = (await declared.onFailure?.(tx, job, error)) === 'give up';
      if (givenUp) await deleteJob(tx.db, row);
      return !givenUp;
    });
    if (retried)
      this.logger[attempts % 20 === 0 ? 'warn' : 'debug'](
        { tenant, kind, attempts, error: messageOf(error) },
        'A delivery failed, and will be retried',
      );
  }
}
