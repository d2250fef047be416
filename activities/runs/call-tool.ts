import { messageOf } from '../../shared/errors.js';
import { frontierOf } from '../../shared/runs/batch-state.js';
import {
  clientRequestOf,
  deadlineOf,
  isDelegated,
  isUncertain,
  isUnderWayElsewhere,
  KEYED,
  openRequests,
  type CallState,
} from '../../shared/runs/call-state.js';
import type { CallVerdict } from '../../shared/runs/protocol.js';
import { withStepEffects } from '../../shared/runs/step-effects.js';
import { UPDATE_TOOL } from '../../shared/agents/delegation.js';
import { FencedError } from '../../store/threads/locked-thread.js';
import type { Attempt } from '../attempt/attempt.js';
import { RunFailure } from '../attempt/run-failure.js';
import { acceptUpdate } from '../subagents/agent-update.js';
import { joinChild, startChild } from '../subagents/attached-child.js';
import { enterDurable } from '../durable/durable-tool.js';
import { pendingEdits } from '../tools/apply-edits.js';
import { finishClientCall } from '../tools/client-tool.js';
import { finishCall } from '../tools/finish-call.js';
import { claimIntent, type Claim, recordResult } from '../tools/record-call.js';
import { contextOf, prepareCall, type PreparedCall } from '../tools/prepare-call.js';
import { progressReporter } from '../tools/progress.js';
import { runBounded } from '../tools/run-bounded.js';
import { tryLater } from '../tools/suspension.js';
import { tryRepeatable, handlerWork, retryOf } from '../tools/tries.js';
import { declareUnknown, resolveUncertainty } from '../tools/uncertainty.js';
import { handOff } from './hand-off.js';

const KEY_BUSY_MS = 1000;

/**
 * Runs a call's handler, or with `step` one of its Steps. An effect is repeated only where its execution class allows.
 */
export async function callTool(attempt: Attempt, callId: string, step?: string): Promise<CallVerdict> {
  const { run, submission } = attempt;
  const call = frontierOf(run?.calls ?? []).find(({ id }) => id === callId);
  const mayRun = submission.status === 'running' && submission.abortedBy === null;
  if (!call || !mayRun || openRequests(call).length > 0 || pendingEdits(call)) return {};
  attempt.place.nameTool(call.name);
  try {
    // A child that has started is joined whatever has become of its tool.
    if (isDelegated(call)) return await joinChild(attempt, call);
    const prepared = await prepareCall(attempt, call);
    if ('error' in prepared) return await giveUp(attempt, call, prepared);
    const committed = () => attempt.batches.flatMap(({ events }) => events);
    return await attempt.runtime.hooks.aroundToolCall({ submission, call, step, committed }, () =>
      execute(prepared, step),
    );
  } catch (error) {
    if (error instanceof FencedError) return {};
    if (!(error instanceof RunFailure)) throw error;
    error.retryIfEarly(attempt.scope.attempt);
    attempt.warn(error.message, error.diagnostics);
    return giveUp(attempt, call, { error: error.message, fatal: true });
  }
}

/** Ends a call whose code cannot be run any more, without hiding what an earlier try may have done. */
async function giveUp(
  attempt: Attempt,
  call: CallState,
  refusal: { error: string; fatal?: true },
): Promise<CallVerdict> {
  if (isUncertain(call)) await declareUnknown(attempt, call, { cause: refusal.error });
  else await recordResult(attempt, call, { ...refusal, error: withStepEffects(refusal.error, call) });
  return {};
}

async function claimCall(prepared: PreparedCall): Promise<Claim> {
  const { attempt, call, tool, input } = prepared;
  const needsIntent = tool.execution === 'durable' ? tool.businessKey : tool.execution !== 'readonly';
  if (!needsIntent || call.intent) return { status: 'found', call };
  // Built first: a failure here must not leave an intent behind.
  const ctx = await contextOf(prepared);
  let businessKey: string | undefined;
  try {
    businessKey = await tool.businessKey?.(input, ctx);
    if (tool.businessKey && (typeof businessKey !== 'string' || businessKey === ''))
      throw new Error('it is not text');
  } catch (error) {
    await recordResult(attempt, call, {
      error: `The call was not run: its business key failed: ${messageOf(error)}`,
    });
    return { status: 'stop' };
  }
  const kind = tool.execution === 'durable' ? KEYED : tool.name;
  return claimIntent(prepared, { step: null, kind, forMs: tool.timeout, businessKey });
}

async function execute(unclaimed: PreparedCall, step?: string): Promise<CallVerdict> {
  const { attempt, tool, input } = unclaimed;
  // An app may have run the call, so a handler that a deploy has added since must not run it again.
  if (tool.client || clientRequestOf(unclaimed.call)) return finishClientCall(unclaimed);
  if (tool.delegation?.kind === 'attached') return startChild(unclaimed, tool.delegation);
  if (tool.name === UPDATE_TOOL && attempt.agent.update) return acceptUpdate(unclaimed);
  if (tool.handsTo) return handOff(unclaimed, tool.handsTo);
  const claim = await claimCall(unclaimed);
  if (!('call' in claim))
    return claim.status === 'busy'
      ? { work: [{ ...handlerWork(attempt, unclaimed.call, tool), afterMs: KEY_BUSY_MS }] }
      : {};
  const prepared = { ...unclaimed, call: claim.call };
  if (tool.execution === 'durable') return enterDurable(prepared, step);

  const ctx = await contextOf(prepared);
  const { progress, written } = progressReporter(prepared);
  const handler = (signal: AbortSignal) => tool.run(input, { ...ctx, signal, progress });
  if (isUnderWayElsewhere(claim.call)) {
    // Asking how far it is has no effect, so a try that was lost or timed out is simply made again.
    const looked = await runBounded(tool.timeout, attempt.runEnded, handler);
    await written();
    return looked.kind === 'returned' || looked.kind === 'threw'
      ? finishCall(prepared, looked)
      : tryLater(prepared);
  }
  const deadline = deadlineOf(claim.call);
  // Only the Attempt that inserted the intent runs an ordinary handler, and only before the intent's deadline.
  if (tool.execution === 'ordinary' && (claim.status !== 'inserted' || Date.now() > deadline))
    return resolveUncertainty(prepared, {
      cause: 'Its worker was lost before it recorded a result',
      deadline,
    });
  const repeatable = {
    step: null,
    timeoutMs: tool.timeout,
    retry: retryOf(tool),
    hasEffects: tool.execution !== 'readonly',
    isFirst: claim.status === 'inserted',
  };
  const outcome = await (tool.execution === 'ordinary'
    ? runBounded(tool.timeout, attempt.runEnded, handler, true)
    : tryRepeatable(prepared, repeatable, handler));
  await written();
  return finishCall(prepared, outcome);
}
