import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { advanceRemembering } from '../../activities/memory/advance-remembering.js';
import { processSome } from '../../activities/processors/run-processor.js';
import { RetryLater } from '../../activities/runtime.js';
import {
  NEXT_STEP,
  REMEMBER_WORKFLOW,
  type RememberingActivities,
  type RememberingRef,
} from '../../shared/memory/protocol.js';
import { settlementIn } from '../../shared/runs/thread-state.js';
import { indexSome } from '../../store/memory/semantic-index.js';
import { eraseContributions } from '../../store/memory/suppression.js';
import { enqueue } from '../../store/outbox/outbox.js';
import { eraseProgress, want } from '../../store/processors/progress.js';
import type { Chore } from '../repeat.js';
import { withDeadline } from '../temporal/dispatch.js';
import type { Feature, Host } from './feature.js';

type Start = RememberingRef & { workflowId: string };

const INTENTS_PER_ROUND = 50;

/** A workflow that was terminated or lost is started again: only the store says when an intent has ended. */
async function startWorkflow(
  { client, taskQueue }: NonNullable<Host['temporal']>,
  { tenant, id, workflowId }: Start,
) {
  await withDeadline(client, () =>
    client.workflow.start(REMEMBER_WORKFLOW, {
      ...{ workflowId, taskQueue, args: [{ tenant, id }] },
      workflowIdReusePolicy: 'ALLOW_DUPLICATE_FAILED_ONLY',
    }),
  ).catch((error: unknown) => {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  });
}

/** The ephemeral runtime takes the same steps, and waits out a failure in the outbox. */
async function rememberDirectly(host: Host, { tenant, id, workflowId }: Start) {
  try {
    while (NEXT_STEP[await advanceRemembering(host, { tenant, id }, new AbortController().signal)]);
  } catch (error) {
    if (!(error instanceof RetryLater)) throw error;
    const dueAt = new Date(Date.now() + error.delayMs).toISOString();
    await host.store.write('remembering_failure', (tx) =>
      enqueue(tx, 'start_remembering', { tenant, id, workflowId }, dueAt),
    );
  }
}

function watchIntents({ store, temporal }: Host): Chore[] {
  if (!temporal) return [];
  let after = '';
  async function run() {
    const open = await store.db
      .selectFrom('memoryIntents')
      .select(['tenant', 'id', 'workflowId'])
      .where('admitted', 'is not', null)
      .where('id', '>', after)
      .orderBy('id')
      .limit(INTENTS_PER_ROUND)
      .execute();
    after = open[INTENTS_PER_ROUND - 1]?.id ?? '';
    for (const intent of open) await startWorkflow(temporal!, intent);
  }
  return [{ name: 'Checking Remembering workflows', everyMs: 5000, run }];
}

export const memory: Feature = {
  open(host) {
    const { store, registry, temporal } = host;
    store.eraseHooks.push(eraseContributions, eraseProgress);
    for (const processor of registry.processors.values())
      if (processor.when === 'settled')
        store.appendHooks.push(async (thread, events) => {
          const reads = processor.agents?.includes(thread.row.agentId) ?? true;
          if (reads && events.some(settlementIn))
            await want(thread, processor, thread.ref, thread.row.lastOffset);
        });
    return {
      start_remembering: (start) =>
        temporal ? startWorkflow(temporal, start) : rememberDirectly(host, start),
    };
  },

  activities: (runtime, inScope): RememberingActivities => ({
    advanceRemembering: (ref) => inScope(({ signal }) => advanceRemembering(runtime, ref, signal)),
  }),

  chores: (host) => [
    ...(host.registry.memories.size > 0 ? watchIntents(host) : []),
    ...[...host.registry.memories.values()]
      .filter(({ semantic }) => semantic)
      .map((each) => ({
        name: `Indexing the memory "${each.name}"`,
        everyMs: 250,
        run: () => indexSome(host.store, each),
      })),
    ...[...host.registry.processors.values()].map((each) => ({
      name: `Running the processor "${each.name}"`,
      everyMs: 250,
      run: () => processSome(host, each),
    })),
  ],
};
