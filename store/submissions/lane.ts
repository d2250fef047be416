import { sql } from 'kysely';
import { linkIn } from '../../shared/subagents/parent-link.js';
import { compiledOnce } from '../database/compiled-once.js';
import type { SubmissionRow } from '../database/tables.js';
import type { ThreadRef } from '../log/thread-log.js';
import { enqueue } from '../outbox/outbox.js';
import type { Transaction } from '../store.js';
import type { LockedThread } from '../threads/locked-thread.js';
import { updateSubmission, withStatus, submissionIn, joinedTo, runIn, hasAtLeast } from './ledger.js';
import { frontierOf } from '../../shared/runs/batch-state.js';
import { isUncertain, openRequests, type CallState } from '../../shared/runs/call-state.js';
import type { RunState } from '../../shared/runs/run-state.js';
import { childStatuses, type ChildStatuses } from './children.js';

/** How long an Attached Child's start is left to its parent's workflow, which makes it a child workflow. */
const PARENT_STARTS_MS = 30_000;

export async function startRun(tx: Transaction, submission: SubmissionRow): Promise<void> {
  const { tenant, id, threadId, agentId, summary, link, abortedBy, acceptedAt } = submission;
  const young = abortedBy === null && Date.now() - Date.parse(acceptedAt) < PARENT_STARTS_MS;
  const parent = linkIn(link);
  if (young && parent?.lifetime === 'attached') return;
  await enqueue(tx, 'start_run', {
    tenant,
    runId: id,
    threadId,
    agentId,
    summary,
    parentRunId: parent?.submissionId,
  });
}

const wakeRun = (thread: LockedThread, runId: string) =>
  enqueue(thread, 'wake_run', { tenant: thread.ref.tenant, runId });

const readFirstQueued = compiledOnce((db, ref: ThreadRef) => withStatus(db, ref, 'queued').limit(sql.lit(1)));

/** Gives a free lane to the earliest queued Submission. A Run back from parking is earlier than all that never ran. */
export async function fillLane(thread: LockedThread): Promise<void> {
  if (thread.row.laneHolder !== null) return;
  const [next] = (await readFirstQueued(thread.db, thread.ref)).rows;
  if (!next) return;
  const epoch = thread.row.epoch + 1;
  thread.update({ laneHolder: next.id, epoch });
  await updateSubmission(thread, next.id, { status: 'running', epoch });
  await (next.epoch === null ? startRun(thread, next) : wakeRun(thread, next.id));
}

/** Takes the lane from a Run that has settled or parked. Raising the epoch fences its remaining Attempts. */
export async function leaveLane(thread: LockedThread, runId: string): Promise<void> {
  if (thread.row.laneHolder !== runId) return;
  // Input that the Run claimed but never appended becomes a Run of its own.
  for (const { id } of await withStatus(thread.db, thread.ref, 'joining').execute())
    await updateSubmission(thread, id, { status: 'queued', hostId: null });
  thread.update({ laneHolder: null, epoch: thread.row.epoch + 1 });
  await fillLane(thread);
}

/** The most input that one Turn takes in. The rest waits for the next. */
const CLAIMS_PER_TURN = 100;

/** Whether a caller's input, rather than agents' messages alone, started the Run or has joined it. */
const answersCaller = async ({ db }: LockedThread, host: SubmissionRow) =>
  !host.hops || hasAtLeast(joinedTo(db, host).where('hops', 'is', null), 1);

/**
 * Claims queued input for the Run that holds the lane. Input for another model, or of another principal, other roles
 * or other claims, stays queued. So does an agent's message, if the Run answers a caller: the reply to it would take
 * the place of that answer.
 */
export async function claimInput(
  thread: LockedThread,
  host: SubmissionRow,
  deliveries: SubmissionRow['delivery'][],
) {
  if (thread.row.lastPosition === host.position) return 0;
  const waiting = withStatus(thread.db, thread.ref, 'queued')
    .where('delivery', 'in', deliveries)
    .where('epoch', 'is', null)
    .where('principal', '=', host.principal)
    .where('model', host.model === null ? 'is' : '=', host.model)
    .limit(CLAIMS_PER_TURN);
  let claimed = await waiting.where('hops', 'is', null).execute();
  if (claimed.length === 0 && !(await answersCaller(thread, host))) claimed = await waiting.execute();
  for (const { id } of claimed) await updateSubmission(thread, id, { status: 'joining', hostId: host.id });
  return claimed.length;
}

type Hold = 'parked' | 'waiting' | null;

/** What a call waits for: its own open Requests, or whatever its Attached Child waits for. */
function holdOfCall(call: CallState, children: ChildStatuses): Hold {
  const child = children.get(call.id);
  const open = openRequests(call);
  if (child === 'parked' || open.some(({ kind }) => kind === 'unknown_outcome')) return 'parked';
  if (child === 'waiting' || open.some(({ blocking }) => blocking !== false)) return 'waiting';
  return open.length > 0 ? 'parked' : null;
}

/** Parking fences a Run's Attempts, so it would lose the result of a call that is under way. */
function isUnderWay(call: CallState, children: ChildStatuses): boolean {
  if (holdOfCall(call, children) !== null) return false;
  return children.has(call.id) ? children.get(call.id) !== 'settled' : isUncertain(call);
}

function holdOfBatch({ calls }: RunState, children: ChildStatuses): Hold {
  const approvals = calls.flatMap(openRequests).filter(({ kind }) => kind === 'approval');
  // No handler of a batch starts before all of its approvals are in.
  if (approvals.some(({ blocking }) => blocking !== false)) return 'waiting';
  if (approvals.length > 0)
    return frontierOf(calls).some((call) => isUnderWay(call, children)) ? 'waiting' : 'parked';
  const holds = frontierOf(calls).map((call) => holdOfCall(call, children));
  if (holds.length === 0 || holds.includes(null)) return null;
  return holds.includes('parked') ? 'parked' : 'waiting';
}

/** What keeps an open Tool Batch from going on, once nothing in it can run. */
export function holdOf(run: RunState, children: ChildStatuses = new Map()): Hold {
  const hold = holdOfBatch(run, children);
  if (hold !== 'waiting' || !run.isTakenOver) return hold;
  // A Run that kept the lane would keep the customer's messages from the staff who have the Thread.
  return frontierOf(run.calls).some((call) => isUnderWay(call, children)) ? 'waiting' : 'parked';
}

/** Has a Background Worker's parent told that the worker now waits, or is parked. */
async function reportHold(thread: LockedThread, { tenant, id: runId, epoch, link }: SubmissionRow) {
  const parent = linkIn(link);
  if (parent?.lifetime === 'background' && parent.reports)
    await enqueue(thread, 'worker_parked', { tenant, runId, epoch });
}

/** A parked Run cannot write to the log, so the outbox expires its Requests. */
async function park(thread: LockedThread, submission: SubmissionRow, { calls }: RunState): Promise<void> {
  const { tenant, id: runId } = submission;
  for (const { id, expiresAt } of calls.flatMap(openRequests))
    if (expiresAt) await enqueue(thread, 'close_request', { tenant, requestId: id }, { dueAt: expiresAt });
  await leaveLane(thread, runId);
}

/**
 * Brings a Submission's status in line with its log: a waiting Run keeps the lane, a parked one frees it, and
 * one that can go on again takes its place at the head of the queue. Every change to a Request ends with this.
 */
export async function syncHold(thread: LockedThread, runId: string): Promise<void> {
  const run = await runIn(thread, runId);
  if (!run) return;
  const submission = await submissionIn(thread, runId);
  const { status, abortedBy } = submission;
  const children = await childStatuses(thread.db, thread.ref.tenant, run.calls);
  const wanted = holdOf(run, children) ?? 'running';
  if (status === wanted || status === 'queued' || abortedBy !== null) return;
  if (status === 'parked') {
    if (run.calls.some((call) => holdOfCall(call, children) === 'parked')) return;
    await updateSubmission(thread, runId, { status: 'queued' });
    await fillLane(thread);
  } else {
    await updateSubmission(thread, runId, { status: wanted });
    if (wanted !== 'running') await reportHold(thread, submission);
    if (wanted === 'parked') await park(thread, submission, run);
    if (wanted === 'running') await wakeRun(thread, runId);
  }
  await tellParent(thread, submission);
}

/** Passes a change of an Attached Child's status up the tree: ancestors wait, park and resume with it. */
export async function tellParent(thread: LockedThread, child: SubmissionRow): Promise<void> {
  const link = linkIn(child.link);
  if (link?.lifetime !== 'attached' || link.submissionId === null) return;
  const runId = link.submissionId;
  await thread.also({ tenant: child.tenant, threadId: link.threadId }, async (parent) => {
    // A running parent may be waiting to join this child, or for its place to start another.
    if ((await submissionIn(parent, runId)).status === 'running') await wakeRun(parent, runId);
    await syncHold(parent, runId);
  });
}
