import { WorkflowNotFoundError } from '@temporalio/client';
import type { SubmissionRow } from '../../store/database/tables.js';
import { startRun } from '../../store/submissions/lane.js';
import { failed, settle } from '../../store/submissions/settle.js';
import { withThread } from '../../store/threads/locked-thread.js';
import type { Deployment } from '../deployment.js';
import type { Chore } from '../repeat.js';
import { withDeadline } from './dispatch.js';

const RUNS_PER_ROUND = 50;
/** A younger Run's start may still be on its way. */
const SETTLING_IN_MS = 2000;

async function reconcile({ store, temporal: { client }, logger }: Deployment, submission: SubmissionRow) {
  // By workflow id alone: after a reset or a continue-as-new, it is the latest execution that counts.
  const status = await withDeadline(client, () => client.workflow.getHandle(submission.id).describe()).then(
    (description) => description.status.name,
    (error: unknown) => {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    },
  );
  if (status === 'RUNNING' || status === 'CONTINUED_AS_NEW' || status === 'PAUSED') return;
  // Temporal has lost it, or never had it. The log holds all that a new workflow needs to go on.
  if (!status) return store.write('restart', (tx) => startRun(tx, submission));
  const code = status === 'TERMINATED' ? 'terminated' : 'workflow_closed';
  const ending = failed(code, `The Run's workflow was ${status.toLowerCase().replace('_', ' ')} in Temporal`);
  if (await withThread(store, 'settle', submission, (thread) => settle(thread, submission.id, ending)))
    logger.warn(
      { tenant: submission.tenant, runId: submission.id, status },
      'Settled a Run whose workflow had closed',
    );
}

/** Goes round the unsettled Runs, a page at a time, so that none is left without a workflow. */
function watchWorkflows(deployment: Deployment): Chore['run'] {
  let after = '';
  return async () => {
    const page = await deployment.store.db
      .selectFrom('submissions')
      .selectAll()
      .where('settledAt', 'is', null)
      .where('epoch', 'is not', null)
      .where('acceptedAt', '<', new Date(Date.now() - SETTLING_IN_MS).toISOString())
      .where('id', '>', after)
      .orderBy('id')
      .limit(RUNS_PER_ROUND)
      .execute();
    after = page[RUNS_PER_ROUND - 1]?.id ?? '';
    for (const submission of page) await reconcile(deployment, submission);
  };
}

/** What every worker does besides running Runs. Any number may do it at once. */
export const reconcilerChores = (deployment: Deployment): Chore[] => [
  { name: 'Sweeping the outbox', everyMs: 500, run: () => deployment.courier.sweep() },
  { name: 'Checking workflows', everyMs: 2000, run: watchWorkflows(deployment) },
];
