import { DELEGATE, SLEEP } from '../../../shared/runs/call-state.js';
import type { ThreadEvent } from '../../../shared/trace/events.js';
import type { LoggedCall, LoggedRun } from './logged-runs.js';
import type { Recording } from './read-export.js';

export const isDelegation = (event: ThreadEvent): boolean =>
  event.type === 'effect_intent' && event.kind === DELEGATE;

function onlyReads(events: ThreadEvent[], logs: Recording['descendants']): boolean {
  return events.every((event) => {
    if (event.type !== 'effect_intent' || event.kind === SLEEP) return true;
    const isAttached = event.kind === DELEGATE && event.args.lifetime !== 'background';
    const log = isAttached && logs.get(event.args.threadId as string);
    return log && onlyReads(log, logs);
  });
}

/** Whether a call ran a Subagent that had no effect, nor had any of its descendants. Such a call counts as a read. */
export const isReadingSubagent = ({ events }: LoggedCall, { descendants }: Recording): boolean =>
  events.some(isDelegation) && onlyReads(events, descendants);

/** Whether the Run's answer was made from this Subagent's, which cited Sources. */
export function answeredWithCitations({ end, calls }: LoggedRun, call: LoggedCall): boolean {
  const isCompletion = end?.settlement.finishReason === 'completion-tool' && calls.at(-1) === call;
  return isCompletion && call.events.some(isDelegation) && Boolean(call.result?.elements.length);
}
