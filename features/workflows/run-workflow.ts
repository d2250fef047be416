import type { Client } from '@temporalio/client';
import { z } from 'zod';
import { WAITER, type Waiting } from '../../activities/durable/durable-context.js';
import { withDeadline } from '../../activities/temporal-deadline.js';
import { PositiveMilliseconds, type Duration } from '../../shared/duration.js';
import { digestOf } from '../../shared/hash.js';
import { Key } from '../../shared/identity.js';
import { codeSpan } from '../../shared/markdown.js';
import { checked } from '../../shared/schemas/checks.js';
import { ToolError, type DurableToolContext } from '../../shared/tools/tool.js';
import { isTooLarge } from '../../workflows/features/agent-calls.js';
import type { toolWorkflow, WorkflowOutcome } from '../../workflows/features/tool-workflow.js';

export interface RunWorkflowOptions<Args> {
  /** The task queue of the workers that have the workflow. */
  taskQueue: string;
  args?: Args;
  /** Default: the workflow's type, and an id that belongs to this call. */
  workflowId?: string;
  /** After this Temporal ends the workflow. Default: never. */
  timeout?: Duration;
  /** Tells apart the workflows of one type in one call. Default: the type. */
  name?: string;
}

const Options = z.strictObject({
  taskQueue: Key,
  args: z.array(z.unknown()).default([]),
  workflowId: Key.optional(),
  timeout: PositiveMilliseconds.optional(),
  name: Key.max(150).optional(),
});

/** Both Steps are safe to repeat, so they outlast a restart of Temporal. */
const PATIENT = { retry: { maximumAttempts: 30, maximumInterval: '10s' } };

// By name, so that `perdure` does not load Temporal's client.
const isNamed = (error: unknown, ...names: string[]) => names.includes((error as Error).name);

async function outcomeOf(client: Client, workflowId: string): Promise<WorkflowOutcome> {
  try {
    return await withDeadline(client, () =>
      client.workflow.getHandle<typeof toolWorkflow>(workflowId).result(),
    );
  } catch (error) {
    if (!isNamed(error, 'WorkflowFailedError', 'WorkflowNotFoundError')) throw error;
    return { failure: `Its parent, ${workflowId}, was terminated or is no longer in Temporal` };
  }
}

/** Starts the workflow, waits for it and reads its outcome, as three Steps. */
async function runOnce(
  ctx: DurableToolContext & Waiting,
  label: string,
  workflowType: string,
  options: z.output<typeof Options>,
) {
  const { temporal } = ctx.host().backend;
  if (!temporal)
    throw new ToolError(
      `The workflow ${workflowType} was not started: runWorkflow needs Temporal, which the ephemeral runtime does not use. ` +
        'Run the agent with `perdure dev`, or give it a stand-in for this tool',
    );
  const { client } = temporal;
  const { tenant, submissionId: runId, callId } = ctx;
  const parentId = `${callId}.${digestOf(label).slice(0, 8)}`;
  const waiting = { tenant, runId, callId, step: `wait for ${label}` };
  const { taskQueue, args, timeout: timeoutMs, workflowId = `${workflowType}-${parentId}` } = options;
  const runUrl = `/namespaces/${encodeURIComponent(client.options.namespace)}/workflows/${runId}`;

  async function start(): Promise<string> {
    await withDeadline(client, () =>
      client.workflow.start<typeof toolWorkflow>('toolWorkflow', {
        workflowId: parentId,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        taskQueue: temporal!.taskQueue,
        args: [waiting, { workflowType, workflowId, taskQueue, args, timeoutMs }],
        staticSummary: `${ctx.agentId} runs ${codeSpan(workflowType)}`,
        staticDetails: `Started by a tool of [Run ${runId}](${runUrl}), which waits for it`,
      }),
    ).catch((error: unknown) => {
      if (!isNamed(error, 'WorkflowExecutionAlreadyStartedError')) throw error;
    });
    return workflowId;
  }
  async function read() {
    const outcome = await outcomeOf(client, parentId);
    if ('refusal' in outcome) throw new ToolError(outcome.refusal);
    return { ...outcome, generation: ctx[WAITER].generation };
  }

  await ctx.step(`start ${label}`, start, PATIENT);
  await ctx[WAITER].wait(waiting.step);
  return ctx.step(`result of ${label}`, read, PATIENT);
}

/**
 * Runs one of your Temporal workflows from a Durable Tool, exactly once, and gives its result. The wait holds no
 * worker. Aborting the Run cancels the workflow. For types, write `runWorkflow<typeof yourWorkflow>`.
 */
export async function runWorkflow<
  Workflow extends (...args: never[]) => Promise<unknown> = (...args: unknown[]) => Promise<unknown>,
>(
  ctx: DurableToolContext,
  workflowType: string,
  given: RunWorkflowOptions<Parameters<Workflow>>,
): Promise<Awaited<ReturnType<Workflow>>> {
  if (!(WAITER in ctx))
    throw new ToolError('Only a tool with execution: "durable" can run a workflow, as it has to wait');
  const durable = ctx as DurableToolContext & Waiting;
  checked('runWorkflow: the type', Key.max(150), workflowType);
  const options = checked('runWorkflow', Options, given);
  if (isTooLarge(options.args))
    throw new ToolError("The workflow's arguments are larger than the limit of 1 MiB");
  const { name = workflowType } = options;
  for (let round = 1; ; round++) {
    const outcome = await runOnce(durable, round === 1 ? name : `${name} #${round}`, workflowType, options);
    if (!('failure' in outcome)) return outcome.result as Awaited<ReturnType<Workflow>>;
    // A failure from an earlier generation has since been resolved with `retry`.
    if (outcome.generation === durable[WAITER].generation)
      throw new Error(`The workflow ${workflowType} failed: ${outcome.failure}`);
  }
}
