import { getEventListeners, once } from 'node:events';
import { serve } from '@hono/node-server';
import { getConnInfo } from '@hono/node-server/conninfo';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Hono } from 'hono';
import { createClient, defineAgent } from 'perdure';
import { createFetchHandler } from 'perdure/server';
import { scriptedModel } from 'perdure/testing';
import { eventually, gate, startStack } from '../../support/stack.js';

const slow = gate();
const model = scriptedModel(async ({ input }) => (input === 'slow' ? slow.opened : `Heard ${input.length}`));
const agents = [defineAgent({ id: 'a', instructions: '' })];
const stopping = new AbortController();

let stack, server, url, client, handler;
beforeAll(async () => {
  stack = await startStack({ agents, model }, { runtime: 'ephemeral' });
  handler = createFetchHandler(stack.backend, { basePath: '/api/agents/', signal: stopping.signal });
  const app = new Hono().all('/api/agents/*', (c) =>
    handler(c.req.raw, { remoteAddress: getConnInfo(c).remote.address }),
  );
  server = serve({ fetch: app.fetch, port: 0, hostname: '127.0.0.1', overrideGlobalObjects: false });
  await once(server, 'listening');
  url = `http://127.0.0.1:${server.address().port}/api/agents`;
  client = createClient({ baseUrl: url });
});
afterAll(async () => {
  server.closeAllConnections();
  server.close();
  await stack.stop();
});

/** Each request that is being served listens for the server's stop. */
const beingServed = () => getEventListeners(stopping.signal, 'abort').length;

test('under Hono, the client submits, waits, and gets a large file back whole', async () => {
  const data = Buffer.from('0123456789'.repeat(100_000));
  const file = await client.uploadFile({ name: 'digits.txt', data });
  const receipt = await client.submit('a', 'héllo', { files: [file] });
  expect((await client.settlement(receipt.submissionId)).outcome).toBe('completed');
  const download = await client.downloadFile(receipt.threadId, file.id);
  expect(Buffer.from(await download.arrayBuffer()).equals(data)).toBe(true);
});

test('a chat streams before its answer is ready', async () => {
  const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'slow' }] }];
  const response = await fetch(`${url}/v1/agents/a/chat`, {
    method: 'POST',
    body: JSON.stringify({ id: 'c', messages }),
  });
  expect(response.headers.get('cache-control')).toBe('no-store, no-transform');
  let text = '';
  for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
    text += piece;
    if (text.includes('"start"')) slow.open('At last');
  }
  expect(text).toMatch(/text-delta.*"finish".*\[DONE\]/s);
});

test('a stream ends when its client leaves, whether the host aborts the Request or cancels the body', async () => {
  const path = '/v1/threads/c/events';
  const headers = { accept: 'text/event-stream' };
  const local = { remoteAddress: '127.0.0.1' };
  const [overHono, direct] = [new AbortController(), new AbortController()];
  await fetch(url + path, { headers, signal: overHono.signal });
  await handler(new Request(url + path, { headers, signal: direct.signal }), local);
  const cancelled = await handler(new Request(url + path, { headers }), local);
  await eventually(() => beingServed() === 3);
  overHono.abort();
  direct.abort();
  await cancelled.body.cancel();
  await eventually(() => beingServed() === 0);
});

test('replies with no body, refusals and the base path are as under Express', async () => {
  expect((await fetch(`${url}/v1/agents/a/chat/none/stream`)).status).toBe(204);
  expect((await fetch(`${url}/healthz`, { method: 'HEAD' })).status).toBe(200);
  expect((await (await fetch(`${url}/openapi.json`)).json()).servers).toEqual([{ url: '/api/agents' }]);
  expect(await (await fetch(`${url}/nothing`)).json()).toMatchObject({ status: 404, code: 'not_found' });
  const huge = await fetch(`${url}/v1/submissions`, { method: 'POST', body: 'x'.repeat(17 * 2 ** 20) });
  expect(await huge.json()).toMatchObject({ status: 413 });
});

test('with no `auth`, a Request from an unknown or another address is refused', async () => {
  const request = () => new Request(`${url}/v1/threads`);
  expect(await (await handler(request(), { params: {} })).json()).toMatchObject({
    status: 403,
    detail: expect.stringContaining('Add `auth`'),
  });
  expect((await handler(request(), { remoteAddress: '192.0.2.7' })).status).toBe(403);
});

test("with `auth`, the Request alone is enough, and the host's authenticator reads its cookies", async () => {
  const authenticate = ({ headers }) =>
    headers.cookie === 'session=ada' ? { principal: { id: 'ada' } } : undefined;
  const own = await startStack({ agents, model, auth: { authenticate } }, { runtime: 'ephemeral' });
  try {
    const handle = createFetchHandler(own.backend);
    const submit = (headers) =>
      handle(
        new Request('https://shop.test/v1/submissions', {
          method: 'POST',
          headers,
          body: '{"agent":"a","input":"x"}',
        }),
      );
    expect((await submit({})).status).toBe(401);
    expect((await submit({ cookie: 'session=ada', origin: 'https://other.test' })).status).toBe(403);
    expect((await submit({ cookie: 'session=ada', origin: 'https://shop.test' })).status).toBe(202);
  } finally {
    await own.stop();
  }
});

test('a body that a middleware has read is an error that says so', async () => {
  const request = new Request(`${url}/v1/submissions`, { method: 'POST', body: '{}' });
  await request.json();
  await expect(handler(request)).rejects.toThrow(/already read.*request\.clone/);
});
