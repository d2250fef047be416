import type { BatchMirror, Mirrored, TurnVerdict } from '../../shared/runs/protocol.js';
import type { ActivityScope } from '../runtime.js';

/** No Turn begins in a local activity that is older than this, so that history and a drain wait little longer. */
const BEGIN_WITHIN_MS = 1000;
/** Bounds the size of the activity's result. */
const MOST_TURNS = 25;

const asksOnlyForTurn = (verdict: TurnVerdict) =>
  verdict.next === 'turn' || (verdict.next === 'call' && verdict.work.length === 0);

/**
 * Takes one Turn, and in a local activity the next ones too, for as long as the workflow would only ask for another.
 * A retry takes just one, so that its attempt number counts against no later Turn.
 */
export async function takeTurns(
  scope: ActivityScope,
  takeOne: () => Promise<TurnVerdict & Mirrored>,
): Promise<TurnVerdict & Mirrored> {
  if (!scope.isLocal || scope.attempt > 1) return takeOne();
  const until = performance.now() + BEGIN_WITHIN_MS;
  const log: BatchMirror[] = [];
  for (let turns = 1; ; turns++) {
    const verdict = await takeOne();
    log.push(...(verdict.log ?? []));
    const hasRoom = turns < MOST_TURNS && performance.now() < until && !scope.signal.aborted;
    if (!hasRoom || !asksOnlyForTurn(verdict)) return { ...verdict, log };
  }
}
