import { newId } from '../../shared/identity.js';
import type { NewRun } from '../../shared/runs/protocol.js';
import type { OutboxRow } from '../database/tables.js';
import type { Transaction } from '../store.js';

/** What a transaction can ask to have done once it commits. A feature adds kinds by augmenting this interface. */
export interface OutboxMessages {
  start_run: NewRun;
  wake_run: { runId: string };
  cancel_run: { runId: string };
  close_request: { requestId: string };
}

export type OutboxKind = keyof OutboxMessages;

/** A message may be delivered more than once, so every handler is idempotent. One that throws is retried. */
export type OutboxHandlers = {
  [Kind in OutboxKind]?: (
    message: OutboxMessages[Kind] & { tenant: string; attempt: number },
  ) => Promise<void>;
};

/** How long the process that wrote or claimed a row has it to itself. */
export const LEASE_MS = 2000;

/** Records a message. Without `dueAt`, this process starts delivering it as the transaction commits. */
export async function enqueue<Kind extends OutboxKind>(
  tx: Transaction,
  kind: Kind,
  { tenant, ...message }: OutboxMessages[Kind] & { tenant: string },
  dueAt?: string,
): Promise<void> {
  const row: OutboxRow = {
    tenant,
    id: newId('out'),
    kind,
    attempts: 0,
    dueAt: dueAt ?? new Date(Date.now() + LEASE_MS).toISOString(),
    message: JSON.stringify(message),
  };
  await tx.db.insertInto('outbox').values(row).execute();
  if (!dueAt) tx.afterCommit(() => tx.store.outbox.emit('row', row));
}
