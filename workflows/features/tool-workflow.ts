import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowFailure,
  executeChild,
  proxyActivities,
  rootCause,
  TemporalFailure,
} from '@temporalio/workflow';
import type { RunRef } from '../../shared/runs/protocol.js';
import { turnOptions } from '../runs/activity-options.js';

/** The Step of a Tool Call that waits for the workflow. */
export interface WaitingStep extends RunRef {
  callId: string;
  step: string;
}

export interface UsersWorkflow {
  workflowType: string;
  workflowId: string;
  taskQueue: string;
  args: unknown[];
  timeoutMs?: number;
}

/** A `refusal` is known to have had no effect. A `failure` may have had one. */
export type WorkflowOutcome = { result?: unknown } | { refusal: string } | { failure: string };

export interface ToolWorkflowActivities {
  /** False if the call has ended meanwhile. From here on, the end of its Run cancels this workflow. */
  linkToRun(waiting: WaitingStep): Promise<boolean>;
  resumeRun(waiting: WaitingStep): Promise<void>;
}

function outcomeOfError(error: unknown, { workflowId }: UsersWorkflow): WorkflowOutcome {
  if (error instanceof WorkflowExecutionAlreadyStartedError)
    return { failure: `A workflow with the id ${JSON.stringify(workflowId)} is running or has completed` };
  if (!(error instanceof TemporalFailure)) throw error;
  const cause = error instanceof ChildWorkflowFailure ? error.cause : undefined;
  // Only the workflow itself knows that nothing happened. An activity's ToolError may follow another's effect.
  if (cause instanceof ApplicationFailure && cause.type === 'ToolError') return { refusal: cause.message };
  return { failure: rootCause(error) ?? error.message };
}

function runChild(child: UsersWorkflow): Promise<WorkflowOutcome> {
  const { workflowType, workflowId, taskQueue, args, timeoutMs } = child;
  return executeChild(workflowType, {
    workflowId,
    taskQueue,
    args,
    workflowExecutionTimeout: timeoutMs,
    workflowIdReusePolicy: 'ALLOW_DUPLICATE_FAILED_ONLY',
    parentClosePolicy: 'REQUEST_CANCEL',
  }).then(
    (result: unknown) => ({ result }),
    (error: unknown) => outcomeOfError(error, child),
  );
}

/**
 * Runs a user's workflow for a Tool Call. Only a parent hears of a workflow's end without polling, and the Run's own
 * workflow cannot be that parent, as it may be reset or continued as new at any time.
 */
export async function toolWorkflow(waiting: WaitingStep, child: UsersWorkflow): Promise<WorkflowOutcome> {
  const activities = (summary: string) => proxyActivities<ToolWorkflowActivities>(turnOptions(summary));
  const isWanted = await CancellationScope.nonCancellable(() =>
    activities('Link to the Run').linkToRun(waiting),
  );
  const outcome =
    isWanted && !CancellationScope.current().consideredCancelled
      ? await runChild(child)
      : { refusal: 'The workflow was not started, as the call had ended' };
  await CancellationScope.nonCancellable(() => activities('Resume the Run').resumeRun(waiting));
  return outcome;
}
