// A user's own workflows. Stored histories replay them, so add new ones and change none.
import { ApplicationFailure, condition, defineSignal, setHandler } from '@temporalio/workflow';
import { runAgent } from 'perdure/workflow';

/** Asks twice under one key, so that the second call finds its Run settled. */
export async function askTwice(agent, input, options) {
  await runAgent(agent, input, options);
  return runAgent(agent, input, options);
}

export async function deliver(how) {
  let isWaiting = how === 'wait';
  setHandler(defineSignal('arrived'), () => {
    isWaiting = false;
  });
  await condition(() => !isWaiting);
  if (how === 'refuse') throw ApplicationFailure.nonRetryable('Out of stock', 'ToolError');
  return 'Delivered.';
}
