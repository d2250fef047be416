import { messageOf, PerdureError, type ErrorCode } from '../../shared/errors.js';
import type { Admission, Receipt } from '../../shared/submissions/submission.js';
import { preview } from '../../shared/text.js';
import type { Backend } from '../../store/backend.js';
import type { Database, Tables } from '../../store/database/tables.js';
import type { Deliverable } from '../../store/messages/messages.js';
import { EndedWorkers, type Job, type JobKind } from '../../store/outbox/outbox.js';
import type { Transaction } from '../../store/store.js';
import { GuardFailure } from '../../shared/guards/guard-input.js';

type DeliverableTable = {
  [Name in keyof Tables]: Tables[Name] extends Deliverable ? Name : never;
}[keyof Tables];

/** What differs between messages, firings and Selected Deliveries. */
interface Steps<Row> extends Required<Pick<JobKind<unknown>, 'backoff' | 'stepsAside'>> {
  /** Builds the envelope. It may run the config's code. */
  prepare(row: Row): Promise<Admission>;
  /** Throws unless this try may go on. It may run the config's code. */
  authorize?(row: Row): Promise<unknown>;
  admit(tx: Transaction, row: Row, envelope: Admission): Promise<Receipt>;
  /** What else changes in the row on acceptance. */
  accepted?(receipt: Receipt): object;
  /** Whether to stop trying until someone redrives it, after a failure that is no refusal. */
  parks(attempt: number, code?: ErrorCode): boolean;
}

type DeliveryJob = Job<{ id: string }>;

const MAY_PASS: ErrorCode[] = ['unavailable', 'rate_limited', 'spending_cap'];

/** The outbox job that turns a pending row into one Submission. It is tried until a Receipt or a refusal. */
export function deliveryJob<Table extends DeliverableTable>(
  { store, logger }: Backend,
  table: Table,
  steps: Steps<Tables[Table]>,
): JobKind<{ id: string }> {
  // The queries name only the columns that every such table has.
  const name = table as 'messages';
  const pending = ({ tenant, id }: DeliveryJob) => ({ tenant, id, status: 'pending' as const });
  const update = (db: Database, job: DeliveryJob) =>
    db
      .updateTable(name)
      .where((eb) => eb.and(pending(job)))
      .returning('envelope');

  /** The first envelope to be stored stands, whatever the config says later. */
  async function freeze(job: DeliveryJob, envelope: Admission) {
    const frozen = await store.write('prepare_delivery', ({ db }) =>
      update(db, job)
        .set((eb) => ({ envelope: eb.fn.coalesce('envelope', eb.val(JSON.stringify(envelope))) }))
        .executeTakeFirst(),
    );
    return frozen?.envelope;
  }

  /** The Submission and the row's Receipt commit together, so it is admitted once: if the row has moved on, this throws. */
  async function admit(tx: Transaction, job: DeliveryJob, row: Tables[Table], envelope: Admission) {
    const receipt = await steps.admit(tx, row, envelope);
    const { submissionId } = receipt;
    await update(tx.db, job)
      .set({
        status: 'accepted',
        submissionId,
        attempts: job.attempt,
        error: null,
        ...steps.accepted?.(receipt),
      })
      .executeTakeFirstOrThrow();
  }

  function statusAfter(cause: unknown, attempt: number): 'refused' | 'parked' | 'pending' {
    if (cause instanceof EndedWorkers) return 'parked';
    const code = cause instanceof PerdureError ? cause.code : undefined;
    if (code && !MAY_PASS.includes(code)) return 'refused';
    return steps.parks(attempt, code) ? 'parked' : 'pending';
  }

  return {
    deadlineMs: 10_000,
    atOnce: 32,
    runsUserCode: true,
    backoff: steps.backoff,
    stepsAside: steps.stepsAside,

    async run(job, signal) {
      const row = (await store.db
        .selectFrom(name)
        .selectAll()
        .where((eb) => eb.and(pending(job)))
        .executeTakeFirst()) as Tables[Table] | undefined;
      if (!row) return;
      const envelope = row.envelope ?? (await freeze(job, await steps.prepare(row)));
      if (!envelope) return;
      await steps.authorize?.(row);
      signal.throwIfAborted();
      await store.write('admit_delivery', (tx) => admit(tx, job, row, JSON.parse(envelope) as Admission));
    },

    async onFailure({ db }, job, cause) {
      const { tenant, id, attempt } = job;
      if (cause instanceof GuardFailure) logger.warn({ tenant, id, error: cause.why }, 'A guard failed');
      const status = statusAfter(cause, attempt);
      const isExplained = cause instanceof PerdureError || cause instanceof EndedWorkers;
      const error = preview(isExplained ? cause.message : 'It could not be delivered. The log says why', 500);
      const recorded = await update(db, job).set({ status, attempts: attempt, error }).executeTakeFirst();
      if (!recorded) return 'give up';
      if (status === 'pending') return;
      logger.warn({ tenant, id, error: messageOf(cause) }, `A delivery was ${status}`);
      return 'give up';
    },
  };
}
