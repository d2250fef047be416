import type { CallsOutsideRun } from '../../activities/models/outside-run.js';
import { messageOf, PerdureError } from '../../shared/errors.js';
import { ModelError } from '../../shared/models/model-call.js';
import { pauseAfter, reasonOf, withFailure, type ModelTries } from '../../shared/policy/model-retry.js';
import { pause } from '../ephemeral/direct-run.js';
import type { ReplayContext } from './playing/player.js';
import type { ReplayCheck, ReplayDifference, ReplayedConversation } from './report/types.js';

class AtCostCap extends Error {
  override readonly name = 'AtCostCap';
}

/** A judge's calls are counted and tried again as the agent's own are. */
function judgesCalls(agentId: string, { registry, spending, signal }: ReplayContext): CallsOutsideRun {
  const { modelRetry } = registry.agents.get(agentId)!.policy;
  return {
    signal,
    async aroundModelCall(model, call) {
      let tries: ModelTries | undefined;
      for (;;) {
        if (spending.reachedCap()) throw new AtCostCap();
        try {
          return await spending.charged(model, call);
        } catch (error) {
          if (!(error instanceof ModelError)) throw error;
          const pauseMs = pauseAfter(error, tries, modelRetry);
          if (pauseMs === null) throw error;
          tries = withFailure(tries, { reason: reasonOf(error), retryAt: null });
          await pause(pauseMs, signal);
          signal.throwIfAborted();
        }
      }
    },
  };
}

async function problemFound(check: ReplayCheck, ...args: Parameters<ReplayCheck>) {
  try {
    const verdict = await check(...args);
    if (verdict === false) return 'It returned false';
    return typeof verdict === 'string' && verdict !== '' ? verdict : undefined;
  } catch (error) {
    if (error instanceof AtCostCap || error instanceof ModelError) return error;
    return messageOf(error);
  }
}

/** The first of the user's checks that fails. A judge that gives no answer says nothing of the agent, so that throws. */
export async function failedCheck(
  conversation: ReplayedConversation,
  context: ReplayContext,
): Promise<ReplayDifference | 'stopped' | undefined> {
  for (const [name, check] of Object.entries(context.settings.checks)) {
    const problem = await problemFound(check, conversation, judgesCalls(conversation.agent, context));
    if (problem instanceof AtCostCap || context.signal.aborted) return 'stopped';
    const subject = `The check ${JSON.stringify(name)}`;
    if (problem instanceof ModelError) {
      const isOutage = ['transient', 'auth', 'quota'].includes(problem.kind);
      const message = `${subject} got no answer from its model: ${problem.message}`;
      throw new PerdureError(isOutage ? 'unavailable' : 'invalid_input', message);
    }
    if (problem) return { kind: 'check', message: `${subject} failed: ${problem}` };
  }
}
