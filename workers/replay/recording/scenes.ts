import { ROOT, type ThreadEvent } from '../../../shared/trace/events.js';
import type { LoggedRun } from './logged-runs.js';

/**
 * A stretch of the recording, from the offset `from` to just before `until`. In it one Run has the Thread, or one
 * `event` happens that is no Run's. A Run that parked while others went on has several.
 */
export type Scene = { from: number; until: number } & (
  { run: LoggedRun; isLast: boolean } | { event: ThreadEvent }
);

/** The agent's request for a person is left out: it comes amid a Run, and no prompt shows it. */
const isFromOutside = (event: ThreadEvent) =>
  event.type === 'forked' ||
  event.type === 'staff_message' ||
  (event.type === 'takeover' && event.status !== 'requested');

export function scenesOf(events: readonly ThreadEvent[], runs: ReadonlyMap<string, LoggedRun>): Scene[] {
  const scenes: Scene[] = [];
  const latest = new Map<LoggedRun, { isLast: boolean }>();
  for (const event of events.filter(({ stream }) => stream === ROOT)) {
    const run = runs.get(event.runId ?? '');
    const last = scenes.at(-1);
    const goesOn = last && 'run' in last && last.run === run;
    if (goesOn || (!run && !isFromOutside(event))) continue;
    if (last) last.until = event.offset;
    const span = { from: event.offset, until: Infinity };
    if (!run) {
      scenes.push({ ...span, event });
      continue;
    }
    const earlier = latest.get(run);
    if (earlier) earlier.isLast = false;
    const scene = { ...span, run, isLast: true };
    latest.set(run, scene);
    scenes.push(scene);
  }
  return scenes;
}
