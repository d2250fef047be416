import type { Chore, Feature, Host } from '../../activities/feature.js';
import { withDeadline } from '../../activities/temporal-deadline.js';
import type { OutboxMessages } from '../../store/outbox/outbox.js';
import type { RememberingActivities } from '../../workflows/features/remember.js';
import { advanceRemembering } from './advance-remembering.js';
import { retryRemembering } from './lost-stages.js';
import { isUnderWay, type RememberingStatus } from './schemas.js';
import { indexSome } from './semantic-index.js';
import { eraseContributions } from './suppression.js';
import { recalledBy, withdrawRecalled } from './withdraw-recalled.js';

type Temporal = NonNullable<Host['temporal']>;

const INTENTS_PER_ROUND = 50;

/** In the ephemeral runtime this job runs the workflow's stages, and each of those has its own time-out. */
const DEADLINE_MS = 86_400_000;

/** One that was terminated or lost is started again: only the store says when an intent has ended. */
async function startWorkflow(
  { registry }: Host,
  { client, taskQueue }: Temporal,
  { tenant, id, workflowId }: OutboxMessages['start_remembering'],
): Promise<void> {
  await withDeadline(client, () =>
    client.workflow.start('remember', {
      workflowId,
      taskQueue,
      args: [{ tenant, id }, registry.temporal.workerTimeout],
      workflowIdReusePolicy: 'ALLOW_DUPLICATE_FAILED_ONLY',
    }),
  ).catch((error: Error) => {
    // By name, so that the ephemeral runtime does not load Temporal's client.
    if (error.name !== 'WorkflowExecutionAlreadyStartedError') throw error;
  });
}

/** Goes round the open intents, in case the workflow of one is gone. */
function watchIntents(host: Host, temporal: Temporal): Chore {
  let after = '';
  async function run() {
    const open = await host.store.db
      .selectFrom('memoryIntents')
      .select(['tenant', 'id', 'workflowId'])
      .where('admitted', 'is not', null)
      .where('id', '>', after)
      .orderBy('id')
      .limit(INTENTS_PER_ROUND)
      .execute();
    after = open[INTENTS_PER_ROUND - 1]?.id ?? '';
    for (const intent of open) await startWorkflow(host, temporal, intent);
  }
  return { name: 'Checking Remembering workflows', everyMs: 5000, run };
}

export const memory: Feature = {
  beforeTurn: withdrawRecalled,
  recalledBy,
  onErase: eraseContributions,

  jobs(host) {
    const { temporal } = host;
    if (temporal) return { start_remembering: (intent) => startWorkflow(host, temporal, intent) };
    return {
      start_remembering: {
        deadlineMs: DEADLINE_MS,
        async run(intent, signal) {
          let status: RememberingStatus = 'queued';
          while (isUnderWay(status)) status = await advanceRemembering(host, intent, signal);
        },
      },
    };
  },

  activities: (runtime, inScope): RememberingActivities => ({
    advanceRemembering: (ref) =>
      inScope(({ attempt, signal }) =>
        attempt === 1 ? advanceRemembering(runtime, ref, signal) : retryRemembering(runtime, ref, signal),
      ),
  }),

  async openWorkflows({ store }) {
    const open = await store.db
      .selectFrom('memoryIntents')
      .select('workflowId')
      .where('admitted', 'is not', null)
      .execute();
    return open.map(({ workflowId }) => workflowId);
  },

  chores(host) {
    const memories = [...host.registry.memories.values()];
    const indexing = memories
      .filter(({ semantic }) => semantic)
      .map((each) => ({
        name: `Indexing the memory "${each.name}"`,
        everyMs: 250,
        run: () => indexSome(host.store, each),
      }));
    return host.temporal && memories.length > 0 ? [watchIntents(host, host.temporal), ...indexing] : indexing;
  },
};
