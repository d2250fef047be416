import { now } from '../../shared/identity.js';
import { OutcomeAnswer, requestIdOf } from '../../shared/requests/request.js';
import { finishedSteps, type CallState } from '../../shared/runs/call-state.js';
import type { CallVerdict } from '../../shared/runs/protocol.js';
import type { Resolution } from '../../shared/tools/tool.js';
import { closeRequest } from '../../store/requests/close-request.js';
import { openUnknownOutcome, outcomeQuestion } from '../../store/requests/open-request.js';
import { getRequest } from '../../store/requests/request-rows.js';
import { appendNeverHappened } from '../../store/requests/unknown-outcomes.js';
import { abortIn } from '../../store/submissions/abort.js';
import { syncHold } from '../../store/submissions/hold.js';
import type { LockedThread } from '../../store/threads/locked-thread.js';
import { appendResult, siteOf } from '../../store/tools/call-results.js';
import type { Attempt } from '../runs/attempt.js';
import { contextOf, type PreparedCall } from './prepare-call.js';
import { commitKnowledge, currentCall } from './record-call.js';
import { resultOf } from './result-draft.js';
import { runBounded } from './run-bounded.js';
import { handlerWork } from './work.js';

export interface Uncertainty {
  cause: string;
  /** Until when the old try may still act. */
  deadline: number;
  /** It is known to be running still, so only `completed` can be believed. */
  running?: boolean;
}

/** A hook that keeps saying `retry` of a call that keeps getting lost hands over to a person after this many. */
const MAX_AUTOMATIC_RETRIES = 3;
const RECONCILE_AGAIN_MS = 10_000;

/** Opens an Unknown Outcome, which parks the Run once its other calls have ended. */
export function declareUnknown(
  attempt: Attempt,
  call: CallState,
  { cause, deadline }: Uncertainty,
  then?: (thread: LockedThread) => Promise<void>,
) {
  return commitKnowledge(attempt, 'request', async (thread) => {
    const current = await currentCall(thread, attempt, call);
    if (!current) return;
    await openUnknownOutcome(thread, attempt.submission, current, cause, deadline);
    await then?.(thread);
    await syncHold(thread, attempt.ref.runId);
  });
}

async function reconcile(prepared: PreparedCall): Promise<Resolution | undefined> {
  const { attempt, tool, input } = prepared;
  if (!tool.reconcile) return;
  const ctx = await contextOf(prepared);
  const outcome = await runBounded(tool.timeout, attempt.runEnded, (signal) =>
    tool.reconcile?.(input, { ...ctx, signal }),
  );
  if (outcome.kind !== 'returned')
    return void attempt.warn(`The reconcile hook of "${tool.name}" failed`, outcome.error);
  return OutcomeAnswer.shape.resolution.safeParse(outcome.value?.resolution).success
    ? outcome.value
    : undefined;
}

/** For a call that may have acted: the `reconcile` hook decides, or else a person. The handler does not run here. */
export async function resolveUncertainty(
  prepared: PreparedCall,
  uncertainty: Uncertainty,
): Promise<CallVerdict> {
  const { attempt, call, tool } = prepared;
  // Read before the hook looks: only a "no" from after the deadline is final.
  const mayActForMs = uncertainty.deadline - Date.now();
  const found = await reconcile(prepared);
  const saysNo = found?.resolution === 'never_happened' || found?.resolution === 'retry';
  const untrusted =
    uncertainty.running || (found?.resolution === 'retry' && call.generation >= MAX_AUTOMATIC_RETRIES);
  if (!found || (saysNo && untrusted)) return declareUnknown(attempt, call, uncertainty).then(() => ({}));
  if (saysNo && mayActForMs > 0)
    return {
      work: [
        {
          ...handlerWork(attempt, call, tool),
          afterMs: Math.min(mayActForMs, Math.max(RECONCILE_AGAIN_MS, mayActForMs / 4)),
        },
      ],
    };

  const site = siteOf(attempt.submission, call);
  const result = found.resolution === 'completed' && (await resultOf(tool, found.result));
  // It is recorded as a Request that the runtime answered, so the log tells what was in doubt and who decided.
  await declareUnknown(attempt, call, uncertainty, async (thread) => {
    if (found.resolution === 'abort') return abortIn(thread, site.runId, 'reconcile');
    const row = await getRequest(
      thread.db,
      attempt.ref.tenant,
      requestIdOf(call.id, outcomeQuestion(call.generation)),
    );
    if (row.status !== 'open') return;
    await closeRequest(thread, row, { payload: { resolution: found.resolution }, by: null, at: now() });
    if (result)
      await appendResult(thread, site, result, {
        maxBytes: attempt.agent.policy.maxResultBytes,
        keepsKey: true,
      });
    if (found.resolution === 'never_happened')
      await appendNeverHappened(thread, site, { partlyDone: finishedSteps(call).length > 0 });
  });
  return {};
}
