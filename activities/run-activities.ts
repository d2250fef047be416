import type { RunActivities } from '../shared/runs/protocol.js';
import { abort } from '../store/submissions/abort.js';
import { Attempt } from './runs/attempt.js';
import { takeTurn } from './runs/take-turn.js';
import type { ActivityScope, Runtime } from './runtime.js';
import { callTool } from './tools/call-tool.js';

/** How a host runs one activity: it supplies the scope, and deals with `RetryLater`. */
export type ActivityRunner = <Result>(work: (scope: ActivityScope) => Promise<Result>) => Promise<Result>;

export function runActivities(runtime: Runtime, inScope: ActivityRunner): RunActivities {
  return {
    takeTurn: (run) => inScope((scope) => Attempt.make(runtime, run, scope, takeTurn)),
    recordAbort: (run) => inScope(() => abort(runtime.store, run, 'temporal')),
    callTool: (run) =>
      inScope((scope) => Attempt.make(runtime, run, scope, (attempt) => callTool(attempt, run.callId))),
    runStep: (run) =>
      inScope((scope) =>
        Attempt.make(runtime, run, scope, (attempt) => callTool(attempt, run.callId, run.step)),
      ),
  };
}
