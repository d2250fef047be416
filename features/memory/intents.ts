import type { z } from 'zod';
import { PerdureError } from '../../shared/errors.js';
import { digestOf } from '../../shared/hash.js';
import { newId, now } from '../../shared/identity.js';
import { quoted } from '../../shared/text.js';
import { checkThreadAccess } from '../../store/access/thread-access.js';
import type { CommitNames } from '../../store/commits.js';
import type { Database } from '../../store/database/tables.js';
import { selectEvents } from '../../store/log/thread-log.js';
import { enqueue } from '../../store/outbox/outbox.js';
import type { Store, Transaction } from '../../store/store.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import { LockedThread } from '../../store/threads/locked-thread.js';
import type { RememberingRef } from '../../workflows/features/remember.js';
import { requireWrite, scopeToWrite, type MemoryAccess } from './access.js';
import { checkWritable, findDocument } from './documents.js';
import type { MemoryCaller } from './options.js';
import {
  isUnderWay,
  RememberingView,
  sourceKey,
  type Attribution,
  type RememberingIntent,
  type RememberingStatus,
} from './schemas.js';
import { fencedThrough, raiseFence } from './suppression.js';
import { inNamespace, lockNamespace, NO_TEXT, type IntentRow } from './tables.js';

/** What an intent was admitted with. A Thread's text stays in its log. */
export interface Admitted {
  caller: MemoryCaller;
  by: Attribution;
  source: { text: string } | { threadId: string; submissionId?: string; after: number; through: number };
}

export const findIntent = (db: Database, { tenant, id }: RememberingRef) =>
  db
    .selectFrom('memoryIntents')
    .selectAll()
    .where('tenant', '=', tenant)
    .where('id', '=', id)
    .executeTakeFirst();

export function intentView(row: IntentRow): RememberingView {
  const name = row.source.slice(row.source.indexOf(':') + 1);
  const source = row.source.startsWith('thread:') ? { threadId: name } : { id: name };
  // The schema leaves out the row's other columns.
  return RememberingView.parse({ ...row, source });
}

export const visibleIntents = (db: Database, access: MemoryAccess) =>
  db.selectFrom('memoryIntents').selectAll().where(inNamespace(access)).where('scope', 'in', access.scopes);

export async function getIntent(db: Database, access: MemoryAccess, id: string): Promise<IntentRow> {
  const row = await visibleIntents(db, access).where('id', '=', id).executeTakeFirst();
  if (!row) throw new PerdureError('not_found', `There is no Remembering intent ${quoted([id])}`);
  return row;
}

/** Commits one stage, unless the intent has changed since `row` was read. Returns the status that it has now. */
export function commitStage(
  store: Store,
  commit: CommitNames['remembering'],
  row: IntentRow,
  stage: (tx: Transaction) => Promise<Partial<IntentRow> & Pick<IntentRow, 'status'>>,
): Promise<RememberingStatus> {
  return store.write(commit, async (tx) => {
    await lockNamespace(tx, row);
    const current = await findIntent(tx.db, row);
    if (current?.step !== row.step || current.workflowId !== row.workflowId)
      return current?.status ?? 'suppressed';
    const changes = await stage(tx);
    await tx.db
      .updateTable('memoryIntents')
      .set({ ...changes, step: row.step + 1, losses: 0, ...(isUnderWay(changes.status) ? {} : NO_TEXT) })
      .where('tenant', '=', row.tenant)
      .where('id', '=', row.id)
      .execute();
    return changes.status;
  });
}

type Intent = z.output<typeof RememberingIntent>;

/** Fixes what the source is now: its revision, and for a Thread the part of the log to read. */
async function pinned(tx: Transaction, { caller, tenant }: MemoryAccess, source: Intent['source']) {
  const principalId = caller.principal.id;
  if ('text' in source) {
    const { id, revision, text } = source;
    const at = new Date(source.at ?? Date.now()).toISOString();
    return { revision, source: { text }, by: { principalId, source: { id, revision }, at } };
  }
  const { threadId, submissionId } = source;
  // Under the Thread's lock, so that erasing it either comes first or finds this intent.
  const thread = await LockedThread.hold(tx, { tenant, threadId }, async ({ row }) => row);
  await checkThreadAccess(tx.db, caller, threadId, 'read');
  const by = { principalId: thread.ownerId, agentId: thread.agentId, threadId, at: thread.updatedAt };
  const through = thread.lastOffset;
  if (submissionId === undefined) return { revision: through, source: { threadId, after: 0, through }, by };

  const submission = await getSubmission(tx.db, { tenant, runId: submissionId });
  if (submission.threadId !== threadId)
    throw new PerdureError('not_found', `The Thread has no Submission ${quoted([submissionId])}`);
  if (submission.settledAt === null)
    throw new PerdureError('conflict', `The Submission ${quoted([submissionId])} has not settled yet`);
  const runId = submission.hostId ?? submissionId;
  // A Run's first batch. One that was aborted in the queue has none.
  const first = await selectEvents(tx.db, { tenant, threadId })
    .select('offset')
    .where('batchId', '=', `${runId}/0`)
    .orderBy('batchIndex')
    .executeTakeFirst();
  return {
    revision: 1,
    source: { threadId, submissionId: runId, after: (first?.offset ?? through + 1) - 1, through },
    by: { ...by, principalId: submission.principalId, at: submission.acceptedAt },
  };
}

/**
 * One source, at one revision, is remembered into one target once: asking again gives the same intent, and
 * queues it again only if it failed.
 */
export async function admitIntent(
  store: Store,
  access: MemoryAccess,
  intent: Intent,
  refusal?: PerdureError,
): Promise<IntentRow> {
  requireWrite(access);
  const { tenant, namespace, definition, caller, scopes } = access;
  const asked = scopeToWrite(access, intent.scope);
  return store.write('remembering_intent', async (tx) => {
    const { revision, ...pin } = await pinned(tx, access, intent.source);
    await lockNamespace(tx, access);
    const { target } = intent;
    const document = await findDocument(tx.db, access, target);
    checkWritable(document, scopes);
    const [source, scope] = [sourceKey(intent.source), document?.scope ?? asked];
    const part = 'submissionId' in pin.source ? pin.source.submissionId : null;
    const id = `rem_${digestOf([tenant, namespace, scope, source, part, revision, target]).slice(0, 32)}`;
    const digest = digestOf(pin.source.text);
    const earlier = await findIntent(tx.db, { tenant, id });
    if (earlier && earlier.digest !== digest)
      throw new PerdureError(
        'conflict',
        `Revision ${revision} of this source had other text. Raise its revision`,
      );
    if (earlier && earlier.status !== 'failed') return earlier;
    if (refusal) throw refusal;

    const fence = { tenant, namespace, source, scope };
    const suppressed = revision <= (await fencedThrough(tx.db, fence));
    // A log only grows, so nothing that a Thread said earlier becomes obsolete.
    if ('text' in intent.source && revision > 1) await raiseFence(tx, { ...fence, through: revision - 1 });
    const row: IntentRow = {
      ...fence,
      id,
      definition,
      sourceRevision: revision,
      target,
      digest,
      createdAt: now(),
      failures: 0,
      losses: 0,
      conflicts: 0,
      unsupported: 0,
      revision: null,
      error: null,
      ...NO_TEXT,
      workflowId: newId('remember'),
      step: 0,
      status: suppressed ? 'suppressed' : 'queued',
      admitted: suppressed ? null : JSON.stringify({ caller, ...pin } satisfies Admitted),
    };
    await tx.db
      .insertInto('memoryIntents')
      .values(row)
      .onConflict((conflict) => conflict.columns(['tenant', 'id']).doUpdateSet(row))
      .execute();
    if (!suppressed) await enqueue(tx, 'start_remembering', { tenant, id, workflowId: row.workflowId });
    return row;
  });
}
