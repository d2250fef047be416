import { Chat } from '@ai-sdk/react';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { DefaultChatTransport } from 'ai';
import {
  createEphemeralRuntime,
  defineBackgroundWorker,
  defineTool,
  GuardError,
  handBackTool,
  toolResult,
} from 'perdure';
import { z } from 'zod';
import { customerEvent, customerSettlement } from '../../../shared/access/for-customers.js';
import { calls, scripted, under } from '../../activities/subagents/support.js';
import { eventually, startStack } from '../../support/stack.js';
import { lastPrompt } from './support.js';

const SHEET = Buffer.from([0x50, 0x4b, 3, 4, 0, 0xff]);
const tool = (name, run, options = {}) =>
  defineTool({ name, description: name, input: z.object({}), execution: 'readonly', run, ...options } as any);
const found = (id, ...texts) =>
  toolResult({
    elements: [
      { type: 'page', id },
      ...texts.map((text, index) => ({ type: 'passage', id: `${id}#${index}`, ref: id, text })),
    ],
  });
const handed = (name, data) => toolResult({ files: [{ name, data: Buffer.from(data), handBack: true }] });

const tools = [
  handBackTool(),
  tool('sheet', () => handed('sums.xlsx', SHEET)),
  tool('long', () => handed('long.txt', 'for the caller '.repeat(10_000))),
  tool('search', () => found('handbook', 'Refunds take five days.', 'Returns are free.')),
  tool('risk', () => found('risk-file', 'A known fraudster.'), { audience: 'staff' }),
  tool('memo', () => handed('memo.txt', 'for staff'), { audience: 'staff' }),
];

/** The input lists the calls, one a Turn. The answer is the last one's result. */
function follow({ input, turn, results }) {
  const call = JSON.parse(input)[turn];
  if (call === 'break') throw new Error('The model broke');
  return call ? calls(call) : JSON.stringify(results[0]?.output ?? null);
}
const write = (name, text) => ['hand_back_file', { name, text }];

const writer = scripted('writer', follow, { tools, citations: true });
const guards = {
  result: (value) => (typeof value === 'string' ? value.replaceAll('4111', '****') : value),
  output(text) {
    if (text.includes('guarantee')) throw new GuardError('Promise nothing');
    return text.replaceAll('darn', '...');
  },
};
const guarded = scripted('guarded', follow, { tools: [...tools, under(writer)], guards });

const { output } = guards;
const structured = scripted('structured', (request) => (request.turn < 2 ? follow(request) : '{"ok":true}'), {
  tools,
  output: z.object({ ok: z.boolean() }),
  guards: { output: (value) => (typeof value === 'string' ? output(value) : value) },
});
const worker = defineBackgroundWorker({ name: 'w', description: '', agent: writer });
const lead = scripted('lead', (request) => (request.input.startsWith('[') ? follow(request) : 'Done.'), {
  tools: [worker, under(writer), tool('own', () => handed('own.txt', 'darn'))],
  guards: { output },
});

let stack, client;
beforeAll(async () => {
  stack = await startStack({ agents: [writer, guarded, structured, lead] }, { runtime: 'ephemeral' });
  client = stack.client;
});
afterAll(() => stack.stop());

const run = (agent, ...list) => client.run(agent, JSON.stringify(list));
async function contents({ threadId, files = [] as any[] }) {
  const read = async ({ id, name }) => [name, await (await client.downloadFile(threadId, id)).text()];
  return Object.fromEntries(await Promise.all(files.map(read)));
}

test('the Settlement has the last file of each name, of any type, and the model reads only the names', async () => {
  const done = await run(
    'writer',
    write('../a.csv', 'draft'),
    ['sheet'],
    ['long'],
    write('a.csv', 'x,[1]\r\n'),
  );
  expect(done.files.map(({ name }) => name)).toEqual(['a.csv', 'sums.xlsx', 'long.txt']);
  expect(done.files[2]).toEqual({
    id: expect.any(String),
    name: 'long.txt',
    mediaType: 'text/plain',
    size: 150_000,
  });
  expect((await contents(done))['a.csv']).toBe('x,[1]\r\n');
  const sheet = await client.downloadFile(done.threadId, done.files[1].id);
  expect(Buffer.from(await sheet.arrayBuffer())).toEqual(SHEET);
  const prompt = JSON.stringify(await lastPrompt(client, done));
  expect(prompt).toContain('long.txt');
  expect(prompt).not.toContain('perdure-file:');
  expect((await client.run('writer', '[]', { threadId: done.threadId })).files).toBeUndefined();
});

test('a Run that fails keeps what it had handed back', async () => {
  const done = await run('writer', write('a.md', 'So far'), 'break');
  expect(done.outcome).toBe('failed');
  expect(await contents(done)).toEqual({ 'a.md': 'So far' });
});

test('a report counts its Markers from 1 and lists their Sources, but none that is for staff', async () => {
  const text = 'Free [3]. Slow [2][3]. Risky [5]. `a[9]`';
  const done = await run('writer', ['search'], ['risk'], write('report.md', text));
  expect((await contents(done))['report.md']).toBe(
    'Free [1]. Slow [2] [1]. Risky. `a[9]`\n\n## Sources\n\n' +
      '[1] handbook\n\n> Returns are free.\n\n[2] handbook\n\n> Refunds take five days.\n',
  );
});

test('a report with a Marker that names no Source is refused, and the model reads why', async () => {
  const done = await run('writer', write('report.md', 'Made up [7].'));
  expect(done.files).toBeUndefined();
  expect(done.output).toMatch(/Not handed back.*names nothing that was shown/);
});

test("a staff tool's file is not on a customer's Settlement, and replaces none of theirs", async () => {
  const done = await run('writer', write('memo.txt', 'for you'), ['memo']);
  expect(done.files.map(({ audience }) => audience)).toEqual([undefined, 'staff']);
  expect(await contents({ ...done, ...customerSettlement(done) })).toEqual({ 'memo.txt': 'for you' });
});

test('guards change or block a file', async () => {
  const done = await run('guarded', write('a.txt', 'darn 4111'), write('b.txt', 'We guarantee it'));
  expect(await contents(done)).toEqual({ 'a.txt': '... ****' });
  expect(done.output).toContain('Promise nothing');
});

test("a Subagent's files go on to its parent's caller, through the parent's result guard", async () => {
  const done = await run('guarded', [
    'ask',
    { input: JSON.stringify([write('a.txt', 'card 4111'), ['memo']]) },
  ]);
  expect(await contents(done)).toEqual({ 'a.txt': 'card ****' });
});

const DRAFTS = [write('darn.txt', 'darn it'), write('b.txt', 'We guarantee it')];

test('the output guard of an agent with structured output reads its files and their names', async () => {
  const done = await run('structured', ...DRAFTS);
  expect([done.output, await contents(done)]).toEqual([{ ok: true }, { '....txt': '... it' }]);
});

test('customers cannot read in the call what the guard took out of the file', async () => {
  const { threadId } = await run('structured', ...DRAFTS);
  const events = await stack.events(threadId);
  const replies = JSON.stringify(events.filter(({ type }) => type !== 'input').map(customerEvent));
  expect(replies).toContain('hand_back_file');
  expect(replies).not.toMatch(/darn|We guarantee/);
});

test("the output guard reads the files of a Subagent and of the application's tool", async () => {
  const done = await run('lead', ['own'], ['ask', { input: JSON.stringify(DRAFTS) }]);
  expect(await contents(done)).toEqual({ 'own.txt': '...', '....txt': '... it' });
});

test("a Background Worker's files are on the Settlement of the Run that reads its report, guarded", async () => {
  const { threadId } = await run('lead', ['w_start', { input: JSON.stringify([...DRAFTS, ['memo']]) }]);
  const { settlement } = await eventually(async () => (await stack.events(threadId, 'finished'))[1]);
  expect(await contents({ threadId, ...settlement })).toEqual({ '....txt': '... it' });
  const { input, messages } = lead.model.requests.at(-1);
  expect(input).toMatch(/files go with your answer[^]*not handed back: Promise nothing/);
  expect(JSON.stringify(messages)).not.toContain('... it');
  const fork = await client.fork(threadId);
  expect(await contents({ ...settlement, threadId: fork.threadId })).toEqual({ '....txt': '... it' });
});

test('a chat ends its answer with each file once, live and after a reload', async () => {
  const api = `${stack.url}/v1/agents/writer/chat`;
  const chat: any = new Chat({ transport: new DefaultChatTransport({ api }) });
  await chat.sendMessage({ text: JSON.stringify([write('a.md', 'draft'), write('a.md', 'final')]) });
  const filesIn = ({ parts }) => parts.filter(({ type }) => type === 'file');
  const [part, ...others] = filesIn(chat.lastMessage);
  expect(others).toEqual([]);
  expect(part.providerMetadata).toEqual({ perdure: { filename: 'a.md', handedBack: true } });
  expect(await (await fetch(stack.url + part.url)).text()).toBe('final');
  const { messages }: any = await (await fetch(`${api}/${chat.id}`)).json();
  expect(filesIn(messages[1])).toEqual([part]);
});

test('the ephemeral runtime gives the bytes too', async () => {
  const runtime: any = await createEphemeralRuntime({ agents: [writer] });
  const { threadId, files } = await runtime.run('writer', JSON.stringify([write('a.md', 'Grüße')]));
  expect(await (await runtime.downloadFile(threadId, files[0].id)).text()).toBe('Grüße');
  await expect(runtime.downloadFile('other', files[0].id)).rejects.toMatchObject({ code: 'not_found' });
  await runtime.close();
});
