import { WorkflowNotFoundError } from '@temporalio/client';
import type { ExpressionBuilder } from 'kysely';
import { fromNow } from '../../shared/identity.js';
import { claimRound } from '../../store/rounds.js';
import type { SubmissionRow, Tables } from '../../store/database/tables.js';
import type { Store } from '../../store/store.js';
import { startRun } from '../../store/submissions/lane.js';
import { abort, failed, settle } from '../../store/settlement/settle.js';
import { withThread } from '../../store/threads/locked-thread.js';
import type { Deployment } from './deployment.js';
import type { Chore } from '../../activities/feature.js';
import { withDeadline } from '../../activities/temporal-deadline.js';

const RUNS_PER_ROUND = 50;
/** A younger Run's workflow may still be starting. */
const SETTLING_IN_MS = 2000;
const ROUND_MS = 2000;
/** A running Run whose Thread has not changed for this long is taken to be waiting, as in `ctx.sleep`. */
const QUIET_MS = 60_000;
/** The pause between two passes over the Runs that wait. */
const WAITING_PAUSE_MS = 300_000;
/** Temporal's list of workflows may lag this far behind, or its clock differ this much from ours. */
const LIST_LAG_MS = 30_000;

/** Gives a Run a new workflow, unless a start is waiting already: one that keeps failing must not multiply. */
async function restart(store: Store, submission: SubmissionRow): Promise<void> {
  const waiting = await store.db
    .selectFrom('outbox')
    .select('id')
    .where('tenant', '=', submission.tenant)
    .where('kind', '=', 'start_run')
    .where('message', 'like', `%"runId":"${submission.id}"%`)
    .limit(1)
    .executeTakeFirst();
  if (!waiting) await store.write('restart', (tx) => startRun(tx, submission));
}

function unlessNotFound(error: unknown): undefined {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}

async function reconcile({ store, temporal: { client }, logger }: Deployment, submission: SubmissionRow) {
  // By workflow id alone: after a reset or a continue-as-new, it is the latest execution that counts.
  const workflow = await withDeadline(client, () =>
    client.workflow.getHandle(submission.id).describe(),
  ).catch(unlessNotFound);
  const status = workflow?.status.name;
  const run = { tenant: submission.tenant, runId: submission.id };
  const isCancelled = workflow?.raw.workflowExtendedInfo?.cancelRequested === true;
  // A low-latency workflow hears of a cancel only when its task ends, which may be many Turns later.
  if (isCancelled && submission.abortedBy === null) await abort(store, run, 'temporal');
  // A reset, as after a lost worker, drops a cancel that was not yet heard, and a sleeping workflow reads no ledger.
  if (status === 'RUNNING' && !isCancelled && submission.abortedBy !== null)
    await withDeadline(client, () => client.workflow.getHandle(submission.id).cancel()).catch(unlessNotFound);
  if (status === 'RUNNING' || status === 'CONTINUED_AS_NEW' || status === 'PAUSED') return;
  // Temporal has lost it, or never had it. The log holds all that a new workflow needs to go on.
  if (!status) return restart(store, submission);
  const code = status === 'TERMINATED' ? 'terminated' : 'workflow_closed';
  const ending = failed(code, `The Run's workflow was ${status.toLowerCase().replace('_', ' ')} in Temporal`);
  if (await withThread(store, 'settle', submission, (thread) => settle(thread, submission.id, ending)))
    logger.warn({ ...run, status }, 'Settled a Run whose workflow had closed');
}

/** The Runs that should have a workflow. */
const selectStarted = ({ db }: Store) =>
  db.selectFrom('submissions').selectAll().where('settledAt', 'is', null).where('epoch', 'is not', null);

/** One Run that cannot be reconciled must not hide those after it. */
async function reconcileAll(deployment: Deployment, submissions: SubmissionRow[]): Promise<void> {
  const results = await Promise.allSettled(
    submissions.map((submission) => reconcile(deployment, submission)),
  );
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}

function isUnderWay(eb: ExpressionBuilder<Tables, 'submissions'>) {
  const changedLately = eb
    .selectFrom('threads')
    .select('threads.id')
    .whereRef('threads.tenant', '=', 'submissions.tenant')
    .whereRef('threads.id', '=', 'submissions.threadId')
    .where('threads.updatedAt', '>', fromNow(-QUIET_MS));
  return eb('status', '=', 'running').and(eb.or([eb('abortedBy', 'is not', null), eb.exists(changedLately)]));
}

/** Checks, a page at a time, that each of the running Runs, or each of the others, has a workflow. */
async function checkWorkflows(deployment: Deployment, which: 'running' | 'waiting'): Promise<void> {
  const { store } = deployment;
  const runs = selectStarted(store)
    .where((eb) => (which === 'running' ? isUnderWay(eb) : eb.not(isUnderWay(eb))))
    .where('acceptedAt', '<', fromNow(-SETTLING_IN_MS))
    .orderBy('id');
  if (!(await runs.limit(1).executeTakeFirst())) return;
  const round = await claimRound<string>(store, `${which} runs`, ROUND_MS);
  if (!round) return;
  const page = await runs
    .where('id', '>', round.place ?? '')
    .limit(RUNS_PER_ROUND)
    .execute();
  const last = page[RUNS_PER_ROUND - 1];
  await round.leaveOff(last?.id ?? '', !last && which === 'waiting' ? WAITING_PAUSE_MS : undefined);
  await reconcileAll(deployment, page);
}

/** Asks Temporal which workflows have lately been terminated: one call, however many Runs there are. */
async function checkTerminated(deployment: Deployment): Promise<void> {
  const { store, temporal } = deployment;
  if (!(await selectStarted(store).limit(1).executeTakeFirst())) return;
  const round = await claimRound<number>(store, 'terminated runs', ROUND_MS);
  if (!round) return;
  const nextSince = Date.now() - LIST_LAG_MS;
  // What is older is left to the passes over all Runs.
  const since = new Date(Math.max(round.place ?? 0, Date.now() - WAITING_PAUSE_MS)).toISOString();
  const query = `TaskQueue = ${JSON.stringify(temporal.taskQueue)} and ExecutionStatus = "Terminated" and CloseTime > "${since}"`;
  const ids = new Set<string>();
  await withDeadline(temporal.client, async () => {
    for await (const { workflowId } of temporal.client.workflow.list({ query })) ids.add(workflowId);
  });
  await round.leaveOff(nextSince);
  const all = [...ids];
  for (let start = 0; start < all.length; start += RUNS_PER_ROUND) {
    const some = all.slice(start, start + RUNS_PER_ROUND);
    await reconcileAll(deployment, await selectStarted(store).where('id', 'in', some).execute());
  }
}

/** What every worker does besides running Runs. Any number may do it at once. */
export const reconcilerChores = (deployment: Deployment): Chore[] => [
  { name: 'Sweeping the outbox', everyMs: 500, run: () => deployment.courier.sweep() },
  { name: 'Looking for terminated workflows', everyMs: ROUND_MS, run: () => checkTerminated(deployment) },
  // Two chores, so that thousands of Runs that wait for people do not delay checks of the running ones.
  {
    name: "Checking running Runs' workflows",
    everyMs: ROUND_MS,
    run: () => checkWorkflows(deployment, 'running'),
  },
  {
    name: "Checking waiting Runs' workflows",
    everyMs: ROUND_MS,
    run: () => checkWorkflows(deployment, 'waiting'),
  },
];
