import { messageOf } from '../../shared/errors.js';
import { deadlineOf, doubtfulSteps, FATAL_DOUBT, hasBegunToAct } from '../../shared/runs/call-state.js';
import type { CallVerdict } from '../../shared/runs/protocol.js';
import { withStepEffects } from '../../shared/runs/step-effects.js';
import { clip } from '../../shared/text.js';
import { isError } from '../../shared/schemas/result-json.js';
import { AdvisedError, ToolError } from '../../shared/tools/tool.js';
import { markKeyUncertain } from '../../store/tools/business-keys.js';
import type { ResultDraft } from '../../store/tools/call-results.js';
import { workId, commitKnowledge, currentCall, recordResult } from './record-call.js';
import type { PreparedCall } from './prepare-call.js';
import { cannotUse, errorOf, usableResult } from './result-draft.js';
import type { Ended, Outcome } from './run-bounded.js';
import { resolveUncertainty } from './uncertainty.js';
import { suspendCall, Suspension } from './suspension.js';
import { guardError, guardResult } from './guard-result.js';
import type { Doubt } from '../../store/requests/open-request.js';

/** How a handler ended: with a result, or with an error that may hide an effect. */
type Reading = { draft: ResultDraft; acted: boolean } | { cause: string; advice?: string };

const ADVICE =
  "If this tool changes nothing, give it `execution: 'readonly'`. Where an error means that nothing happened, " +
  'throw `ToolError`. The model then reads the error, and nobody is asked.';

/** Whether an error that is no ToolError is known to hide no effect, or is declared to. */
function hidesNothing({ tool, call }: PreparedCall): boolean {
  if (!hasBegunToAct(call)) return true;
  return tool.onError === 'report' && doubtfulSteps(call).length === 0;
}

function readError(prepared: PreparedCall, error: unknown): Reading {
  const { call, tool } = prepared;
  if (!(error instanceof ToolError) && !hidesNothing(prepared)) {
    const advice = error instanceof AdvisedError ? error.advice : ADVICE;
    return { cause: `It threw: ${messageOf(error)}`, advice };
  }
  const draft = errorOf(tool, error);
  return { draft: { ...draft, error: withStepEffects(draft.error, call) }, acted: false };
}

async function readValue(prepared: PreparedCall, value: unknown): Promise<Reading> {
  const { attempt, call, tool } = prepared;
  if (isError(value)) return readError(prepared, value);
  try {
    return { draft: await usableResult(attempt.agent, tool, value), acted: true };
  } catch (why) {
    const error = cannotUse(tool, why);
    // An unreadable result, such as a `Response`, does not say whether the effect happened.
    if (!hidesNothing(prepared)) return { cause: error };
    return { draft: { error }, acted: hasBegunToAct(call) };
  }
}

async function read(prepared: PreparedCall, ended: Ended<unknown>): Promise<Reading> {
  if (ended.kind === 'returned') return readValue(prepared, ended.value);
  const isCutOff = ended.kind === 'interrupted' && hasBegunToAct(prepared.call);
  return isCutOff ? { cause: messageOf(ended.error) } : readError(prepared, ended.error);
}

/** Ends a call with no result. Its Run fails once the batch has ended, and settling opens the Unknown Outcome. */
function recordFatalDoubt({ attempt, call }: PreparedCall, { cause, guard }: Doubt) {
  const error = clip(cause, 1000);
  return commitKnowledge(attempt, 'try_failure', async (thread) => {
    if (!(await currentCall(thread, attempt, call))) return;
    await markKeyUncertain(thread, call.id);
    await thread.append(`${workId(call, null)}/doubt`, {
      type: 'failure',
      ...attempt.siteOf(call),
      code: FATAL_DOUBT,
      error,
      guard,
    });
  });
}

/** Turns a handler's final outcome into the call's result, or into an uncertainty. */
export async function finishCall(prepared: PreparedCall, outcome: Outcome<unknown>): Promise<CallVerdict> {
  const { attempt, call, tool } = prepared;
  if (outcome.kind === 'returned' && outcome.value instanceof Suspension)
    return suspendCall(prepared, outcome.value);
  const { durationMs } = outcome;
  const readAndRecord = async (ended: Ended<unknown>) => {
    const reading = await read(prepared, ended);
    if ('cause' in reading) {
      const { error, guard } = await guardError(prepared, reading.cause);
      return { ...reading, cause: error, guard };
    }
    // A Client Tool's answer was guarded before it was stored.
    const draft = tool.client ? reading.draft : await guardResult(prepared, reading.draft);
    await recordResult(attempt, call, { ...draft, durationMs }, reading.acted);
  };
  const running = outcome.kind === 'abandoned';
  if (running && tool.execution !== 'readonly') attempt.outlive(outcome.late.then(readAndRecord));
  const doubt = await readAndRecord(running ? { kind: 'interrupted', error: outcome.error } : outcome);
  // Settling an aborted Run opens the Unknown Outcome.
  if (!doubt || attempt.runEnded.aborted) return {};
  const wasCutOff = running || outcome.kind === 'interrupted';
  if (wasCutOff) return resolveUncertainty(prepared, { ...doubt, deadline: deadlineOf(call), running });
  if (tool.onError === 'fail') {
    await recordFatalDoubt(prepared, doubt);
    return {};
  }
  return resolveUncertainty(prepared, { ...doubt, deadline: 0, justEnded: true });
}
