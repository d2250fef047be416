import type { ModelDelta } from '../../shared/models/model-call.js';
import type { RunState } from '../../shared/runs/run-state.js';
import type { Attempt } from '../runs/attempt.js';

export interface LiveOutput {
  push: (delta: ModelDelta) => void;
  end(outcome: 'replied' | 'failed'): Promise<void>;
}

export const liveOutput = (_attempt: Attempt, _run: RunState): LiveOutput => ({ push() {}, async end() {} });
