import { afterEach, expect, test } from '@jest/globals';
import { dynamicTool, jsonSchema, tool } from 'ai';
import { aiSdkToolkit, defineAgent, registerAgent } from 'perdure';
import { createEphemeralRuntime, scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';

const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';

let runtime;
afterEach(() => runtime?.close());

/** An agent whose model makes the call that its input spells, and answers with what it then reads. */
async function start(tools, options?) {
  const model = scriptedModel(({ input, results, turn }) =>
    turn === 0 ? { toolCalls: [JSON.parse(input)] } : JSON.stringify(results[0].output),
  );
  const agent = defineAgent({ id: 'a', instructions: '', tools: [aiSdkToolkit(tools, options)] });
  runtime = await createEphemeralRuntime({
    agents: [registerAgent(agent, { attempt: () => 'services' })],
    model,
  });
  const submit = (name, input) => runtime.submit('a', JSON.stringify({ name, input }), { threadId: 't' });
  const read = async ({ submissionId }) => JSON.parse((await runtime.wait(submissionId)).settlement.output);
  async function asked(receipt) {
    await runtime.wait(receipt.submissionId, 'waiting', 'parked');
    return (await runtime.requests('t'))[0];
  }
  return { model, submit, read, asked, call: async (name, input) => read(await submit(name, input)) };
}

const CITY = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };

test.each([
  ['zod 4', z.object({ city: z.string() })],
  ['zod 3', z3.object({ city: z3.string() })],
  ['JSON Schema', jsonSchema(CITY)],
  ['JSON Schema that comes later', jsonSchema(async () => CITY)],
])(
  'a tool with a schema in %s is declared by it, and runs only on arguments that fit',
  async (_, inputSchema) => {
    const ran = [];
    const execute = ({ city }) => ({ city, runs: ran.push(city) });
    const { call } = await start({ weather: tool({ description: 'Weather', inputSchema, execute }) });
    expect(await call('weather', { city: 7 })).toMatch(/Invalid arguments.*city/s);
    expect(await call('weather', { city: 'Oslo' })).toEqual({ city: 'Oslo', runs: 1 });
    const { tools } = (await runtime.events('t')).find(({ type }) => type === 'configured');
    expect(tools).toMatchObject([{ name: 'weather', description: 'Weather', inputSchema: CITY }]);
  },
);

test('JSON Schema from an OpenAPI document takes null where it is `nullable`, and any text in a `format`', async () => {
  const properties = {
    note: { type: 'string', nullable: true },
    next: { type: 'string', format: 'uri-reference' },
    format: { type: 'string', format: 'uuid' },
  };
  const inputSchema = jsonSchema({ type: 'object', properties, additionalProperties: false });
  const { call } = await start({ echo: tool({ inputSchema, execute: (input) => input }) });
  const input = { note: null, next: '/page/2', format: '11111111-1111-1111-1111-111111111111' };
  expect(await call('echo', input)).toEqual(input);
  expect(await call('echo', { note: 7, next: null })).toMatch(/Invalid arguments.*note.*next/s);
});

test('a `needsApproval` that is text, as from the environment, still asks', async () => {
  const pay = tool({ inputSchema: z.object({}), needsApproval: 'true', execute: () => 'Paid' });
  const { submit, asked } = await start({ pay });
  expect(await asked(await submit('pay', {}))).toMatchObject({ kind: 'approval' });
});

test("a schema's own validation gives the input, and the tool gets the call's id, signal, context and messages", async () => {
  const validate = (value) => ({ success: true, value: { city: value.city.toUpperCase() } });
  const execute = (input, { toolCallId, abortSignal, context, experimental_context, messages }) => ({
    input,
    toolCallId,
    aborted: abortSignal.aborted,
    contexts: [context, experimental_context],
    roles: messages.map(({ role }) => role),
  });
  const { call } = await start({
    look: dynamicTool({ inputSchema: jsonSchema(CITY, { validate }), execute }),
  });
  await call('look', { city: 'first' });
  expect(await call('look', { city: 'Oslo' })).toEqual({
    input: { city: 'OSLO' },
    toolCallId: expect.stringMatching(/^sub_/),
    aborted: false,
    contexts: ['services', 'services'],
    roles: ['user', 'assistant', 'tool', 'assistant', 'user'],
  });
});

test('`needsApproval` decides which calls wait, also when the options say who answers', async () => {
  const paid = [];
  const refund = tool({
    inputSchema: z.object({ cents: z.number() }),
    needsApproval: async ({ cents }) => cents > 100,
    execute: ({ cents }) => paid.push(cents),
  });
  const wipe = tool({ inputSchema: z.object({}), needsApproval: true, execute: () => paid.push('wiped') });
  const { call, submit, read, asked } = await start(
    { refund, wipe },
    { tools: { refund: { approval: { role: 'finance' } } } },
  );
  await call('refund', { cents: 5 });
  const large = await submit('refund', { cents: 500 });
  const request = await asked(large);
  expect([request.kind, request.role, paid]).toEqual(['approval', 'finance', [5]]);
  await runtime.respond(request.id, { approved: true });
  await read(large);
  const wiping = await submit('wipe', {});
  await runtime.respond((await asked(wiping)).id, { approved: false });
  expect(await read(wiping)).toMatch(/denied/);
  expect(paid).toEqual([5, 500]);
});

test("a streamed result's values are progress, and `toModelOutput` alone decides what the model reads", async () => {
  const shoot = tool({
    inputSchema: z.object({}),
    async *execute() {
      yield { stage: 'loading' };
      yield { stage: 'done', secret: 'not for the model' };
    },
    toModelOutput: ({ output }) => ({
      type: 'content',
      value: [
        { type: 'text', text: `It is ${output.stage}` },
        { type: 'image-data', data: PIXEL, mediaType: 'image/png' },
      ],
    }),
  });
  const { call, model } = await start({ shoot });
  expect(await call('shoot', {})).toBe('It is done');
  const prompt = JSON.stringify(model.requests.at(-1).messages);
  expect(prompt).toContain('image/png');
  expect(prompt).not.toContain('not for the model');
  const progress = (await runtime.events('t')).filter(({ type }) => type === 'progress');
  expect(progress.map(({ data }) => data.stage)).toEqual(['loading', 'done']);
});

test('an error may hide an effect, unless the options call the tool readonly', async () => {
  const broken = tool({
    inputSchema: z.object({}),
    execute: () => Promise.reject(new Error('Socket closed')),
  });
  const { call, submit, asked } = await start(
    { look: broken, pay: broken },
    { tools: { look: { execution: 'readonly' } } },
  );
  expect(await call('look', {})).toMatch(/Socket closed/);
  expect((await asked(await submit('pay', {}))).kind).toBe('unknown_outcome');
});

test("a tool with no `execute` runs in the caller's app", async () => {
  const { submit, asked, read } = await start(
    { where: tool({ inputSchema: z.object({}) }) },
    { timeout: '5s' },
  );
  const receipt = await submit('where', {});
  await runtime.respond((await asked(receipt)).id, { output: 'Oslo' });
  expect(await read(receipt)).toBe('Oslo');
});

test('a misspelt name, a tool of version 4 and a tool that its provider runs are refused at once', () => {
  const pay = tool({ inputSchema: z.object({}), execute: () => 1 });
  expect(() => aiSdkToolkit({ pay }, { tools: { pya: { approval: true } } })).toThrow(/no "pya" among "pay"/);
  expect(() => aiSdkToolkit({ old: { parameters: z.object({}) } })).toThrow(/"old" has no inputSchema/);
  expect(() => aiSdkToolkit({ web: { type: 'provider', inputSchema: {} } })).toThrow(/providerTool/);
});
