import { asText } from '../../shared/json.js';
import type { TurnVerdict } from '../../shared/runs/protocol.js';
import { preview } from '../../shared/text.js';
import { childStatuses } from '../../store/submissions/children.js';
import { failed, TAKEN_OVER } from '../../store/settlement/settle.js';
import { settlementOf } from '../../store/submissions/ledger.js';
import { FencedError, type LockedThread } from '../../store/threads/locked-thread.js';
import { checkpointIfDue } from '../../store/threads/thread-state.js';
import { superviseBatch } from './supervise-batch.js';
import type { Attempt } from '../attempt/attempt.js';
import { conclude, endRun } from './conclude.js';
import { chargeAbandonedDraft, chargeLostCall } from '../model-calls/metered-call.js';
import { followHandoff } from './hand-off.js';
import { beginRun, joinInput } from './inputs.js';
import { awaitModel } from '../model-calls/model-choice.js';
import { askModel } from './model-turn.js';
import { RunFailure } from '../attempt/run-failure.js';
import { cancelSuspended } from '../tools/suspension.js';
import { stopAtCap, stopIfSpent } from './stop-policy.js';

/** Moves a Run on, one commit at a time, until the workflow has something to do. It records at most one reply. */
export async function takeTurn(attempt: Attempt): Promise<TurnVerdict> {
  const turnsBefore = attempt.run?.usage.turns ?? 0;
  await chargeLostCall(attempt).catch((error: unknown) => recover(attempt, error));
  for (;;) {
    const verdict = await move(attempt, turnsBefore).catch((error: unknown) => recover(attempt, error));
    if (verdict) {
      await checkpointIfDue(attempt.runtime.store, attempt.submission);
      return verdict;
    }
    attempt.scope.signal.throwIfAborted();
    await attempt.refresh();
  }
}

/** The whole algorithm of a Run: from what the ledger and the log say, the one thing to do next. */
async function move(attempt: Attempt, turnsBefore: number): Promise<TurnVerdict | void> {
  const { submission, run } = attempt;
  const turn = (run?.usage.turns ?? 0) + 1;
  if (submission.status === 'settled') return settled(attempt);
  if (submission.abortedBy !== null) return abortRun(attempt, turn);
  if (submission.status === 'parked')
    return { next: 'wait', turn, why: 'Parked until a Request is answered' };
  if (submission.status === 'queued') return { next: 'wait', turn, why: "Waiting for the Thread's lane" };
  if (!run) return beginRun(attempt);
  if (run.phase === 'calling') return superviseBatch(attempt, run);
  if (await joinInput(attempt)) return;
  if (run.phase === 'answered') return conclude(attempt, run);
  if (run.isTakenOver) return endRun(attempt, TAKEN_OVER, isHandedBack);
  if (await followHandoff(attempt, run)) return;
  const wait = awaitModel(attempt, run);
  if (wait) return wait;
  if (await stopIfSpent(attempt, run)) return;
  if (run.usage.turns > turnsBefore) return { next: 'turn', turn };
  if (await stopAtCap(attempt, run)) return;
  const events = await attempt.runtime.hooks.beforeTurn(attempt);
  if (events.length > 0) return attempt.appendRoot('before_turn', events);
  return askModel(attempt, run);
}

const isHandedBack = async (thread: LockedThread) => !(await thread.state()).isTakenOver;

/** Children are waited for, each within its own grace, so that the Settlement counts all that they spent. */
async function abortRun(attempt: Attempt, turn: number): Promise<TurnVerdict | void> {
  const { run, registry, submission } = attempt;
  if (run?.phase === 'asking' && registry.agents.has(submission.agentId))
    await chargeAbandonedDraft(attempt, run);
  await cancelSuspended(attempt);
  const children = await childStatuses(attempt.db, attempt.ref.tenant, run?.calls ?? []);
  if ([...children.values()].every((status) => status === 'settled'))
    return endRun(attempt, { outcome: 'aborted' });
  return { next: 'wait', turn, why: 'Waiting for subagents to stop' };
}

async function recover(attempt: Attempt, error: unknown): Promise<void> {
  if (error instanceof FencedError) return;
  if (!(error instanceof RunFailure)) throw error;
  error.retryIfEarly(attempt.scope.attempt);
  attempt.runtime.logger.warn(
    { ...attempt.ref, code: error.code, error: error.diagnostics ?? error.message },
    'A Run failed',
  );
  await endRun(attempt, failed(error.code, error.message, error.diagnostics));
}

function settled({ submission, registry }: Attempt): TurnVerdict {
  const { outcome = 'failed', output, failure } = settlementOf(submission) ?? {};
  const { previews, payloadCodecs } = registry.temporal;
  // A failure's preview becomes the message of the workflow's failure, which no payload codec encodes.
  const shown = previews && !(failure && payloadCodecs.length > 0);
  const text = failure
    ? `${failure.code}${shown ? `: ${failure.message}` : ''}`
    : shown
      ? asText(output ?? '')
      : '';
  return { next: 'settled', outcome, preview: preview(text, 400) };
}
