import type { Feature } from '../../activities/feature.js';
import { withDeadline } from '../../activities/temporal-deadline.js';
import { settlementIn } from '../../shared/runs/thread-state.js';
import type { ThreadEvent } from '../../shared/trace/events.js';
import { inThread } from '../../store/log/thread-log.js';
import { enqueue } from '../../store/outbox/outbox.js';
import type { LockedThread } from '../../store/threads/locked-thread.js';
import { SETTLED_SIGNAL, type AgentCallActivities } from '../../workflows/features/agent-calls.js';
import type { ToolWorkflowActivities } from '../../workflows/features/tool-workflow.js';
import {
  abortAgent,
  mayHaveCallers,
  readAgentResult,
  submitToAgent,
  type CallingWorkflow,
} from './callers.js';
import { checkLinks, isNotFound, ROUND_MS } from './check-links.js';
import { closeLink, selectLinks } from './tables.js';
import { linkToRun, resumeRun } from './waiting-steps.js';

/** A Settlement commits with the signals to the Run's callers, and the cancelling of the workflows that it waited for. */
async function tellLinked(thread: LockedThread, event: ThreadEvent): Promise<void> {
  const settlement = settlementIn(event);
  const { runId } = event;
  if (!settlement || runId === null) return;
  const wasCutShort = settlement.outcome !== 'completed' && settlement.usage.toolCalls > 0;
  if (!wasCutShort && !mayHaveCallers(runId)) return;
  const { tenant } = thread.ref;
  for (const link of await selectLinks(thread.db, { tenant, runId }).where('status', '=', 'open').execute()) {
    const { workflowId, submissionId } = link;
    if (link.kind === 'tool') await enqueue(thread, 'cancel_run', { tenant, runId: workflowId });
    else await enqueue(thread, 'signal_caller', { tenant, workflowId, submissionId });
    await closeLink(thread, link);
  }
}

async function callingWorkflow(): Promise<CallingWorkflow> {
  // Loaded here, so that the ephemeral runtime goes without Temporal's SDK.
  const { activityInfo } = await import('@temporalio/activity');
  const { workflowExecution, workflowType } = activityInfo();
  if (!workflowExecution || !workflowType) throw new Error('Only a workflow can schedule this activity');
  return { workflowId: workflowExecution.workflowId, workflowType };
}

/** Users' own workflows: those that run an agent, and those that a tool runs. */
export const workflows: Feature = {
  async onAppend(thread, events) {
    for (const event of events) await tellLinked(thread, event);
  },

  async onErase(tx, ref) {
    const links = await tx.db.deleteFrom('workflowLinks').where(inThread(ref)).returningAll().execute();
    for (const { kind, workflowId } of links)
      if (kind === 'tool') await enqueue(tx, 'delete_history', { tenant: ref.tenant, runId: workflowId });
  },

  jobs: ({ temporal }) => ({
    async signal_caller({ workflowId, submissionId }) {
      if (!temporal) throw new Error('Only a process on Temporal can signal a workflow');
      const { client } = temporal;
      await withDeadline(client, () =>
        client.workflow.getHandle(workflowId).signal(SETTLED_SIGNAL, submissionId),
      ).catch((error: unknown) => {
        if (!isNotFound(error)) throw error;
      });
    },
  }),

  activities(runtime, inScope): AgentCallActivities & ToolWorkflowActivities {
    const { store, temporal } = runtime;
    const forWorkflow = <Result>(work: (workflow: CallingWorkflow) => Promise<Result>) =>
      inScope(async () => work(await callingWorkflow()));
    return {
      submitToAgent: (call, place) =>
        forWorkflow((workflow) => submitToAgent(runtime, temporal!.client, workflow, { call, place })),
      readAgentResult: (ref) => forWorkflow((workflow) => readAgentResult(runtime, workflow, ref)),
      abortAgent: (ref) => forWorkflow((workflow) => abortAgent(runtime, workflow, ref)),
      linkToRun: (waiting) => forWorkflow(({ workflowId }) => linkToRun(store, workflowId, waiting)),
      resumeRun: (waiting) => forWorkflow(({ workflowId }) => resumeRun(store, workflowId, waiting)),
    };
  },

  chores: ({ store, temporal }) =>
    temporal
      ? [
          {
            name: 'Checking linked workflows',
            everyMs: ROUND_MS,
            run: () => checkLinks(store, temporal.client),
          },
        ]
      : [],
};
