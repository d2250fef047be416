import { CallAssembler } from './call-assembler.js';
import type { ChatChunk, ChatUsage } from './chat-chunk.js';
import { serverEvents } from './server-events.js';

/** Rewrites each streamed reply into the strict form that the SDK's provider reads. */
export const withRepairedStream =
  (send: typeof fetch): typeof fetch =>
  async (url, init) => {
    const response = await send(url, init);
    // A quote inside a string is escaped, so no text in a prompt can match this.
    if (!response.ok || !response.body || !(init?.body as string).includes('"stream":true')) return response;
    const chunks = repaired(serverEvents(response.body as ReadableStream<Uint8Array>));
    const body = new ReadableStream<Uint8Array>({
      async pull(controller) {
        const next = await chunks.next();
        if (next.done) controller.close();
        else controller.enqueue(Buffer.from(`data: ${JSON.stringify(next.value)}\n\n`));
      },
      cancel: () => void chunks.return(undefined),
    });
    return new Response(body, { headers: response.headers });
  };

async function* repaired(events: AsyncIterable<unknown>): AsyncGenerator<ChatChunk> {
  const calls = new CallAssembler();
  for await (const event of events) {
    const chunk = Object(Array.isArray(event) ? event[0] : event) as ChatChunk;
    const choice = chunk.choices?.[0] ?? {};
    const isBareError = !chunk.choices && (chunk.object === 'error' || chunk.message || chunk.detail);
    const error = chunk.error || choice.error || (isBareError ? (chunk as ChatChunk['error']) : undefined);
    if (error) {
      yield { error };
      return;
    }

    // A server that ignored `stream` sends `message`. Its JSON parsed, so the reply is whole.
    const isWhole = !choice.delta && Boolean(choice.message) && chunk.object !== 'chat.completion.chunk';
    const { tool_calls, function_call, ...delta } = (isWhole ? choice.message : choice.delta) ?? {};
    for (const [index, fragment] of (tool_calls ?? []).entries())
      calls.add(isWhole ? { ...fragment, index } : fragment);
    if (function_call && !tool_calls?.length) calls.add({ index: -1, function: function_call });

    const finish_reason = choice.finish_reason || (isWhole ? 'stop' : null);
    yield {
      choices: [
        {
          delta: { ...delta, role: undefined, reasoning_content: delta.reasoning_content || undefined },
          finish_reason,
          logprobs: choice.logprobs,
        },
      ],
      usage: withReasoningTokens(chunk.usage ?? choice.usage ?? chunk.x_groq?.usage),
    };
  }
  yield { choices: [{ delta: { tool_calls: calls.finish() } }] };
}

/** Some servers count reasoning in the total only, and bill it as output. */
function withReasoningTokens(usage: ChatUsage | null | undefined): ChatUsage | undefined {
  if (usage?.prompt_tokens == null && usage?.completion_tokens == null) return undefined;
  const rest = (usage.total_tokens ?? 0) - (usage.prompt_tokens ?? 0);
  return { ...usage, completion_tokens: Math.max(usage.completion_tokens ?? 0, rest) };
}
