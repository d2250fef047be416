import { requireControl } from '../../shared/access/roles.js';
import type { Limits } from '../../shared/config/front-door.js';
import type { Registry } from '../../shared/config/registry.js';
import { PerdureError, conflictIn, notFound } from '../../shared/errors.js';
import { newId, now } from '../../shared/identity.js';
import { linkIn } from '../../shared/subagents/parent-link.js';
import {
  identify,
  onlyListed,
  type Admission,
  type Receipt,
  type SubmitOptions,
} from '../../shared/submissions/submission.js';
import type { Database, SubmissionRow } from '../database/tables.js';
import { holdUploads } from '../threads/thread-files.js';
import type { NewWork, Store, Transaction } from '../store.js';
import { LockedThread } from '../threads/locked-thread.js';
import { isBlank } from '../threads/is-blank.js';
import { keepForSearch } from '../threads/search-texts.js';
import { fillLane } from './lane.js';
import { admissionFrom, dropRepeatedUploads } from './guarded-admission.js';
import {
  getSubmission,
  insertSubmission,
  readInput,
  receiptOf,
  selectSubmissions,
  selectSubmissionsOf,
  withStatus,
  hasAtLeast,
} from './ledger.js';
import { getThread, insertThread, type NewThread } from '../log/thread-log.js';
import { guardedDigest, isGuardedDigest } from '../../shared/submissions/guard-request.js';

async function isRepeatOf(db: Database, request: ReturnType<typeof identify>, earlier: SubmissionRow) {
  if (earlier.bodyDigest === request.bodyDigest) return true;
  if (!isGuardedDigest(earlier.bodyDigest)) return false;
  return earlier.bodyDigest === guardedDigest(request, await readInput(db, earlier));
}

/** The Receipt that this idempotency key already has. */
async function earlierReceipt(db: Database, request: ReturnType<typeof identify>): Promise<Receipt | null> {
  if (request.idempotencyKey === null) return null;
  const earlier = await selectSubmissions(db, request)
    .clearOrderBy()
    .where('principalId', '=', request.principal.id)
    .where('idempotencyKey', '=', request.idempotencyKey)
    .executeTakeFirst();
  if (earlier && !(await isRepeatOf(db, request, earlier)))
    throw conflictIn('Idempotency-Key', `This key was used with another body, for Submission ${earlier.id}`);
  return earlier ? receiptOf(earlier) : null;
}

/** Locks a Thread, first opening it if it is new. */
export async function openThread<Result>(
  tx: Transaction,
  fresh: NewThread,
  work: (thread: LockedThread) => Promise<Result>,
): Promise<Result> {
  await insertThread(tx.db, fresh);
  return LockedThread.hold(tx, { tenant: fresh.tenant, threadId: fresh.id }, async (thread) => {
    if (thread.row.lastOffset === 0)
      await thread.append('opened', { type: 'opened', agent: fresh.agentId, parent: linkIn(fresh.parent) });
    return work(thread);
  });
}

/** No lock covers a tenant, so on PostgreSQL admissions that overlap can each take the last place. */
export async function checkTenantRoom(db: Database, tenant: string, { unsettledPerTenant: most }: Limits) {
  if (most && (await hasAtLeast(selectSubmissionsOf(db, tenant).where('settledAt', 'is', null), most)))
    throw new PerdureError('rate_limited', `This tenant is at its limit of ${most} unsettled Submissions`);
}

/** Refuses new work from outside while too much is waiting. */
async function checkRoom({ db, ref, row }: LockedThread, limits: Limits): Promise<void> {
  const most = limits.queuedPerThread;
  if (row.lastPosition >= most && (await hasAtLeast(withStatus(db, ref, 'queued'), most)))
    throw new PerdureError('rate_limited', `This Thread is at its limit of ${most} queued Submissions`);
  await checkTenantRoom(db, ref.tenant, limits);
}

/**
 * Why a caller may start no new work now, such as a spending cap. Ask before the transaction, as the config's code may
 * run, and throw it only once the request is known to be no repeat.
 */
export async function refusalOfWork(store: Store, work: NewWork): Promise<PerdureError | undefined> {
  for (const hook of store.refusalHooks) {
    const refusal = await hook(work);
    if (refusal) return refusal;
  }
}

export interface AdmitOptions extends Pick<SubmitOptions, 'expect'> {
  id?: string;
  /** Set for work that comes from an agent. A child's Thread takes no other. */
  lineage?: Pick<SubmissionRow, 'treeId' | 'hops'>;
  /** Set for work from a caller. A repeated request gets its Receipt even when the queue is full. */
  limits?: Limits;
}

/** Writes a Submission into a locked Thread, and starts its Run if the lane is free. */
export async function admitInto(
  thread: LockedThread,
  admission: Admission,
  { id = newId('sub'), lineage, limits, expect }: AdmitOptions = {},
): Promise<Receipt> {
  const earlier = await earlierReceipt(thread.db, admission);
  if (earlier) return earlier;
  if (expect === 'new' && !(await isBlank(thread.db, thread.row)))
    throw conflictIn('threadId', 'A Thread with this id exists. Choose another id, or write in that Thread');
  if (thread.row.parent !== null && !lineage)
    throw new PerdureError('conflict', "A Subagent's Thread takes work from its parent alone");
  if (thread.row.agentId !== admission.agentId)
    throw conflictIn('agent', `This Thread belongs to the agent "${thread.row.agentId}"`);
  if (limits) await checkRoom(thread, limits);
  const { agentId, principal, delivery, model, idempotencyKey, bodyDigest, registrationDigest } = admission;
  // The Thread's owner reads its summary, and searches its inputs.
  const isHidden = admission.from?.audience !== undefined && !thread.row.audience;
  const summary = isHidden ? '' : admission.summary;
  const row: SubmissionRow = {
    ...thread.ref,
    id,
    agentId,
    delivery,
    model,
    idempotencyKey,
    bodyDigest,
    registrationDigest,
    summary,
    epoch: null,
    hostId: null,
    abortedBy: null,
    settledAt: null,
    diagnostics: null,
    settlement: null,
    ...lineage,
    link: thread.row.parent,
    position: thread.row.lastPosition + 1,
    principalId: principal.id,
    principal: JSON.stringify(principal),
    status: 'queued',
    acceptedAt: now(),
  };
  const { input, from, attachments, files, rewind, guard, frontEndTools } = admission;
  const body = JSON.stringify({ input, from, attachments, files, rewind, guard, frontEndTools });
  if (files) await holdUploads(thread, files);
  for (const hook of thread.store.admitHooks) Object.assign(row, hook(thread, row));
  await insertSubmission(thread.db, row);
  await thread.db
    .insertInto('inputs')
    .values({ ...thread.ref, submissionId: id, body })
    .execute();
  await keepForSearch(thread, isHidden ? '' : input);
  thread.markActive();
  thread.update({ lastPosition: row.position });
  await fillLane(thread);
  return receiptOf(row);
}

/** Admits a Submission. Once this commits, it is guaranteed a Settlement. */
export function admit(store: Store, admission: Admission, options: AdmitOptions = {}): Promise<Receipt> {
  const { tenant, threadId, agentId, principal } = admission;
  const write = () =>
    store.write('admit', (tx) =>
      openThread(tx, { tenant, id: threadId, agentId, ownerId: principal.id }, (thread) => {
        // Under the lock, because two principals may each have found the Thread not open yet.
        requireControl(admission, thread.row);
        const isJustOpened = thread.batches.some(({ events }) => events[0]?.type === 'opened');
        if (options.expect === 'existing' && isJustOpened) throw notFound('Thread', threadId);
        return admitInto(thread, admission, options);
      }),
    );
  // On PostgreSQL, the Thread can be erased while this waits for its lock. It is then opened anew.
  return write().catch((error: unknown) => {
    if (error instanceof PerdureError && error.code === 'not_found') return write();
    throw error;
  });
}

/** Checks and admits a caller's Submission. A repeat gets its Receipt even if the config has changed since. */
export async function submit(store: Store, registry: Registry, body: unknown, options: SubmitOptions) {
  const request = identify(body, options);
  // In this order, so that a repeat is not refused for what the first request has spent meanwhile.
  const refusal = await refusalOfWork(store, request);
  const earlier = await earlierReceipt(store.db, request);
  if (earlier && request.namedFiles) {
    const row = await getSubmission(store.db, { tenant: request.tenant, runId: earlier.submissionId });
    await dropRepeatedUploads(store, request, (await readInput(store.db, row)).files);
  }
  if (earlier) return earlier;
  if (refusal) throw refusal;
  // Also here, because a guard that blocks the input opens the Thread to record that.
  if (options.expect === 'existing') await getThread(store.db, request);
  const admission = await admissionFrom(store, onlyListed(registry), request);
  return admit(store, admission, { limits: registry.limits, expect: options.expect, id: options.admitAs });
}
