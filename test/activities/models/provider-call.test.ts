import { expect, test } from '@jest/globals';
import { generateText, jsonSchema } from 'ai';
import { providerCall } from '../../../activities/models/provider-call.js';

const providerOptions = { openai: { itemId: 'rs_1' } };
const call = (toolCallId) => ({ type: 'tool-call', toolCallId, toolName: 'look', input: { at: 1 } });
const result = (toolCallId, output) => ({ type: 'tool-result', toolCallId, toolName: 'look', output });
const inputSchema = { type: 'object', properties: {} };

const PLAIN = [
  { role: 'user', content: 'Hello' },
  {
    role: 'assistant',
    content: [
      { type: 'reasoning', text: '', providerOptions },
      { type: 'text', text: 'Wait' },
      call('a'),
      call('b'),
    ],
  },
  {
    role: 'tool',
    content: [result('a', { type: 'json', value: [1] }), result('b', { type: 'error-text', value: 'No' })],
  },
  { role: 'user', content: [{ type: 'text', text: 'And?' }] },
];
const FILE = { role: 'user', content: [{ type: 'file', data: 'JVBERi0x', mediaType: 'application/pdf' }] };

const requestWith = (messages, settings = {}) => ({
  system: 'Be brief.',
  messages,
  tools: [{ name: 'look', description: 'Look.', inputSchema }],
  toolChoice: 'auto',
  settings,
});

function recordingModel() {
  const model = {
    specificationVersion: 'v3',
    provider: 'test',
    modelId: 'recording',
    supportedUrls: {},
    async doGenerate(options) {
      model.asked = options;
      const usage = { inputTokens: {}, outputTokens: {} };
      return { content: [], finishReason: { unified: 'stop' }, usage, warnings: [] };
    },
  };
  return model;
}

test.each([
  ['text and tool calls', PLAIN],
  ['a file', [...PLAIN, FILE]],
])('a prompt with %s reaches the provider as the SDK would send it', async (_name, messages) => {
  const model = recordingModel();
  for (const settings of [{ temperature: 0 }, { temperature: 0 }, { seed: 1, providerOptions }]) {
    const tools = { look: { description: 'Look.', inputSchema: jsonSchema(inputSchema) } };
    await generateText({ model, system: 'Be brief.', messages, tools, ...settings });
    const sentBySdk = model.asked;
    // Through `provider`, since `ai` 7 puts an adapter around a model of the older interface.
    const { provider, options } = await providerCall(model, requestWith(messages, settings));
    await provider.doGenerate(options);
    expect(model.asked).not.toBe(sentBySdk);
    expect(model.asked).toEqual(sentBySdk);
  }
});

test("middleware that changes a call in place changes no later one, which may be another caller's", async () => {
  const model = recordingModel();
  const request = () => requestWith(PLAIN, { stopSequences: ['END'], providerOptions: { openai: {} } });
  const { options } = await providerCall(model, request());
  const before = structuredClone(options);
  options.prompt.at(-1).content[0].text += ' Context.';
  options.prompt.at(-1).content.push({ type: 'text', text: 'More.' });
  options.headers['x-user'] = 'one';
  options.providerOptions.openai.user = 'one';
  options.tools[0].description += ' The customer is one.';
  options.tools.push({ type: 'function', name: 'only_for_one', inputSchema });
  options.toolChoice.type = 'required';
  options.stopSequences.push('one');
  expect((await providerCall(model, request())).options).toEqual(before);
});
