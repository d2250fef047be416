import { ANSWER, nextCall } from './workload.js';

/** The workload's model as an AI SDK provider. It reports no usage, so a context limit works from its own estimate. */
export function mockModel(specificationVersion, callsInATurn = 1) {
  function reply({ prompt, tools = [] }) {
    const part = prompt.at(-1).content.at(-1);
    // A request with no tools asks for a summary.
    const call = tools.length > 0 && nextCall(part.text ?? part.output.value);
    return {
      content: call
        ? Array.from({ length: callsInATurn }, (_, index) => callPart(call, index))
        : [{ type: 'text', text: ANSWER }],
      finishReason: { unified: call ? 'tool-calls' : 'stop' },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  }
  return {
    specificationVersion,
    provider: 'bench',
    modelId: 'mock',
    supportedUrls: {},
    doGenerate: async (options) => reply(options),
    async doStream(options) {
      const { content, finishReason, usage } = reply(options);
      const parts = content.flatMap((part) => (part.type === 'text' ? textParts(part.text) : [part]));
      return { stream: ReadableStream.from([...parts, { type: 'finish', finishReason, usage }]) };
    },
  };
}

const callPart = ({ id, name, input }, index) => ({
  type: 'tool-call',
  toolCallId: `${id}-${index}`,
  toolName: name,
  input: JSON.stringify(input),
});

const textParts = (delta) => [
  { type: 'text-start', id: 'text' },
  { type: 'text-delta', id: 'text', delta },
  { type: 'text-end', id: 'text' },
];
