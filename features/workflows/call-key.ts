import type { Client } from '@temporalio/client';
import { withDeadline } from '../../activities/temporal-deadline.js';
import { PerdureError } from '../../shared/errors.js';
import { digestOf } from '../../shared/hash.js';
import type { AgentCall, CallPlace } from '../../workflows/features/agent-calls.js';

const GRPC_NOT_FOUND = 5;

async function startOf(client: Client, workflowId: string, runId: string | undefined) {
  const { namespace } = client.options;
  const request = { namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await withDeadline(client, () =>
    client.workflowService.getWorkflowExecutionHistory(request),
  ).catch((error: unknown) => {
    if ((error as { code?: number }).code !== GRPC_NOT_FOUND) throw error;
    throw new PerdureError(
      'not_found',
      "Temporal no longer has this workflow's first attempt, which may have run the agent. Give runAgent an idempotencyKey",
    );
  });
  const started = history?.events?.[0]?.workflowExecutionStartedEventAttributes;
  return { attempt: started?.attempt ?? 1, previousRunId: started?.continuedExecutionRunId || undefined };
}

/**
 * The idempotency key of a call. A replay, a reset and a retry of its workflow give the same key. A continue-as-new,
 * a cron's next run and a later workflow with the same id give another.
 */
export async function keyOf(client: Client, workflowId: string, call: AgentCall, place: CallPlace) {
  if (call.idempotencyKey !== undefined) return `workflow:${digestOf(call.idempotencyKey)}`;
  let start: Pick<CallPlace, 'attempt' | 'previousRunId'> = place;
  while (start.attempt > 1) start = await startOf(client, workflowId, start.previousRunId);
  // As text, because that is how the workflow told equal calls apart.
  const parts = [place.firstRunId, start.previousRunId ?? null, JSON.stringify(call), place.repeat];
  return `workflow:${digestOf(parts)}`;
}
