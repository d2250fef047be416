import type { LanguageModel } from 'ai';
import { modelIdOf } from '../../shared/agents/resolve-agent.js';
import { modelsFor } from '../../shared/config/registry.js';
import { MAX_TIMER_MS } from '../../shared/duration.js';
import { ModelError, type ModelReply, type ModelRequest } from '../../shared/models/model-call.js';
import { describeLimit } from '../../shared/policy/budget.js';
import { backoffMs } from '../../shared/policy/retry-policy.js';
import type { RunState } from '../../shared/runs/run-state.js';
import { clip } from '../../shared/text.js';
import { ROOT } from '../../shared/trace/events.js';
import { liveOutput } from '../live/live-output.js';
import { callModel } from '../models/call-model.js';
import { RetryLater } from '../runtime.js';
import { inModelSpan } from '../telemetry/spans.js';
import type { Attempt } from './attempt.js';
import { RunFailure } from './run-failure.js';

export interface MeteredCall {
  reply: ModelReply;
  model: LanguageModel;
  durationMs: number;
}

/** Failures are counted in the log and not by Temporal, so a lost worker uses up none of a model's tries. */
function recordModelFailure(attempt: Attempt, run: RunState, model: LanguageModel, error: ModelError) {
  const { runId } = attempt.ref;
  const event = {
    ...{ type: 'failure' as const, runId, stream: `${ROOT}/model@${run.seq}`, origin: 'model' },
    ...{ code: error.kind, error: clip(`${modelIdOf(model)}: ${error.message}`, 1000), transient: true },
  };
  const id = `${runId}/${run.position}/failure/${run.modelFailures.length}`;
  return attempt.commit('model_failure', (thread) => thread.append({ id, events: [event] }));
}

/** Which model the Run's next call goes to: each gets its share of tries, in order. */
function chooseModel({ runtime, agent, submission }: Attempt, run: RunState, isSummary: boolean) {
  const summarizer = isSummary ? agent.compactor.model : undefined;
  const models = summarizer ? [summarizer] : modelsFor(runtime.registry, agent, submission.model);
  const { maximumAttempts } = agent.policy.modelRetry;
  const failures = run.modelFailures.filter((code) => code === 'transient').length;
  const model = models[Math.min(Math.floor(failures / maximumAttempts), models.length - 1)];
  if (!model)
    throw new RunFailure('model_not_registered', `No worker has the model "${submission.model}"`, {
      mayPass: true,
    });
  return {
    model,
    tries: (failures % maximumAttempts) + 1,
    isLast: failures + 1 >= models.length * maximumAttempts,
  };
}

/**
 * One try of a model call, within the Run's remaining time. A failure worth retrying asks the host for another
 * attempt; any other fails the Run. Null means that the log has changed, and the Run should be read again.
 */
export async function meteredCall(
  attempt: Attempt,
  run: RunState,
  request: ModelRequest,
  { isSummary = false } = {},
): Promise<MeteredCall | null> {
  const { policy } = attempt.agent;
  const { model, tries, isLast } = chooseModel(attempt, run, isSummary);
  const overtime = new AbortController();
  const timer = setTimeout(
    () =>
      overtime.abort(
        new RunFailure(
          'budget_exhausted',
          `The Run reached its limit of ${describeLimit('duration', policy)}`,
        ),
      ),
    Math.min(Math.max(policy.maxDuration - run.activeMs, 1), MAX_TIMER_MS),
  );
  const signal = AbortSignal.any([attempt.scope.signal, overtime.signal]);
  const started = performance.now();
  const live = isSummary ? undefined : liveOutput(attempt, run);
  try {
    const reply = await inModelSpan(attempt, model, () =>
      callModel({
        model,
        request,
        signal,
        stallMs: policy.modelStallTimeout,
        onDelta: live?.push,
      }),
    );
    await live?.end('replied');
    return { reply, model, durationMs: Math.round(performance.now() - started) };
  } catch (error) {
    await live?.end('failed');
    if (!(error instanceof ModelError)) throw error;
    if (error.kind === 'context_overflow' && !run.modelFailures.includes(error.kind)) {
      await recordModelFailure(attempt, run, model, error); // It earns one compaction and one more try.
      return null;
    }
    if (error.kind !== 'transient') throw new RunFailure(`model_${error.kind}`, error.message);
    if (isLast) throw new RunFailure('model_unavailable', error.message);
    await recordModelFailure(attempt, run, model, error);
    if (tries === policy.modelRetry.maximumAttempts) return null; // The fallback need not wait.
    throw new RetryLater('The model call failed', error.retryAfterMs ?? backoffMs(policy.modelRetry, tries));
  } finally {
    clearTimeout(timer);
  }
}
