import { ToolResult, type EventDraft } from '../trace/events.js';
import { declaredIn } from './batch-state.js';
import type { RunState } from './run-state.js';

const UNKNOWN =
  'The outcome of this call is unknown: its effect may or may not have happened. Do not repeat it.';

/** The open batch's results as the model will see them, in declaration order. */
export const toolOutputs = (runId: string, run: RunState): EventDraft[] =>
  declaredIn(run.calls).map(({ id, result, contract, name }) => ({
    type: 'tool_output',
    runId,
    callId: id,
    origin: contract === null ? 'tools' : name,
    ...(result ? ToolResult.parse(result) : { error: UNKNOWN, outcomeUnknown: true }),
  }));
