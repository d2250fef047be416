import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { createServer } from '@modelcontextprotocol/server-everything/dist/server/index.js';
import { MCP_TINY_IMAGE } from '@modelcontextprotocol/server-everything/dist/tools/get-tiny-image.js';
import { mcpToolkit } from 'perdure/mcp';
import { everythingIn } from '../retention/support.js';
import { eventually } from '../../support/stack.js';
import { afterwards, programOf, serveSessions, startWith } from './support.js';

const node = (name, args, options = {}) => mcpToolkit({ name, command: process.execPath, args, ...options });

function newFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'perdure-mcp-')));
  afterwards(() => rmSync(folder, { recursive: true }));
  return folder;
}

function isAlive(pid) {
  try {
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
}

async function everythingOverHttp() {
  const { url } = await serveSessions(() => {
    const { server, cleanup } = createServer();
    afterwards(cleanup);
    return server;
  });
  return mcpToolkit({ name: 'all', url });
}

test.each([
  ['standard input and output', async () => node('all', [programOf('everything'), 'stdio'])],
  ['HTTP', everythingOverHttp],
])(
  'server-everything over %s: text, images, structured content, resources and progress',
  async (_name, toolkit) => {
    const { submit, seen, events } = await startWith(await toolkit());
    const receipt = await submit([
      ['all_get-sum', { a: 2, b: 3 }],
      ['all_get-sum', { a: 'two' }],
      ['all_get-tiny-image'],
      ['all_get-structured-content', { location: 'Chicago' }],
      ['all_get-resource-links', { count: 1 }],
      ['all_get-resource-reference', { resourceType: 'Blob', resourceId: 2 }],
      ['all_trigger-long-running-operation', { duration: 0.2, steps: 2 }],
    ]);
    const { results, images } = await seen(receipt);
    expect(results).toEqual([
      'The sum of 2 and 3 is 5.',
      { error: expect.stringContaining('Invalid arguments') },
      expect.stringContaining('(image 1)'),
      { temperature: expect.any(Number), conditions: expect.any(String), humidity: expect.any(Number) },
      expect.stringContaining('Resource demo://resource/'),
      expect.stringContaining('Resource 2: This is a base64 blob'),
      expect.stringContaining('completed'),
    ]);
    expect(images).toEqual(['image/png']);
    expect(JSON.stringify(await events(receipt.threadId, 'progress'))).toContain('"total":2');
  },
);

test("a program gets its own variables, none of the worker's, and its credentials do not come back", async () => {
  const env = () => ({ API_TOKEN: 'mandrake-1', REGION: 'north-east', UNSET: undefined });
  const { run } = await startWith(node('all', [programOf('everything'), 'stdio'], { env }));
  const variables = JSON.parse((await run([['all_get-env']])).results[0]);
  expect(variables).toMatchObject({ API_TOKEN: '[redacted]', REGION: 'north-east' });
  expect(Object.keys(variables).filter((name) => /^PERDURE|UNSET/.test(name))).toEqual([]);
});

test('server-filesystem: a file is written and read, a picture is seen once, and a refusal is read', async () => {
  const folder = newFolder();
  const [note, picture] = [join(folder, 'note.txt'), join(folder, 'logo.png')];
  writeFileSync(picture, Buffer.from(MCP_TINY_IMAGE, 'base64'));
  const { run } = await startWith(node('files', [programOf('filesystem'), folder], { trustHints: true }));
  const { results, images } = await run(
    [['files_write_file', { path: note, content: 'Grüße' }]],
    [
      ['files_read_text_file', { path: note }],
      ['files_read_media_file', { path: picture }],
      ['files_read_text_file', { path: join(folder, 'absent.txt') }],
    ],
  );
  expect(results.slice(1)).toEqual([
    { content: 'Grüße' },
    expect.anything(),
    { error: expect.stringContaining('ENOENT') },
  ]);
  expect(images).toEqual(['image/png']);
  expect(JSON.stringify(results)).not.toContain(MCP_TINY_IMAGE.slice(0, 40));
});

test('a dead program is started again, its last call is not repeated, and none outlives the worker', async () => {
  const ledger = join(newFolder(), 'ledger');
  const stack = await startWith(node('fragile', [resolve('test/features/mcp/fragile-server.js'), ledger]), {
    runtime: 'temporal',
  });
  const pid = async () => (await stack.run([['fragile_pid']])).results[0];
  const first = await pid();
  expect(await pid()).toBe(first);
  process.kill(Number(first), 'SIGKILL');
  await eventually(() => !isAlive(first));

  const receipt = await stack.submit([['fragile_pay']], [['fragile_pid']]);
  const [request] = await stack.untilRequests(receipt);
  expect(request.kind).toBe('unknown_outcome');
  await stack.client.respond(request.id, { resolution: 'completed', result: 'Paid' });
  const [, last] = (await stack.seen(receipt)).results;
  expect([readFileSync(ledger, 'utf8'), isAlive(last)]).toEqual(['paid\n', true]);
  await stack.stopWorkers();
  expect(isAlive(last)).toBe(false);
});

test.each([
  [{ command: 'perdure-no-such-program' }, 'the program "perdure-no-such-program" was not found. Install it'],
  [{ command: 'node server.js' }, 'Give "node" alone, and its arguments in `args`'],
  [{ command: 'node', cwd: 'no/such/folder' }, 'its `cwd` is not a folder'],
])('%j fails the Run with what to do', async (options, message) => {
  await expect((await startWith(mcpToolkit({ name: 'shop', ...options }))).run()).rejects.toThrow(message);
});

test('what a program prints as it fails to start is kept for operators, without its credentials', async () => {
  const script = 'console.error(`Rejected ${process.env.API_TOKEN}`)';
  const { run, backend, logs } = await startWith(
    node('shop', ['-e', script], { env: { API_TOKEN: 'mandrake-1' } }),
  );
  await expect(run()).rejects.toThrow(/^The MCP server "shop" cannot be used: its connection closed$/);
  const kept = JSON.stringify([await everythingIn(backend.store, 'default'), logs]);
  expect(kept).toContain('Rejected [redacted]');
  expect(kept).not.toContain('mandrake');
});

test('server-everything: a tool that must run as a task is awaited, and its question is answered', async () => {
  const { submit, untilRequests, client, seen } = await startWith(
    node('all', [programOf('everything'), 'stdio']),
  );
  const receipt = await submit([['all_simulate-research-query', { topic: 'python', ambiguous: true }]]);
  const [{ id, kind }] = await untilRequests(receipt);
  expect(kind).toBe('clarification');
  await client.respond(id, { action: 'accept', content: { interpretation: 'snake' } });
  expect((await seen(receipt)).results).toEqual([expect.stringContaining('snake')]);
});

test('a program that speaks only revision 2026-07-28 is used, and may ask', async () => {
  const toolkit = node('new', [resolve('test/features/mcp/asking-server.js')]);
  const { submit, untilRequests, client, seen } = await startWith(toolkit);
  const receipt = await submit([['new_confirm']]);
  await client.respond((await untilRequests(receipt))[0].id, { action: 'accept' });
  expect((await seen(receipt)).results).toEqual(['accept']);
});
