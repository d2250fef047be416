import { inserted } from '../../../shared/citations/inserted.js';
import { writtenArguments } from '../../../shared/citations/translate-arguments.js';
import { plainLayout } from '../../../shared/conversation/reply-parts.js';
import type { ModelReply, ReplyPart } from '../../../shared/models/model-call.js';
import type { EventOf } from '../../../shared/trace/events.js';

/** A reply as the model gave it, before Markers were cut out, numbers were translated and guards had read it. */
export function replyOf(event: EventOf<'model_output'>): ModelReply {
  const { content, markers } = event.written ?? event;
  const written = { text: inserted(content, markers), reasoning: event.reasoning ?? '' };
  const layout = event.layout ?? plainLayout({ ...written, calls: event.toolCalls });
  const read = { text: 0, reasoning: 0, calls: 0 };
  const parts = layout.map((part): ReplyPart => {
    if (part.type === 'tool_call') {
      const call = event.toolCalls[read.calls++]!;
      return { ...part, name: call.name, arguments: writtenArguments(call), malformed: call.malformed };
    }
    if (!('length' in part)) return part;
    const { length, ...rest } = part;
    const start = read[part.type];
    read[part.type] += length;
    return { ...rest, text: written[part.type].slice(start, start + length) };
  });
  const { finishReason, usage, usageEstimated } = event;
  return { parts, finishReason: finishReason ?? 'stop', usage, usageEstimated };
}

/** Without a recorded summary the reply is empty. The next request then shows the difference. */
export const summaryOf = (event: EventOf<'compaction'> | undefined): ModelReply => ({
  parts: event ? [{ type: 'text', text: inserted(event.summary, event.markers) }] : [],
  finishReason: 'stop',
  usage: event?.usage ?? null,
});
