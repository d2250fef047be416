import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { contextTools, defineAgent, defineTool, toolResult } from 'perdure';
import { invoke } from 'perdure/broker';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { resultFiles } from '../../../shared/files/result-files.js';
import { callResult } from '../../../features/mcp/call-result.js';
import { startStack } from '../../support/stack.js';
import { file, pdf, png } from './samples.js';
import { copies, lastPrompt, shown, userParts } from './support.js';

const MIB = 2 ** 20;
const SHEET = Buffer.from([0x50, 0x4b, 3, 4, 0, 0xff]);
const tool = (name, run, options = {}) =>
  defineTool({ name, description: name, input: z.object({}), execution: 'readonly', run, ...options } as any);

let shots = 0;
let invoked;
const tools = [
  tool('fetch', () =>
    toolResult({
      text: 'Found.',
      files: [file('a.pdf', pdf('fetched')), file('b.xlsx', SHEET), { name: 'c.txt', data: btoa('note') }],
      images: [{ data: png('fetched', { size: MIB }) }],
    }),
  ),
  tool('long', () => toolResult({ files: [file('short', 'all'), file('long', 'é'.repeat(100_000))] })),
  tool('shoot', () => toolResult({ images: [1, 2, 3, 4, 5, 6].map(() => ({ data: png(shots++) })) })),
  tool('huge', () => toolResult({ files: [1, 2].map((n) => file(`${n}.png`, png(n, { size: 11 * MIB }))) })),
  tool('bill', () => toolResult({ files: [file('bill.txt', 'billed once')] }), {
    execution: 'ordinary',
    businessKey: () => 'order',
    shareResult: true,
  }),
  tool(
    'relay',
    async (_input, ctx) => {
      invoked = await invoke(ctx, 'one', 'fetch', {});
      return toolResult(invoked);
    },
    {
      execution: 'durable',
    },
  ),
];

/** Calls the tools that the input names, one a Turn, and answers with the user's parts of its last prompt. */
const model = scriptedModel(({ input, turn, messages }) => {
  const name = input.split(' ')[turn];
  if (name === 'reopen') return { toolCalls: [{ name, input: { results: ['r1'] } }] };
  return tools.some((each) => each.name === name) ? { toolCalls: [{ name }] } : userParts(messages);
});

let stack, client;
beforeAll(async () => {
  const agent = defineAgent({ id: 'clerk', instructions: 'Work.', tools, policy: { maxResultBytes: 1004 } });
  const recaller = defineAgent({ id: 'recaller', instructions: 'Work.', tools: [...tools, contextTools] });
  stack = await startStack({ model, agents: [agent, recaller] });
  client = stack.client;
});
afterAll(() => stack.stop());

const filesOf = async ({ threadId }) =>
  (await client.transcript(threadId)).entries[1].toolCalls[0].result.files;
const download = async ({ threadId }, { id }) =>
  Buffer.from(await (await client.downloadFile(threadId, id)).arrayBuffer());

const FETCHED = [
  expect.stringMatching(/^Files from the call/),
  'File "a.pdf":',
  '<application/pdf>',
  '(File "b.xlsx" cannot be shown. It is not a PNG, JPEG, GIF or WebP image, a PDF, or text in UTF-8 or UTF-16.)',
  'File "c.txt":\n> note',
  'File "image-1.png":',
  '<image/png>',
];

test("a tool's files and images reach the model, and are stored once, outside the log and the history", async () => {
  const before = await copies(stack.backend);
  const run = await client.run('clerk', 'fetch fetch');
  expect(shown(run)).toEqual([['fetch fetch'], FETCHED, FETCHED]);
  expect(await copies(stack.backend)).toBe(before + 4);
  const log = await stack.backend.store.db.selectFrom('events').select('body').execute();
  expect(JSON.stringify(log).length).toBeLessThan(50_000);
  expect(JSON.stringify(await stack.workflow(run).fetchHistory()).length).toBeLessThan(100_000);
  expect((await lastPrompt(client, run)).matches).toBe(true);

  const sheet = (await filesOf(run))[1];
  const fork = await client.fork(run.threadId);
  await client.eraseThread(run.threadId, { forks: 'keep' });
  expect(await download(fork, sheet)).toEqual(SHEET);
  await client.eraseThread(fork.threadId);
  expect(await copies(stack.backend)).toBe(before);
});

test("text files share the result's bounds, are cut between characters, and are whole when downloaded", async () => {
  const run = await client.run('clerk', 'long');
  expect(shown(run)[1].slice(1)).toEqual([
    'File "short":\n> all',
    `File "long", the first 1001 of its 200000 bytes:\n> ${'é'.repeat(500)}`,
  ]);
  expect(await download(run, (await filesOf(run))[1])).toHaveLength(200_000);
});

test("a Run's old images leave its prompt", async () => {
  const parts = shown(await client.run('clerk', 'shoot shoot shoot shoot')).flat();
  expect(parts.filter((part) => part === '<image/png>')).toHaveLength(6);
});

test('a result that is reopened shows its files again, and they leave again', async () => {
  const images = async (input) =>
    shown(await client.run('recaller', input))
      .flat()
      .filter((part) => part === '<image/png>');
  expect(await images('shoot reopen')).toHaveLength(12);
  expect(await images('shoot reopen reopen reopen')).toHaveLength(6);
});

test('files that no prompt could hold are kept for download, and the Run goes on', async () => {
  const run = await client.run('clerk', 'huge');
  expect(shown(run)).toEqual([['huge']]);
  expect(JSON.stringify((await lastPrompt(client, run)).request)).toContain('Files removed to save room');
  expect((await download(run, (await filesOf(run))[0])).length).toBe(11 * MIB);
});

test('a result that a business key repeats in another Thread brings its files', async () => {
  const first = await client.run('clerk', 'bill');
  const second = await client.run('clerk', 'bill');
  await client.eraseThread(first.threadId);
  expect(`${await download(second, (await filesOf(second))[0])}`).toBe('billed once');
});

test('`invoke` gives the bytes, and its result can be passed on as it is', async () => {
  expect(shown(await client.run('clerk', 'relay'))).toEqual([['relay'], FETCHED]);
  expect(invoked.files[1]).toEqual({ name: 'b.xlsx', mediaType: 'application/octet-stream', data: SHEET });
  expect(invoked.images).toEqual([
    { data: png('fetched', { size: MIB }).toString('base64'), mime: 'image/png' },
  ]);
});

test("a chat lists a tool's files as parts of the answer", async () => {
  const { threadId } = await client.run('clerk', 'long');
  const { messages }: any = await (await fetch(`${stack.url}/v1/agents/clerk/chat/${threadId}`)).json();
  const [short] = messages[1].parts.filter(({ type }) => type === 'file');
  expect(await (await fetch(stack.url + short.url)).text()).toBe('all');
});

test("an MCP server's PDF is a file of the result", () => {
  const resource = { uri: 'a://b', mimeType: 'application/pdf', blob: pdf('mcp').toString('base64') };
  const result = callResult({ content: [{ type: 'resource', resource }] }, (text) => text);
  expect(resultFiles(result).files).toMatchObject([{ name: 'document-1.pdf', mediaType: 'application/pdf' }]);
});

test.each([
  [{ images: [{ data: 'not base64!' }] }, 'toolResult.images.0.data'],
  [{ files: [{ data: new Blob(['a']) }] }, 'toolResult.files.0.data: Expected bytes or base64'],
  [{ files: [{ data: new Uint8Array(20 * MIB + 1) }] }, 'at most 20 MiB'],
  [{ files: Array(21).fill(file('a', 'a')) }, 'At most 20 files'],
])('files that cannot be kept are refused by their field: %#', (returned, message) => {
  expect(() => resultFiles(returned)).toThrow(message);
});

test('the largest file can be given as base64', () => {
  const data = png('a', { size: 20 * MIB }).toString('base64');
  expect(resultFiles({ files: [{ data }] }).files[0].size).toBe(20 * MIB);
});
