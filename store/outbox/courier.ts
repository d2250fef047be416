import { messageOf } from '../../shared/errors.js';
import { now } from '../../shared/identity.js';
import type { Logger } from '../../shared/logger.js';
import type { OutboxRow } from '../database/tables.js';
import type { Store } from '../store.js';
import { LEASE_MS, type OutboxHandlers, type OutboxKind } from './outbox.js';

const ROWS_PER_SWEEP = 100;
// Short, so that work resumes soon after a long outage.
const LONGEST_PAUSE_MS = 5000;

/** Delivers the outbox: this process's rows as they commit, and on `sweep` whatever anyone left. */
export class Courier {
  private readonly underway = new Map<string, Promise<void>>();

  constructor(
    private readonly store: Store,
    private readonly handlers: OutboxHandlers,
    private readonly logger: Logger,
  ) {
    store.outbox.on('row', this.deliver);
  }

  /** Starts delivering the rows that are due, and says whether there may be more. */
  async sweep(): Promise<boolean> {
    const room = ROWS_PER_SWEEP - this.underway.size;
    if (room <= 0) return true;
    const due = await this.store.db
      .selectFrom('outbox')
      .selectAll()
      .where('dueAt', '<=', now())
      .where('kind', 'in', Object.keys(this.handlers))
      .orderBy('dueAt')
      .limit(room)
      .execute();
    if (due.length > 0) (await this.claim(due)).forEach(this.deliver);
    return due.length === room;
  }

  /** Stops taking rows, and waits for the deliveries under way. */
  async close(): Promise<void> {
    this.store.outbox.off('row', this.deliver);
    await Promise.all(this.underway.values());
  }

  private claim(rows: OutboxRow[]): Promise<OutboxRow[]> {
    return this.store.write('outbox_claim', async ({ db }) => {
      const claimed: OutboxRow[] = [];
      // In one order in every process, or two sweeps could deadlock.
      for (const row of rows.toSorted((a, b) => (a.id < b.id ? -1 : 1))) {
        const pause = Math.min(LEASE_MS * (row.attempts + 1), LONGEST_PAUSE_MS);
        const { numUpdatedRows } = await db
          .updateTable('outbox')
          .set({ attempts: row.attempts + 1, dueAt: new Date(Date.now() + pause).toISOString() })
          .where('tenant', '=', row.tenant)
          .where('id', '=', row.id)
          .where('attempts', '=', row.attempts)
          .executeTakeFirstOrThrow();
        if (numUpdatedRows > 0) claimed.push({ ...row, attempts: row.attempts + 1 });
      }
      return claimed;
    });
  }

  private readonly deliver = ({ tenant, id, kind, message, attempts }: OutboxRow): void => {
    const handler = this.handlers[kind as OutboxKind] as ((message: object) => Promise<void>) | undefined;
    if (!handler || this.underway.has(id)) return;
    const delivery = async () => {
      await handler({ ...(JSON.parse(message) as object), tenant, attempt: attempts + 1 });
      await this.store.write('outbox_done', ({ db }) =>
        db.deleteFrom('outbox').where('tenant', '=', tenant).where('id', '=', id).execute(),
      );
    };
    const report = (error: unknown) =>
      this.logger[attempts % 20 === 0 ? 'warn' : 'debug'](
        { kind, attempts, error: messageOf(error) },
        'A delivery failed, and will be retried',
      );
    this.underway.set(
      id,
      delivery()
        .catch(report)
        .finally(() => this.underway.delete(id)),
    );
  };
}
