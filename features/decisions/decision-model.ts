import type { LanguageModel } from 'ai';
import { z } from 'zod';
import { aModel, modelIdOf } from '../../shared/agents/resolve-agent.js';
import { PerdureError } from '../../shared/errors.js';
import { ModelError, ModelSettings, tokenUsage, type TokenUsage } from '../../shared/models/model-call.js';
import { checked, configError } from '../../shared/schemas/checks.js';
import { ToolError, type ToolContext } from '../../shared/tools/tool.js';
import { callModel } from '../../activities/models/call-model.js';
import type { CallsOutsideRun } from '../../activities/models/outside-run.js';
import { callModelFor, requirePrice } from '../../activities/tools/meter.js';
import { ask, shownInput, type Asker } from './ask.js';
import {
  aDefinition,
  type Answers,
  type DecisionDefinition,
  type Decisions,
  type Evidence,
} from './decision.js';
import { MAX_KEYS } from './evidence.js';

/** As a Run's default `modelStallTimeout`. */
const STALL_MS = 120_000;

/** A tool's `ctx`, a replay check's, or else a signal at most. */
export type DecisionContext = ToolContext | CallsOutsideRun;

const isInRun = (ctx: DecisionContext): ctx is ToolContext => 'callId' in ctx;

/** Model calls on behalf of `ctx`. A Run is charged for each reply, whether or not it can be read. */
function callsFor(model: LanguageModel, ctx: DecisionContext): Asker['call'] {
  if (!isInRun(ctx)) {
    // A Step's own context does not lead to its Run, which would go uncharged.
    if ('idempotencyKey' in ctx)
      throw new ToolError("In a Step, pass the tool's context too: { ...ctx, ...step }");
    const signals = ctx.signal ? [ctx.signal] : [];
    return (options) => {
      // A signal for each call, as Node warns of a leak when more than 10 listen to one.
      const call = () =>
        callModel({ ...options, model, stallMs: STALL_MS, signal: AbortSignal.any(signals) });
      return ctx.aroundModelCall ? ctx.aroundModelCall(model, call) : call();
    };
  }
  requirePrice(ctx, modelIdOf(model));
  return (options) =>
    callModelFor(ctx, { ...options, model }).catch((error: unknown) => {
      if (!(error instanceof ModelError) || error.kind === 'transient') throw error;
      // A refusal becomes a ToolError, which the model and the Thread's owner read. The provider's words go to the log.
      const { logger } = ctx.host().backend;
      logger.warn(
        { tenant: ctx.tenant, runId: ctx.submissionId, kind: error.kind, error: error.message },
        "A Decision's model call was refused",
      );
      throw new ModelError(error.kind, "The model's provider refused the call. The worker's log says why.");
    });
}

export interface DecisionModelOptions {
  /** Where probabilities come from. Neither source ever stands in for the other. */
  evidence: Evidence['source'];
  /** As an agent's `settings`. */
  settings?: ModelSettings;
}

export interface Evaluation<All extends Decisions = Decisions> {
  answers: Answers<All>;
  /** Of all its model calls, as far as the provider reported it. */
  usage: TokenUsage;
}

export interface DecisionModel {
  /** Answers every Decision, or throws. It does not retry. Given a tool's `ctx`, it charges that Run. */
  evaluate<Schema extends z.ZodType, All extends Decisions>(
    definition: DecisionDefinition<Schema, All>,
    input: z.input<Schema>,
    ctx?: DecisionContext,
  ): Promise<Evaluation<All>>;
}

const OptionsShape = z.strictObject({
  evidence: z.enum(['logprobs', 'stated']),
  settings: ModelSettings.default({}),
});

const isFinal = (error: unknown): error is Error =>
  error instanceof PerdureError || (error instanceof ModelError && error.kind !== 'transient');

/** Evaluates Decision Definitions with a language model. */
export function decisionModel(model: LanguageModel, options: DecisionModelOptions): DecisionModel {
  checked('decisionModel', aModel, model);
  const { evidence: source, settings } = checked('decisionModel', OptionsShape, options);

  async function evaluate(definition: DecisionDefinition, input: unknown, ctx: DecisionContext) {
    const decisions = Object.entries(checked('evaluate', aDefinition, definition).decisions);
    const [tooWide] = decisions.find(([, { options }]) => options.length > MAX_KEYS) ?? [];
    if (source === 'logprobs' && tooWide !== undefined)
      throw configError(`Decision "${tooWide}"`, `Log-probabilities cover at most ${MAX_KEYS} options`);
    const shown = await shownInput(definition.input, input);

    const usage = tokenUsage({});
    const callOnce = callsFor(model, ctx);
    const call: Asker['call'] = async (request) => {
      const reply = await callOnce(request);
      for (const [count, tokens] of Object.entries(reply.usage ?? {}) as [keyof TokenUsage, number][])
        usage[count] = (usage[count] ?? 0) + tokens;
      return reply;
    };
    const asked = decisions.map(async ([name, decision]) => {
      try {
        return [name, await ask({ model, source, settings, call }, decision, shown)] as const;
      } catch (error) {
        if (!(error instanceof ModelError)) throw error;
        throw new ModelError(error.kind, `Decision "${name}": ${error.message}`, error.retryAfterMs);
      }
    });
    // Every call is billed, so each ends and is charged before a failure is reported.
    const failures = (await Promise.allSettled(asked)).flatMap((each): unknown[] =>
      each.status === 'rejected' ? [each.reason] : [],
    );
    if (failures.length > 0) throw failures.find(isFinal) ?? failures[0];
    return { answers: Object.fromEntries(await Promise.all(asked)), usage };
  }

  return {
    evaluate: (definition, input, ctx = {}) =>
      evaluate(definition, input, ctx).catch((error: unknown) => {
        // A Step would otherwise try again what can only fail again.
        throw isInRun(ctx) && isFinal(error) ? new ToolError(error.message, { cause: error }) : error;
      }) as Promise<never>,
  };
}
