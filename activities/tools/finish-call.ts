import { messageOf } from '../../shared/errors.js';
import { deadlineOf } from '../../shared/runs/call-state.js';
import type { CallVerdict } from '../../shared/runs/protocol.js';
import { clip } from '../../shared/text.js';
import { isToolError } from '../../shared/tools/tool.js';
import type { PreparedCall } from './prepare-call.js';
import { recordResult } from './record-call.js';
import { errorOf, resultOf } from './result-draft.js';
import type { Ended, Outcome } from './run-bounded.js';
import { resolveUncertainty } from './uncertainty.js';

/** Whether an ending says for certain what the call did. */
function isConclusive({ tool }: PreparedCall, ended: Ended<unknown>): boolean {
  if (ended.kind === 'returned' || tool.execution === 'readonly' || isToolError(ended.error)) return true;
  return ended.kind === 'threw' && tool.onError !== 'unknown';
}

async function record({ attempt, call, tool }: PreparedCall, ended: Ended<unknown>, durationMs: number) {
  const returned = ended.kind === 'returned';
  const draft = returned ? await resultOf(tool, ended.value) : errorOf(tool, ended.error);
  await recordResult(attempt, call, { ...draft, durationMs }, returned);
}

/** Turns a handler's final outcome into the call's result, or into an uncertainty. */
export async function finishCall(prepared: PreparedCall, outcome: Outcome<unknown>): Promise<CallVerdict> {
  const { attempt, call, tool } = prepared;
  const { durationMs } = outcome;
  const ended: Ended<unknown> =
    outcome.kind === 'abandoned' ? { kind: 'interrupted', error: outcome.error } : outcome;
  if (outcome.kind === 'abandoned' && tool.execution !== 'readonly')
    attempt.outlive(
      outcome.late.then((late) =>
        isConclusive(prepared, late) ? record(prepared, late, durationMs) : undefined,
      ),
    );
  if (ended.kind === 'returned' || isConclusive(prepared, ended)) {
    await record(prepared, ended, durationMs);
    return {};
  }
  // Settling an aborted Run opens the Unknown Outcome.
  if (attempt.runEnded.aborted) return {};
  const why = clip(messageOf(ended.error), 500).replace(/\.$/, '');
  return resolveUncertainty(prepared, {
    cause: ended.kind === 'threw' ? `It threw: ${why}` : why,
    deadline: ended.kind === 'threw' ? 0 : deadlineOf(call),
    running: outcome.kind === 'abandoned',
  });
}
