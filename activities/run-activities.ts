import type { RunActivities, RunRef } from '../shared/runs/protocol.js';
import { abort } from '../store/submissions/abort.js';
import { Attempt } from './runs/attempt.js';
import { takeTurn } from './runs/take-turn.js';
import { watchLedger } from './runs/watch-ledger.js';
import { RetryLater, type ActivityScope, type Runtime } from './runtime.js';
import { callTool } from './tools/call-tool.js';

/** How a host runs one activity: it supplies the scope, and deals with `RetryLater`. */
export type ActivityRunner = <Result>(work: (scope: ActivityScope) => Promise<Result>) => Promise<Result>;

export function runActivities(runtime: Runtime, inScope: ActivityRunner): RunActivities {
  /** The ledger stands in for the cancel that a local activity cannot hear. Its next try sees to the abort. */
  async function locally<Verdict extends object>(
    run: RunRef,
    scope: ActivityScope,
    work: (attempt: Attempt) => Promise<Verdict>,
  ) {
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

  const attempt = <Verdict extends object>(run: RunRef, work: (attempt: Attempt) => Promise<Verdict>) =>
    inScope((scope) => (scope.isLocal ? locally(run, scope, work) : Attempt.make(runtime, run, scope, work)));

  return {
    takeTurn: (run) => attempt(run, takeTurn),
    recordAbort: (run) => inScope(() => abort(runtime.store, run, 'temporal')),
    callTool: (run) => attempt(run, (own) => callTool(own, run.callId)),
    runStep: (run) => attempt(run, (own) => callTool(own, run.callId, run.step)),
  };
}
