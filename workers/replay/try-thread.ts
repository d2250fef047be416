import { sum } from '../../shared/collections.js';
import { messageOf } from '../../shared/errors.js';
import { transcriptOf } from '../../shared/runs/transcript.js';
import type { ThreadEvent } from '../../shared/trace/events.js';
import { Player, type ReplayContext } from './playing/player.js';
import type { Recording } from './recording/read-export.js';
import type {
  ReplayCheck,
  ReplayDifference,
  ReplayedConversation,
  ReplayUsage,
  ThreadReplay,
} from './report/types.js';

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

async function problemFound(
  check: ReplayCheck,
  conversation: ReplayedConversation,
): Promise<string | undefined> {
  try {
    const verdict = await check(conversation);
    if (verdict === false) return 'It returned false';
    return typeof verdict === 'string' && verdict !== '' ? verdict : undefined;
  } catch (error) {
    return messageOf(error);
  }
}

async function failedCheck(
  checks: Record<string, ReplayCheck>,
  conversation: ReplayedConversation,
): Promise<ReplayDifference | undefined> {
  for (const [name, check] of Object.entries(checks)) {
    const problem = await problemFound(check, conversation);
    if (problem) return { kind: 'check', message: `The check ${JSON.stringify(name)} failed: ${problem}` };
  }
}

/** Undefined if the replay was stopped before the try had ended. */
export async function tryThread(recording: Recording, context: ReplayContext): Promise<Try | undefined> {
  const { threadId, agent } = recording;
  const played = await new Player(recording, context).play();
  if (!played) return undefined;
  const { events, difference: found } = played;
  const conversation = { before: transcriptOf(recording.events), after: transcriptOf(events) };
  const difference =
    found ?? (await failedCheck(context.settings.checks, { threadId, agent, ...conversation }));
  const reached = new Set(events.map(({ runId }) => runId));
  const before = usageIn(recording.events.filter(({ runId }) => reached.has(runId)));
  return { threadId, agent, difference, usage: { before, after: usageIn(events) }, conversation };
}
