import type { RunActivities, RunRef } from '../shared/runs/protocol.js';
import { abort } from '../store/submissions/abort.js';
import { Attempt } from './runs/attempt.js';
import { attemptLocally, takeLocalTurn } from './runs/local-activity.js';
import { takeTurn } from './runs/take-turn.js';
import type { ActivityScope, Runtime } from './runtime.js';
import { callTool } from './tools/call-tool.js';

/** How a host runs one activity: it supplies the scope, and deals with `RetryLater`. */
export type ActivityRunner = <Result>(work: (scope: ActivityScope) => Promise<Result>) => Promise<Result>;

export function runActivities(runtime: Runtime, inScope: ActivityRunner): RunActivities {
  const call = (run: RunRef, callId: string, step?: string) =>
    inScope((scope) => {
      const work = (attempt: Attempt) => callTool(attempt, callId, step);
      return scope.isLocal
        ? attemptLocally(runtime, run, scope, work)
        : Attempt.make(runtime, run, scope, work);
    });

  return {
    takeTurn: (run) =>
      inScope((scope) =>
        scope.isLocal ? takeLocalTurn(runtime, run, scope) : Attempt.make(runtime, run, scope, takeTurn),
      ),
    recordAbort: (run) => inScope(() => abort(runtime.store, run, 'temporal')),
    callTool: (run) => call(run, run.callId),
    runStep: (run) => call(run, run.callId, run.step),
  };
}
