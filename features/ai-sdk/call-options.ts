import type { ModelMessage } from 'ai';
import type { ToolHost } from '../../activities/host.js';
import { changeCalls, inOrderFor, type Entry } from '../../shared/conversation/entries.js';
import { renderEntry } from '../../shared/conversation/render-entry.js';
import type { ToolContext } from '../../shared/tools/tool.js';

/** Reopened content is in the log, and these messages are made without reading it. */
const withoutReopened = (entry: Entry): Entry =>
  changeCalls(
    entry,
    ({ result }) => result?.reopens !== undefined,
    (call) => ({ ...call, result: { ...call.result!, reopens: undefined } }),
  );

/** The conversation before the reply that made this call. */
function messagesOf({ thread, context }: ToolHost): ModelMessage[] {
  const entries = inOrderFor(thread.conversation.entries, context.submissionId);
  const reply = entries.findLastIndex(({ kind }) => kind === 'turn');
  const earlier = entries.slice(0, reply).flatMap((entry) => renderEntry(withoutReopened(entry)).messages);
  // A rendered entry is cached for later prompts, so a tool must not be able to change it.
  return structuredClone(earlier);
}

/** The second argument of a tool's functions. Version 6 of the AI SDK calls the context `experimental_context`. */
export function callOptions(ctx: ToolContext, context: unknown) {
  let messages: ModelMessage[] | undefined;
  return {
    toolCallId: ctx.idempotencyKey,
    abortSignal: ctx.signal,
    context,
    experimental_context: context,
    get messages(): ModelMessage[] {
      messages ??= messagesOf(ctx.host());
      return messages;
    },
  };
}

export type CallOptions = ReturnType<typeof callOptions>;
