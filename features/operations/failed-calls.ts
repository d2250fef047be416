import { FATAL_DOUBT } from '../../shared/runs/call-state.js';
import type { ThreadEvent } from '../../shared/trace/events.js';
import type { Database } from '../../store/database/tables.js';
import { eventsIn, selectRecords, type ThreadRef } from '../../store/log/thread-log.js';

/** A call whose error may hide an effect gets no result. The log has one of these in its place. */
const DOUBTS = ['failure', 'request'];

/** The types of event that can say that a call failed. */
export const CALL_FAILURES = ['effect_result', ...DOUBTS];

/** The origin of a call to a tool that does not exist. */
const NO_SUCH_TOOL = 'tools';

/** The id of the call that ended in an error or an Unknown Outcome, if this event says that one did. */
function failedCallIn(event: ThreadEvent): string | null {
  switch (event.type) {
    case 'effect_result':
      return event.step === null && event.error !== null && !event.refused ? event.callId : null;
    case 'failure':
      return event.code === FATAL_DOUBT ? event.callId : null;
    case 'request':
      return event.kind === 'unknown_outcome' ? event.callId : null;
    default:
      return null;
  }
}

/**
 * The tool, if this event is the first to say that a call of it failed. One call can have several, days apart:
 * its error, its Unknown Outcome, and the result that it gets when that is resolved.
 */
export async function newlyFailedTool(
  db: Database,
  thread: ThreadRef,
  event: ThreadEvent,
): Promise<string | undefined> {
  const callId = failedCallIn(event);
  const tool = event.origin ?? NO_SUCH_TOOL;
  if (callId === null || tool === NO_SUCH_TOOL) return undefined;
  const earlier = await eventsIn(
    selectRecords(db, thread)
      .where('stream', '=', event.stream)
      .where('seq', '<', event.seq)
      .where('type', 'in', DOUBTS),
  );
  return earlier.map(failedCallIn).includes(callId) ? undefined : tool;
}
