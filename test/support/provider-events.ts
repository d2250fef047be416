/** A model's reply, which the mock provider writes in either API's format. */
export interface MockAnswer {
  text?: string;
  reasoning?: string;
  /** A string `input` is sent as it is. */
  toolCalls?: { name: string; input?: unknown }[];
  finishReason?: 'stop' | 'length' | 'tool_calls' | 'content_filter';
  /** Defaults to 10 and 5. */
  usage?: { promptTokens: number; completionTokens: number; cachedTokens?: number };
}

const USAGE: NonNullable<MockAnswer['usage']> = { promptTokens: 10, completionTokens: 5 };

export const sse = (event: unknown) =>
  `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`;

export const chatChunk = (delta: object, finish_reason: string | null = null) => ({
  id: 'chatcmpl-1',
  object: 'chat.completion.chunk',
  choices: [{ index: 0, delta, finish_reason }],
});

function halves(text = '') {
  const characters = [...text];
  const middle = Math.ceil(characters.length / 2);
  return [characters.slice(0, middle).join(''), characters.slice(middle).join('')].filter(Boolean);
}

const argumentsOf = (input: unknown = {}) => (typeof input === 'string' ? input : JSON.stringify(input));

export function chatEvents({ text, reasoning, toolCalls = [], finishReason, usage = USAGE }: MockAnswer) {
  return [
    chatChunk({ role: 'assistant', content: '' }),
    ...halves(reasoning).map((piece) => chatChunk({ reasoning_content: piece })),
    ...halves(text).map((piece) => chatChunk({ content: piece })),
    ...toolCalls.flatMap(({ name, input }, index) => [
      chatChunk({
        tool_calls: [{ index, id: `call_${index}`, type: 'function', function: { name, arguments: '' } }],
      }),
      ...halves(argumentsOf(input)).map((piece) =>
        chatChunk({ tool_calls: [{ index, function: { arguments: piece } }] }),
      ),
    ]),
    chatChunk({}, finishReason ?? (toolCalls.length > 0 ? 'tool_calls' : 'stop')),
    {
      choices: [],
      usage: {
        prompt_tokens: usage.promptTokens,
        completion_tokens: usage.completionTokens,
        total_tokens: usage.promptTokens + usage.completionTokens,
        prompt_tokens_details: { cached_tokens: usage.cachedTokens ?? 0 },
      },
    },
    '[DONE]',
  ];
}

/** Reasoning is "encrypted" as `encrypted:<text>`. `reply` keeps item ids apart. */
export function responsesEvents(
  { text, reasoning, toolCalls = [], finishReason, usage = USAGE }: MockAnswer,
  reply = 0,
) {
  const events: object[] = [
    { type: 'response.created', response: { id: `resp_${reply}`, created_at: 0, model: 'mock' } },
  ];
  let output_index = 0;
  const addItem = (item: { id: string; [field: string]: unknown }, deltas: object[], done: object = {}) => {
    events.push(
      { type: 'response.output_item.added', output_index, item },
      ...deltas.map((delta) => ({ item_id: item.id, output_index, ...delta })),
      {
        type: 'response.output_item.done',
        output_index: output_index++,
        item: { ...item, status: 'completed', ...done },
      },
    );
  };

  if (reasoning !== undefined) {
    const deltas = halves(reasoning).map((delta) => ({
      type: 'response.reasoning_summary_text.delta',
      summary_index: 0,
      delta,
    }));
    addItem({ type: 'reasoning', id: `rs_${reply}` }, deltas, {
      encrypted_content: `encrypted:${reasoning}`,
    });
  }
  if (text !== undefined) {
    const deltas = halves(text).map((delta) => ({ type: 'response.output_text.delta', delta }));
    addItem({ type: 'message', id: `msg_${reply}` }, deltas);
  }
  for (const [index, { name, input }] of toolCalls.entries()) {
    const deltas = halves(argumentsOf(input)).map((delta) => ({
      type: 'response.function_call_arguments.delta',
      delta,
    }));
    const item = {
      type: 'function_call',
      id: `fc_${reply}_${index}`,
      call_id: `call_${index}`,
      name,
      arguments: '',
    };
    addItem(item, deltas, { arguments: argumentsOf(input) });
  }

  const reason =
    finishReason === 'length' ? 'max_output_tokens' : finishReason === 'content_filter' && finishReason;
  const response = {
    incomplete_details: reason ? { reason } : null,
    usage: {
      input_tokens: usage.promptTokens,
      output_tokens: usage.completionTokens,
      input_tokens_details: { cached_tokens: usage.cachedTokens ?? 0 },
    },
  };
  return [...events, { type: reason ? 'response.incomplete' : 'response.completed', response }];
}
