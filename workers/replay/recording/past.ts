import type { ThreadEvent } from '../../../shared/trace/events.js';

/**
 * Splits a log where its agent was first set up. What came before, such as an imported conversation, was no work of
 * the agent's, so a replay takes it as it is.
 */
export function splitPast(events: ThreadEvent[]): { past: ThreadEvent[]; own: ThreadEvent[] } {
  const setup = events.find(({ type }) => type === 'configured');
  const start = setup ? events.findIndex(({ runId }) => runId === setup.runId) : events.length;
  // The replay's Thread has an `opened` event of its own.
  return { past: events.slice(1, start), own: events.slice(start) };
}
