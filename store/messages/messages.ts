import { sql } from 'kysely';
import { PerdureError } from '../../shared/errors.js';
import { digestOf } from '../../shared/hash.js';
import { now, type Principal } from '../../shared/identity.js';
import { toJson } from '../../shared/json.js';
import { MessageView, type MessageKind } from '../../shared/subagents/views.js';
import { clip } from '../../shared/text.js';
import type { Database, JsonText, SubmissionRow } from '../database/tables.js';
import { enqueue } from '../outbox/outbox.js';
import { receiptOf, selectSubmissionsOf, joinedTo, settlementOf } from '../submissions/ledger.js';
import type { LockedThread } from '../threads/locked-thread.js';
import { type ThreadRef, inThread } from '../log/thread-log.js';
import type { ResolvedAgent } from '../../shared/agents/resolve-agent.js';
import { audienceIn, audienceOf, type Audience } from '../../shared/audience.js';
import type { Sight } from '../../shared/access/sight.js';
import type { GuardDecision } from '../../shared/trace/guard-decision.js';

/** An input that is owed to a Thread, with how its delivery stands. */
export interface Deliverable {
  tenant: string;
  id: string;
  status: 'pending' | 'accepted' | 'refused' | 'parked';
  attempts: number;
  /** The Admission, frozen the first time that it could be prepared. */
  envelope: JsonText | null;
  submissionId: string | null;
  error: string | null;
  createdAt: string;
}

export const newDeliverable = () =>
  ({
    status: 'pending',
    attempts: 0,
    envelope: null,
    submissionId: null,
    error: null,
    createdAt: now(),
  }) as const;

export interface MessageRow extends Deliverable {
  /** The sender, which owns the delivery. */
  threadId: string;
  toThreadId: string;
  position: number;
  kind: MessageKind;
  audience?: Audience | null;
  digest: string;
  draft: JsonText;
}

declare module '../database/tables.js' {
  interface Tables {
    messages: MessageRow;
  }
}

declare module '../outbox/outbox.js' {
  interface OutboxMessages {
    deliver_message: { id: string };
  }
}

/** Who starts a child or sends a message. */
export interface Sender {
  /** Narrowed by its own Parent Link. */
  agent: ResolvedAgent;
  /** The Run and call, unless the request came over HTTP. */
  submission?: SubmissionRow;
  call?: { id: string; stream: string };
}

/** A Run belongs to the tree of whatever led to it, so that messages cannot be used to get round the limits. */
export const treeOf = ({ treeId, id }: SubmissionRow): string => treeId ?? id;

/** What led to a message. The hops and the tree follow it into the Run that it starts. */
export interface Cause {
  principal: Principal;
  submissionId?: string;
  treeId?: string;
  hops: number;
  /** Set if a staff call sent it. */
  audience?: Audience;
}

export async function causedBy({ db }: LockedThread, run: SubmissionRow): Promise<Cause> {
  const joined = await joinedTo(db, run).execute();
  const hops = Math.max(...[run, ...joined].map((row) => row.hops ?? 0)) + 1;
  return {
    principal: JSON.parse(run.principal) as Principal,
    submissionId: run.id,
    treeId: treeOf(run),
    hops,
  };
}

/**
 * The Cause of a message that an agent chose to send. Throws past `maxHops`, which does not apply to Worker Reports.
 */
export async function causeWithinHops(
  thread: LockedThread,
  { agent, submission, call }: Sender,
  principal: Principal,
): Promise<Cause> {
  const cause = submission ? await causedBy(thread, submission) : { principal, hops: 1 };
  if (cause.hops <= agent.policy.maxHops) return { ...cause, ...audienceIn(call?.stream) };
  throw new PerdureError(
    'conflict',
    `Not sent: this exchange between agents is at its limit of ${agent.policy.maxHops} messages (maxHops)`,
  );
}

export interface MessageDraft extends Cause {
  /** Unique within the sender. The same key again is the same message. */
  key: string;
  kind: MessageKind;
  to: { threadId: string; agentId: string };
  payload: unknown;
  heading?: string;
  /** Set if its payload was guarded before it was stored. `sent` then tells a repeat from another input. */
  guarded?: { guard: GuardDecision; sent: string };
  /** The host has authorized a destination that another principal owns. */
  anyOwner?: boolean;
  /** The Sources that it cites go along, whoever owns the destination. */
  sharesSources?: boolean;
}

export const selectMessages = (db: Database, ref: ThreadRef) =>
  db.selectFrom('messages').selectAll().where(inThread(ref));

export const selectShownMessages = (db: Database, ref: ThreadRef, sight: Sight) =>
  selectMessages(db, ref).$if(!sight.shows({ audience: 'staff' }), (all) =>
    all.where('audience', 'is', null),
  );

// A literal, or the partial index would go unused.
export const selectParked = (db: Database) =>
  db.selectFrom('messages').selectAll().where('status', '=', sql.lit('parked'));

/** The messages from one Thread to another share a queue, so they arrive in the order that they were sent. */
const askToDeliver = (sender: LockedThread, { tenant, id, threadId, toThreadId, position }: MessageRow) =>
  enqueue(
    sender,
    'deliver_message',
    { tenant, id },
    { queue: { key: `${threadId} ${toThreadId}`, position } },
  );

const idOf = ({ threadId }: ThreadRef, key: string) => `msg_${digestOf([threadId, key]).slice(0, 24)}`;

const contentDigest = ({ to, payload, guarded }: Pick<MessageDraft, 'to' | 'payload' | 'guarded'>) =>
  digestOf([to, guarded?.sent ?? toJson(payload)]);

/** The message that this key already names. The same key with another payload is a conflict. */
export async function earlierMessage(
  sender: LockedThread,
  { key, ...message }: Pick<MessageDraft, 'key' | 'to' | 'payload' | 'guarded'>,
) {
  const earlier = await selectMessages(sender.db, sender.ref)
    .where('id', '=', idOf(sender.ref, key))
    .executeTakeFirst();
  if (earlier && earlier.digest !== contentDigest(message))
    throw new PerdureError(
      'conflict',
      `This idempotency key was used with another input, for the message ${earlier.id}`,
    );
  return earlier;
}

/** Retains a message in the sender's transaction. Delivery follows, through the outbox. */
export async function sendMessage(sender: LockedThread, draft: MessageDraft): Promise<MessageRow> {
  const earlier = await earlierMessage(sender, draft);
  if (earlier) return earlier;
  const { db, ref } = sender;
  const last = await selectMessages(db, ref)
    .clearSelect()
    .select('position')
    .orderBy('position', 'desc')
    .limit(1)
    .executeTakeFirst();
  const row: MessageRow = {
    ...ref,
    ...newDeliverable(),
    id: idOf(ref, draft.key),
    toThreadId: draft.to.threadId,
    kind: draft.kind,
    ...audienceOf(sender.row),
    ...audienceOf(draft),
    position: (last?.position ?? 0) + 1,
    digest: contentDigest(draft),
    draft: JSON.stringify(draft),
  };
  await db.insertInto('messages').values(row).execute();
  await askToDeliver(sender, row);
  return row;
}

export async function getMessage(db: Database, sender: ThreadRef, id: string): Promise<MessageRow> {
  const row = await selectMessages(db, sender).where('id', '=', id).executeTakeFirst();
  if (!row)
    throw new PerdureError('not_found', `This Thread has sent no message ${JSON.stringify(clip(id, 200))}`);
  return row;
}

/** Has a refused or parked message delivered again, from the same envelope. Any other is left as it is. */
export async function redrive(sender: LockedThread, id: string): Promise<void> {
  const row = await getMessage(sender.db, sender.ref, id);
  if (row.status !== 'refused' && row.status !== 'parked') return;
  await sender.db
    .updateTable('messages')
    .set({ status: 'pending', attempts: 0, error: null })
    .where((eb) => eb.and({ tenant: row.tenant, id }))
    .execute();
  await askToDeliver(sender, row);
}

export async function messageViews(db: Database, tenant: string, rows: MessageRow[]): Promise<MessageView[]> {
  const ids = rows.flatMap(({ submissionId }) => submissionId ?? []);
  const accepted =
    ids.length > 0 ? await selectSubmissionsOf(db, tenant).where('id', 'in', ids).execute() : [];
  const byId = new Map<string | null, SubmissionRow>(accepted.map((row) => [row.id, row]));
  return rows.map((row) => {
    const submission = byId.get(row.submissionId);
    const outcome = submission && settlementOf(submission)?.outcome;
    return MessageView.parse({
      ...row,
      status: outcome ? 'processed' : row.status,
      audience: row.audience ?? undefined,
      error: row.error ?? undefined,
      receipt: submission && receiptOf(submission),
      outcome,
    });
  });
}

export const messageView = async (db: Database, row: MessageRow): Promise<MessageView> =>
  (await messageViews(db, row.tenant, [row]))[0]!;
