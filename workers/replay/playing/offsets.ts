// Some events name places in the log. A replay's log has other offsets, so they are translated.
import { builtIn, ROOT, type EventOf, type Rewind, type ThreadEvent } from '../../../shared/trace/events.js';
import type { Match } from '../comparing/call-matcher.js';

export interface Logs {
  recorded: ThreadEvent[];
  replayed: ThreadEvent[];
}

/** The offsets of a log's inputs, replies and notices, by names that hold in both logs, such as a Run's second reply. */
function landmarksIn(events: ThreadEvent[]): Map<string, number> {
  const counts = new Map<string, number>();
  const landmarks = new Map<string, number>();
  for (const { type, stream, runId, offset } of events.map(builtIn)) {
    if (stream !== ROOT || !['input', 'model_output', 'notice'].includes(type)) continue;
    const kind = `${runId} ${type}`;
    const count = (counts.get(kind) ?? 0) + 1;
    counts.set(kind, count);
    landmarks.set(`${kind} ${count}`, offset);
  }
  return landmarks;
}

/** The same landmark, or for any other event the place just after the last one. */
function replayedOffset(offset: number, { recorded, replayed }: Logs): number {
  const known = landmarksIn(replayed);
  const last = [...landmarksIn(recorded)].findLast(([name, at]) => at <= offset && known.has(name));
  if (!last) return 1;
  const [name, at] = last;
  return known.get(name)! + (at === offset ? 0 : 1);
}

/** For an input that is about to be admitted. */
export function replayedRewind({ rewind, offset }: EventOf<'input'>, logs: Logs): Rewind | undefined {
  if (!rewind) return undefined;
  const takesNothingBack = rewind.before >= offset;
  return {
    ...rewind,
    before: takesNothingBack ? logs.replayed.length + 1 : replayedOffset(rewind.before, logs),
  };
}

export const replayedWithdrawal = (
  event: EventOf<'withdrawn'>,
  logs: Logs,
  matches: Match[],
): EventOf<'withdrawn'> => ({
  ...event,
  callIds: matches.filter(({ recorded }) => event.callIds.includes(recorded.id)).map(({ call }) => call.id),
  offsets: event.offsets.map((offset) => replayedOffset(offset, logs)),
  since: event.since && replayedOffset(event.since, logs),
});
