// Runs in users' workflows, so it loads nothing but Temporal's SDK. Their histories replay it: a change to the commands
// that it issues goes behind `patched`.
import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  defineSignal,
  getCurrentDetails,
  isCancellation,
  proxyActivities,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { CoreConfig } from '../../shared/config/config.js';
import { codeSpan } from '../../shared/markdown.js';
import { backstopOf } from '../../shared/runs/worker-timeout.js';
import type { AgentId, InputOf, OutputOf } from '../../shared/submissions/agent-types.js';
import {
  isTooLarge,
  SETTLED_SIGNAL,
  type AgentCall,
  type AgentCallActivities,
  type AgentResult,
  type CallPlace,
  type Ending,
  type SubmissionRef,
} from './agent-calls.js';

export interface RunAgentOptions {
  /** The task queue of Perdure's workers: the config's `temporal.taskQueue`. */
  taskQueue: string;
  /** Default `default`. */
  tenant?: AgentCall['tenant'];
  /** Who the Run acts for. Default: `workflow`, or where the config has no `auth`, the local caller. */
  principal?: AgentCall['principal'];
  /** Default: a new Thread. */
  threadId?: string;
  /** One of the config's `models`. */
  model?: string;
  /** Calls with one key, from any workflow, share one Run. Default: made from the workflow and the arguments. */
  idempotencyKey?: string;
}

// Each workflow execution has its own copy of a module's state.
const settled = new Set<string>();
const callsSoFar = new Map<string, number>();

const FIRST_LOOK_MS = 3_600_000;
const RAREST_LOOK_MS = 30 * 24 * FIRST_LOOK_MS;

const settledSignal = defineSignal<[string]>(SETTLED_SIGNAL);

const activitiesOn = (taskQueue: string, agent: string) =>
  proxyActivities<AgentCallActivities>({
    taskQueue,
    summary: `Agent "${agent}"`,
    startToCloseTimeout: '5 minutes',
    heartbeatTimeout: backstopOf(),
    retry: { initialInterval: 200, maximumInterval: 5000 },
  });

/** Counted among equal calls only, so that parallel branches may reach theirs in another order after a reset. */
function placeOf(call: AgentCall): CallPlace {
  const text = JSON.stringify(call);
  const repeat = callsSoFar.get(text) ?? 0;
  callsSoFar.set(text, repeat + 1);
  const { attempt, firstExecutionRunId, continuedFromExecutionRunId } = workflowInfo();
  return { repeat, attempt, firstRunId: firstExecutionRunId, previousRunId: continuedFromExecutionRunId };
}

/** Adds a link to the Run to the workflow's details in the Web UI, and returns what removes it. */
function showWait(agent: string, { submissionId }: SubmissionRef): () => void {
  const url = `/namespaces/${encodeURIComponent(workflowInfo().namespace)}/workflows/${submissionId}`;
  const line = `\n\nWaiting for the agent ${codeSpan(agent)}: [Run ${submissionId}](${url})`;
  setCurrentDetails(getCurrentDetails() + line);
  return () => setCurrentDetails(getCurrentDetails().replace(line, ''));
}

/**
 * The signal ends the wait. But a reset can drop it, or revive a workflow that was closed when it was sent, and a
 * workflow cannot tell that it was reset. So it also looks for itself, ever more rarely: four times in the first week.
 */
async function untilSettled(submission: SubmissionRef, perdure: AgentCallActivities): Promise<Ending> {
  const { submissionId } = submission;
  const summary = "In case the agent's signal is lost";
  for (let pauseMs = FIRST_LOOK_MS; ; pauseMs = Math.min(pauseMs * 4, RAREST_LOOK_MS)) {
    await condition(() => settled.has(submissionId), pauseMs, { summary });
    const wasSignalled = settled.has(submissionId);
    const ending = await CancellationScope.nonCancellable(() => perdure.readAgentResult(submission));
    if (ending) return ending;
    // Someone else sent it.
    if (wasSignalled) settled.delete(submissionId);
  }
}

async function endingOf(submission: SubmissionRef, agent: string, taskQueue: string): Promise<Ending> {
  const perdure = activitiesOn(taskQueue, agent);
  try {
    return await untilSettled(submission, perdure);
  } catch (error) {
    if (!isCancellation(error)) throw error;
    // The Run's tools may still be acting, so the workflow's own clean-up waits for its end.
    return CancellationScope.nonCancellable(async () => {
      await perdure.abortAgent(submission);
      return (await perdure.readAgentResult(submission)) ?? untilSettled(submission, perdure);
    });
  }
}

const refusal = (code: string, message: string) =>
  ApplicationFailure.nonRetryable(message, 'AgentRefused', { code });

/**
 * Runs an agent as one step of a Temporal workflow, and holds no worker while it waits. Throws an `ApplicationFailure`
 * of the type `AgentRefused`, `AgentFailed` or `AgentAborted`. Cancelling aborts the Run. For types, see `proxyAgents`.
 */
export async function runAgent(
  agent: string,
  input: unknown,
  options: RunAgentOptions,
): Promise<AgentResult> {
  // Any other error would fail the workflow task, which Temporal retries without end.
  if (!options?.taskQueue)
    throw refusal('invalid_input', "runAgent needs `taskQueue`: the config's `temporal.taskQueue`");
  const { taskQueue, tenant, principal, threadId, model, idempotencyKey } = options;
  const call = { agent, input, tenant, principal, threadId, model, idempotencyKey };
  if (isTooLarge(call)) throw refusal('too_large', 'The input is larger than the limit of 1 MiB');
  const scope = CancellationScope.current();
  if (scope.consideredCancelled) throw new CancelledFailure('The agent was not started');

  setHandler(settledSignal, (submissionId) => void settled.add(submissionId));
  const place = placeOf(call);
  // Cancelled halfway, this could leave a Run that the workflow does not know of.
  const { submission, ending: known } = await CancellationScope.nonCancellable(() =>
    activitiesOn(taskQueue, agent).submitToAgent(call, place),
  );
  const ending =
    known ?? (await endingOf(submission!, agent, taskQueue).finally(showWait(agent, submission!)));
  if ('result' in ending) return ending.result;
  const { type, code, message } = ending.error;
  if (type === 'AgentAborted' && scope.consideredCancelled) throw new CancelledFailure(message);
  throw ApplicationFailure.nonRetryable(message, type, { code, ...submission });
}

/** `runAgent` with default options. With `proxyAgents<typeof config>`, each agent's input and output are typed. */
export function proxyAgents<C extends CoreConfig = CoreConfig>(defaults: RunAgentOptions) {
  return {
    runAgent: <Id extends AgentId<C>>(agent: Id, input: InputOf<C, Id>, options?: Partial<RunAgentOptions>) =>
      runAgent(agent, input, { ...defaults, ...options }) as Promise<AgentResult<OutputOf<C, Id>>>,
  };
}
