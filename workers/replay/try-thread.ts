import { sum } from '../../shared/collections.js';
import { transcriptOf } from '../../shared/runs/transcript.js';
import type { ThreadEvent } from '../../shared/trace/events.js';
import { failedCheck } from './checks.js';
import { Player, type ReplayContext } from './playing/player.js';
import type { Recording } from './recording/read-export.js';
import type { ReplayUsage, ThreadReplay } from './report/types.js';

/** One try of one Thread. With a `reason`, it did not come to a verdict. */
export type Try = Omit<ThreadReplay, 'source' | 'status' | 'tries'>;

function usageIn(events: ThreadEvent[]): ReplayUsage {
  const paid = events.filter((event) => event.type === 'model_output' || event.type === 'compaction');
  return {
    turns: paid.filter(({ type }) => type === 'model_output').length,
    totalTokens: sum(paid.map(({ usage }) => usage?.totalTokens ?? 0)),
    costMicrousd: sum(paid.map(({ costMicrousd }) => costMicrousd)),
  };
}

/** Undefined if the replay was stopped before the try had ended. */
export async function tryThread(recording: Recording, context: ReplayContext): Promise<Try | undefined> {
  const { threadId, agent } = recording;
  const played = await new Player(recording, context).play();
  if (!played) return undefined;
  const { events, difference: found } = played;
  const conversation = { before: transcriptOf(recording.events), after: transcriptOf(events) };
  const difference = found ?? (await failedCheck({ threadId, agent, ...conversation }, context));
  if (difference === 'stopped') return undefined;
  const reached = new Set(events.map(({ runId }) => runId));
  const before = usageIn(recording.events.filter(({ runId }) => reached.has(runId)));
  return { threadId, agent, difference, usage: { before, after: usageIn(events) }, conversation };
}
