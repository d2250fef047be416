import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { startStack } from '../support/stack.js';
import { config, send } from './support.js';

let stack;
beforeAll(async () => {
  stack = await startStack(config, { runtime: 'ephemeral' });
  await stack.client.run('text', 'Hi', { threadId: 'open' });
});
afterAll(() => stack.stop());

const HI = { agent: 'text', input: 'Hi' };
const nested = (depth) => `{"agent": "text", "input": ${'['.repeat(depth)}${']'.repeat(depth)}}`;
const SIXTY_MB = 60_000_000;

test.each([
  ['broken JSON', '/submissions', '{"agent": ', 400, 'not valid JSON'],
  ['Latin-1', '/submissions', Buffer.from('{"agent": "text", "input": "café"}', 'latin1'), 400, 'not UTF-8'],
  ['a wait with a unit', '/submissions/none?wait=30s', undefined, 400, 'wait: Expected a number of seconds'],
  ['an empty body', '/submissions', '', 400, 'agent: '],
  ['a body that is no object', '/submissions', '[]', 400, 'expected object'],
  ['no input', '/submissions', { agent: 'text' }, 400, 'input: '],
  ['a mistyped field', '/submissions', { ...HI, threadid: 'a' }, 400, 'threadid'],
  ['an unknown delivery', '/submissions', { ...HI, delivery: 'followup' }, 400, 'follow_up'],
  ['an unknown model', '/submissions', { ...HI, model: 'constructor' }, 400, 'model: There is no model'],
  ['an unknown agent', '/submissions', { ...HI, agent: '__proto__' }, 404, 'The agents are "text", "order"'],
  [
    'an input that does not fit',
    '/submissions',
    { agent: 'order', input: { id: 'a', lines: [1, 'x'] } },
    400,
    'input.lines.1: ',
  ],
  ['nesting past the limit', '/submissions', nested(200_000), 400, 'input: Nested more than 128 deep'],
  [
    "another agent's Thread",
    '/threads/open/submissions',
    { ...HI, agent: 'large' },
    409,
    'belongs to the agent "text"',
  ],
  ['a long Thread id', `/threads/${'x'.repeat(201)}/submissions`, HI, 400, 'threadId: Must be at most 200'],
  ['NUL in a Thread id', '/threads/a%00b/submissions', HI, 400, 'threadId: Must not hold control'],
  ['a broken escape', '/threads/%E0%A4/submissions', HI, 400, 'decode'],
  ['an unknown Thread', '/threads/none/events', undefined, 404, 'no Thread "none"'],
  ['an unknown Submission', '/submissions/none', undefined, 404, 'no Submission "none"'],
  ['NUL in a Submission id', '/submissions/a%00b', undefined, 400, 'id: '],
  ['an abort of nothing', '/submissions/none/abort', '', 404, 'no Submission "none"'],
  ['an unknown Request', '/requests/none/response', { payload: true }, 404, 'no Request "none"'],
  ['an answer outside `payload`', '/requests/none/response', { approved: true }, 400, 'payload'],
  ['a negative offset', '/threads/open/events?after=-1', undefined, 400, 'after: '],
  ['a huge offset', '/threads/open/events?after=1e30', undefined, 400, 'after: '],
  ['a limit of zero', '/threads?limit=0', undefined, 400, 'limit: '],
  ['an unknown route', '/submission', HI, 404, 'no route POST /v1/submission'],
])('%s is a problem document that names the cause', async (_, path, body, status, cause) => {
  const reply = await send(`${stack.url}/v1${path}`, body);
  expect(reply.headers.get('content-type')).toMatch(/^application\/problem\+json/);
  expect(reply).toMatchObject({
    status,
    body: { status, title: expect.any(String), detail: expect.stringContaining(cause) },
  });
});

test('a refusal lists at most ten fields, and the client throws them', async () => {
  const refusal = await stack.client
    .submit('order', { id: 'a', lines: Array(5000).fill('x') })
    .catch((error) => error);
  expect(refusal).toMatchObject({ name: 'PerdureError', code: 'invalid_input' });
  expect(refusal.fields.map(({ field }) => field)).toEqual(
    [...Array(10).keys()].map((n) => `input.lines.${n}`),
  );
});

test.each(['', '.', '..'])(
  'the client refuses the Thread id %j, which a URL would drop',
  async (threadId) => {
    await expect(stack.client.submit('text', 'Hi', { threadId })).rejects.toMatchObject({
      code: 'invalid_input',
    });
  },
);

test('a 60 MB body is a 413 before any of it is read', async () => {
  const posting = request(`${stack.url}/v1/submissions`, {
    method: 'POST',
    headers: { 'content-length': SIXTY_MB },
  });
  posting.flushHeaders();
  const [response] = await once(posting, 'response');
  expect(await json(response)).toMatchObject({ status: 413, detail: expect.stringContaining('16 MiB') });
  posting.destroy();
});

test('60 MB is a 413 through the client too, and when it is sent in chunks or compressed', async () => {
  const input = 'x'.repeat(SIXTY_MB);
  await expect(stack.client.submit('text', input)).rejects.toMatchObject({ code: 'too_large' });
  const post = (how) =>
    fetch(`${stack.url}/v1/submissions`, { method: 'POST', ...how }).then(({ status }) => status);
  expect(await post({ body: new Blob([input]).stream(), duplex: 'half' })).toBe(413);
  expect(await post({ body: gzipSync(input, { level: 1 }), headers: { 'content-encoding': 'gzip' } })).toBe(
    413,
  );
});

test('no refusal opened a Thread or logged an error, and the API is still healthy', async () => {
  expect((await stack.client.threads()).threads.map(({ id }) => id)).toEqual(['open']);
  expect(stack.logs.filter(({ level }) => level !== 'info')).toEqual([]);
  for (const path of ['healthz', 'readyz']) expect((await send(`${stack.url}/${path}`)).status).toBe(200);
});
