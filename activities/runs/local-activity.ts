import type { Mirrored, RunRef, TurnVerdict } from '../../shared/runs/protocol.js';
import { RetryLater, type ActivityScope, type Runtime } from '../runtime.js';
import { callTool } from '../tools/call-tool.js';
import { Attempt } from './attempt.js';
import { takeTurn } from './take-turn.js';
import { watchLedger } from './watch-ledger.js';

/** An Attempt. The ledger stands in for the cancel that a local activity cannot hear: its next try sees to the abort. */
export async function attemptIn<Verdict extends object>(
  runtime: Runtime,
  run: RunRef,
  scope: ActivityScope,
  work: (attempt: Attempt) => Promise<Verdict>,
): Promise<Verdict & Mirrored> {
  if (!scope.isLocal) return Attempt.make(runtime, run, scope, work);
  const ended = new AbortController();
  const stopWatching = watchLedger(runtime.store, run, ended);
  scope.signal.addEventListener('abort', () => ended.abort(scope.signal.reason), { once: true });
  try {
    return await Attempt.make(runtime, run, { ...scope, signal: ended.signal }, work);
  } catch (error) {
    throw ended.signal.aborted ? new RetryLater('The Run has ended', 0) : error;
  } finally {
    stopWatching();
  }
}

/**
 * A Turn. A local one also makes the first try of its call, if it has just one and that is local too. Going back to
 * the workflow for it would take a third of the Turn's time. Several calls share one such trip.
 */
export async function takeTurnIn(
  runtime: Runtime,
  run: RunRef,
  scope: ActivityScope,
): Promise<TurnVerdict & Mirrored> {
  const verdict = await attemptIn(runtime, run, scope, takeTurn);
  if (verdict.next !== 'call' || scope.signal.aborted) return verdict;
  const [call, ...others] = verdict.work;
  if (!call?.local || others.length > 0) return verdict;
  try {
    const firstTry = { ...scope, attempt: 1 };
    const called = await attemptIn(runtime, run, firstTry, (own) => callTool(own, call.callId));
    return { ...verdict, work: called.work ?? [], log: [...(verdict.log ?? []), ...(called.log ?? [])] };
  } catch (error) {
    if (!(error instanceof RetryLater)) throw error;
    return { ...verdict, work: [{ ...call, afterMs: error.delayMs }] };
  }
}
