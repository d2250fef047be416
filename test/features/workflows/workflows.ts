import {
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { runAgent } from 'perdure/workflow';

export * from '../../../examples/returns/workflows.js';

const { note } = proxyActivities<any>({ startToCloseTimeout: '1m' });

export const ask = runAgent;

export async function askThenFail(...args: [any, any, any]) {
  const results = [await runAgent(...args), await runAgent(...args)];
  if (workflowInfo().attempt < 3) throw ApplicationFailure.retryable('Not yet');
  return results.map(({ submissionId }) => submissionId);
}

export async function askThenContinue(agent, input, options, earlier?) {
  const { submissionId } = await runAgent(agent, input, options);
  return earlier ? [earlier, submissionId] : continueAsNew(agent, input, options, submissionId);
}

/** Notes that it began, and then ends as it is told: at once, or by a signal. */
export async function ship(tag, how) {
  let told = how;
  setHandler(defineSignal<[string]>('end'), (value) => {
    told = value;
  });
  await note(`began ${tag}`);
  await condition(() => told !== 'wait').catch(async (error) => {
    await CancellationScope.nonCancellable(() => note(`cancelled ${tag}`));
    throw error;
  });
  if (told === 'refuse') throw ApplicationFailure.nonRetryable('Out of stock', 'ToolError');
  if (told === 'fail') throw ApplicationFailure.nonRetryable('The courier hung up');
  return `shipped ${tag}`;
}

/** For a workflow whose id says so, an hour passes in a second. */
export const interceptors = () => ({
  outbound: [
    {
      startTimer: (input, next) =>
        next(
          workflowInfo().workflowId.startsWith('hurried')
            ? { ...input, durationMs: input.durationMs / 3600 }
            : input,
        ),
    },
  ],
});
