import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bubblewrapSandbox, sandboxTools, unisolatedSandbox } from 'perdure/sandbox';
import { calls, scripted } from '../../activities/subagents/support.js';
import { file, png } from '../../shared/files/samples.js';
import { userParts } from '../../shared/files/support.js';
import { eventually, startStack } from '../../support/stack.js';

const directory = fs.mkdtempSync(join(tmpdir(), 'perdure-sandbox-'));
const sandbox = unisolatedSandbox({ directory });

const asked: string[] = [];
const server = createServer((request, response) => {
  asked.push(request.url!);
  const tries = asked.filter((url) => url === request.url).length;
  if (request.url === '/gone') return response.writeHead(404).end('Not here');
  if (request.url === '/flaky' && tries === 1) return request.socket.destroy();
  response.writeHead(200, { 'content-type': 'text/csv' }).end('a,b\r\n1,2\r\n');
});

/** The input is one batch of calls. The answer is their results. */
const batch = ({ input, turn, results }) =>
  turn === 0 ? calls(...JSON.parse(input)) : JSON.stringify(results.map(({ output }) => output));
const resolve = async () => ['127.0.0.1'];
const withDownload = (id, mode) =>
  scripted(id, batch, { tools: [sandboxTools(sandbox, { download: { network: { mode }, resolve } })] });
const analyst = withDownload('analyst', 'Unrestricted');

const choosy = (id, options) => scripted(id, batch, { tools: [sandboxTools(sandbox)], ...options });
const guards = { input: (value) => value };
const others = [
  choosy('texts', { fileTypes: ['text'] }),
  choosy('guarded', { guards }),
  choosy('willing', { guards, fileTypes: ['other'] }),
  choosy('bare', { tools: [] }),
];

let stack, origin;
beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  origin = `http://files.test:${(server.address() as any).port}`;
  stack = await startStack(
    { agents: [analyst, withDownload('careful', 'PublicWeb'), ...others] },
    { runtime: 'ephemeral' },
  );
});
afterAll(async () => {
  await stack.stop();
  server.close();
  fs.rmSync(directory, { recursive: true });
});

async function run(list, { agent = 'analyst', ...options } = {} as any) {
  const done = await stack.client.run(agent, JSON.stringify(list), options);
  return { ...done, results: JSON.parse(done.output) };
}
const sh = (command) => ['sandbox_run', { command }];
const printed = async (command, options) => (await run([sh(command)], options)).results[0].stdout;
const text = (name, content) => file(name, Buffer.from(content));

test('uploads appear once, byte for byte, and the latest of a name has that name', async () => {
  const threadId = 'uploads';
  const files = [text('my data.csv', '\uFEFFa\r\n'), text(`${'表'.repeat(150)}.txt`, 'long')];
  expect(await printed('wc -c < "uploads/my data.csv"; cat uploads/表*.txt', { threadId, files })).toBe(
    '6\nlong',
  );
  await printed('rm uploads/表*; echo changed > "uploads/my data.csv"', { threadId });
  expect(await printed('cat uploads/*', { threadId })).toBe('changed\n');
  const again = { threadId, files: [text('my data.csv', 'corrected\n')] };
  expect(await printed('cat "uploads/my data.csv" uploads/my*.*.csv', again)).toBe('corrected\nchanged\n');
  expect(await printed('ls', { threadId: 'another' })).toBe('');
});

const SHEET = file('sales.xlsx', Buffer.from([0x50, 0x4b, 3, 4, 0, 0xff]));
const ANSI = file('excel.csv', Buffer.from('café;1\r\n', 'latin1'));
const EXPORT = text('export.csv', 'row,1\n'.repeat(200_000));

test('a spreadsheet, a CSV as Excel saves it and a long one reach the workspace, and the prompt only names them', async () => {
  const sizes = await printed('for f in uploads/*; do wc -c < $f; done', { files: [SHEET, ANSI, EXPORT] });
  expect(sizes).toBe('8\n1200000\n6\n');
  const prompt = userParts(analyst.model.requests.at(-1).messages);
  expect(prompt.match(/read it with sandbox_run/g)).toHaveLength(3);
  expect(prompt).not.toContain('row,1');
  expect(await printed('ls uploads', { agent: 'willing', files: [SHEET] })).toBe('sales.xlsx\n');
});

test.each([
  ['bare', 'is not a PNG', SHEET],
  ['bare', 'text in UTF-8 or UTF-16', ANSI],
  ['bare', 'limit of 1 MiB for a text file', EXPORT],
  ['texts', 'is not a PNG', SHEET],
  ['guarded', 'text in UTF-8 or UTF-16', ANSI],
])('the agent "%s" refuses a file: %s', async (agent, message, sent) => {
  await expect(run([], { agent, files: [sent] })).rejects.toThrow(message);
});

test('a fork has the uploads of its past, and erasure leaves nothing of a workspace', async () => {
  const before = fs.readdirSync(directory);
  const { threadId } = await run([sh('true')], { files: [text('a.txt', 'mine')] });
  const fork = await stack.client.fork(threadId);
  expect(await printed('cat uploads/a.txt', { threadId: fork.threadId })).toBe('mine');
  for (const id of [fork.threadId, threadId])
    await fetch(`${stack.url}/v1/threads/${id}`, { method: 'DELETE' });
  await eventually(() => fs.readdirSync(directory).length === before.length);
});

test('an upload follows no link out of the workspace, and arrives once the link has gone', async () => {
  const threadId = 'linked';
  const outside = fs.mkdtempSync(join(directory, 'outside-'));
  await printed(`ln -s ${outside} uploads`, { threadId });
  const { results } = await run([sh('rm uploads'), sh('cat uploads/a.txt')], {
    threadId,
    files: [text('a.txt', 'late')],
  });
  expect([results[1].stdout, fs.readdirSync(outside)]).toEqual(['late', []]);
});

test('the model looks at a PNG that it made, and hands it back', async () => {
  const chart = png('chart');
  const done = await run([
    sh(`mkdir out; echo ${chart.toString('base64')} | base64 -d > out/chart.png; echo hi > note`),
    ['sandbox_view', { path: 'out/chart.png' }],
    ['sandbox_hand_back', { path: 'out/chart.png' }],
    ['sandbox_view', { path: 'note' }],
  ]);
  const parts = analyst.model.requests.at(-1).messages.flatMap(({ content }) => content);
  expect(parts.filter(({ type }) => type === 'file')).toMatchObject([
    { mediaType: 'image/png', data: chart.toString('base64') },
  ]);
  expect(done.results[3]).toContain('not a PNG');
  expect(done.files).toMatchObject([{ name: 'chart.png', mediaType: 'image/png' }]);
  const saved = await stack.client.downloadFile(done.threadId, done.files[0].id);
  expect(Buffer.from(await saved.arrayBuffer())).toEqual(chart);
});

test('a URL is saved, also over a dropped connection, and an error page replaces nothing', async () => {
  const download = (name) => ['sandbox_download', { url: `${origin}/${name}`, path: 'in/t.csv' }];
  const { threadId, results } = await run([download('flaky'), download('gone')]);
  expect(results).toEqual([
    { path: 'in/t.csv', bytes: 10, contentType: 'text/csv', url: `${origin}/flaky` },
    'The server answered 404 Not Found',
  ]);
  expect(await printed('cat in/t.csv', { threadId })).toBe('a,b\r\n1,2\r\n');
});

test('a download keeps to its network mode', async () => {
  const { results } = await run([['sandbox_download', { url: `${origin}/private`, path: 'a' }]], {
    agent: 'careful',
  });
  expect(results).toEqual(['files.test is not allowed: it is not a public address']);
  expect(asked).not.toContain('/private');
});

test('a command that has a network cannot be declared safe to run again', () => {
  const online = bubblewrapSandbox({ directory, allow: ['run', 'network'] });
  for (const each of [online, sandbox])
    expect(() => sandboxTools(each, { rerunCommands: true })).toThrow('could repeat an effect');
});
