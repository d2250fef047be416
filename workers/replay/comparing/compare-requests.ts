import type { LogReader } from '../../../shared/context/recall.js';
import { toJson, type Json } from '../../../shared/json.js';
import type { ModelRequest } from '../../../shared/models/model-call.js';
import { RUN_STATUS_PREFIX } from '../../../shared/runs/budget.js';
import { rebuiltPrompt, type ModelEvent } from '../../../shared/runs/rebuilt-prompt.js';
import { EMPTY_THREAD, foldThread } from '../../../shared/runs/thread-state.js';
import type { ThreadEvent } from '../../../shared/trace/events.js';
import type { Recording } from '../recording/read-export.js';
import type { Change, ChangeFinder } from './changes.js';

/** Builds the requests of a log again. Asked in order, it folds each event once. */
function requestsOf(events: ThreadEvent[], blobs: Recording['blobs']) {
  const log: LogReader = {
    event: async (offset) => events.find((event) => event.offset === offset)!,
    async *pages(through) {
      yield events.filter(({ offset }) => offset <= through);
    },
    blob: async (id) => blobs.get(id) ?? null,
  };
  let state = EMPTY_THREAD;
  return async (event: ModelEvent): Promise<ModelRequest> => {
    const through = event.readThrough ?? event.offset - 1;
    if (state.offset > through) state = EMPTY_THREAD;
    const unread = events.filter(({ offset }) => offset > state.offset && offset <= through);
    state = foldThread(state, unread);
    return (await rebuiltPrompt(event, state, log)).request;
  };
}

function comparable(
  { system, tools, settings, toolChoice, messages }: ModelRequest,
  withMessages: boolean,
): Json {
  // The Run Status Message holds the elapsed time.
  const isStatus = ({ content }: ModelRequest['messages'][number]) =>
    typeof content === 'string' && content.startsWith(RUN_STATUS_PREFIX);
  return toJson({
    instructions: system,
    tools: Object.fromEntries(tools.map(({ name, ...declared }) => [name, declared])),
    settings,
    toolChoice,
    messages: withMessages
      ? messages.map((message) => (isStatus(message) ? RUN_STATUS_PREFIX : message))
      : [],
  });
}

const isRefusal = (event: ThreadEvent) =>
  (event.type === 'failure' && (event.refused || event.code === 'context_overflow')) ||
  (event.type === 'model_output' && event.leftOut);

/** Compares the request behind a recorded reply or summary with the one that the replay built in its place. */
export function requestComparer(recording: Recording, replayed: ThreadEvent[], findChange: ChangeFinder) {
  const recordedRequest = requestsOf(recording.events, recording.blobs);
  const replayedRequest = requestsOf(replayed, recording.blobs);
  // Once a provider has refused a request, later prompts were cut to suit it. No provider refuses a replay's.
  const refusedAt = recording.events.find(isRefusal)?.offset ?? Infinity;
  return async (before: ModelEvent, after: ModelEvent): Promise<Change | undefined> => {
    if (before.requestHash === after.requestHash) return undefined;
    const withMessages = before.offset < refusedAt;
    const was = comparable(await recordedRequest(before), withMessages);
    return findChange(['request'], was, comparable(await replayedRequest(after), withMessages));
  };
}
export type RequestComparer = ReturnType<typeof requestComparer>;
