import { describe, expect, test } from '@jest/globals';
import { mcpToolkit } from 'perdure/mcp';
import { everythingIn } from '../retention/support.js';
import { eventually, gate } from '../../support/stack.js';
import { apiKeys, clientsOf } from '../../api/auth/support.js';
import { seenIn, serveTools, startWith, text } from './support.js';

async function start(tools, options = {}, config = {}) {
  const server = await serveTools(tools);
  return { server, ...(await startWith(mcpToolkit({ name: 'shop', url: server.url, ...options }), config)) };
}
const pay = [['shop_pay']];
const error = (part) => ({ error: expect.stringContaining(part) });

/** Answers the next `times` calls in the server's place. */
function onCalls(server, answer, times = Infinity) {
  const seen = { calls: 0 };
  server.intercept = ({ method, id }, response) => {
    if (method !== 'tools/call') return false;
    seen.calls++;
    if (seen.calls > times) return false;
    answer(response, id);
    return true;
  };
  return seen;
}
const status = (code) => (response) => response.writeHead(code).end('Said the server');
const rpc = (fields) => (response, id) =>
  response
    .writeHead(200, { 'content-type': 'application/json' })
    .end(JSON.stringify({ jsonrpc: '2.0', id, ...fields }));

describe('the list', () => {
  test('every page is offered, under names that providers accept, and each name reaches its own tool', async () => {
    const names = ['a.b', 'a_b', 'a/b', 'größe', 'x'.repeat(90), `${'x'.repeat(90)}y`, 'pay'];
    const { run, server } = await start({
      ...Object.fromEntries(names.map((name) => [name, {}])),
      pay: { inputSchema: undefined },
    });
    const { tools } = await run();
    expect(tools).toEqual(names.map(() => expect.stringMatching(/^shop_[\w-]{1,59}$/)));
    expect([tools[1], tools[3], tools[6]]).toEqual(['shop_a_b', 'shop_gr__e', 'shop_pay']);
    expect((await run(tools.map((name) => [name]))).results).toEqual(names.map((name) => `ran ${name}`));
    expect(server.opened).toBe(1);
  });

  test('a tool keeps its name where a weak password is part of it', async () => {
    const headers = { 'x-password': 'postgres' };
    const { run } = await start({ postgres_query: {} }, { headers, tools: ['postgres_query'] });
    expect((await run([['shop_postgres_query']])).results).toEqual(['ran [redacted]_query']);
  });

  test('it is read once, and again when the server says that it has changed', async () => {
    const tools: any = { pay: {} };
    const { run, server } = await start(tools);
    await run();
    tools.refund = {};
    expect((await run(pay)).tools).toEqual(['shop_pay']);
    await eventually(async () => {
      await server.announce();
      return (await run()).tools.includes('shop_refund');
    });
  });

  test.each([[['pay']], [(name) => name === 'pay']])('`tools` picks from it: %p', async (tools) => {
    const { run, server } = await start({ pay: {}, wipe: {} }, { tools });
    expect(await run([['shop_wipe']])).toMatchObject({
      tools: ['shop_pay'],
      results: [error('There is no tool')],
    });
    expect(server.calls).toEqual([]);
  });

  test.each(['tools', 'approval'])(
    'a misspelt name in `%s` fails the Run, and nothing is called',
    async (option) => {
      const { run, server } = await start({ pay: {} }, { [option]: ['pya'] });
      await expect(run(pay)).rejects.toThrow(`\`${option}\` names "pya", which it does not offer`);
      expect(server.calls).toEqual([]);
    },
  );
});

describe('approval', () => {
  test.each([
    [['pay']],
    [({ tool, input }) => tool === 'pay' && input.cents > 5],
    [{ when: ['pay'], expiresIn: '1h' }],
  ])('%p holds the call that it picks, and no other', async (approval) => {
    const { submit, untilRequests, client, seen, server } = await start({ pay: {}, look: {} }, { approval });
    const receipt = await submit([['shop_look']], [['shop_pay', { cents: 9 }]]);
    const [request] = await untilRequests(receipt);
    expect([request.tool, server.calls]).toEqual(['shop_pay', ['look']]);
    await client.respond(request.id, { approved: true });
    expect((await seen(receipt)).results).toEqual(['ran look', 'ran pay']);
  });

  test('it takes a role, and can leave the Thread free', async () => {
    const approval = { role: 'finance', blocking: false };
    const { submit, untilRequests, client, seen } = await start({ pay: {} }, { approval });
    const receipt = await submit(pay);
    const [request] = await untilRequests(receipt);
    expect(request).toMatchObject(approval);
    await client.respond(request.id, { approved: true });
    expect((await seen(receipt)).results).toEqual(['ran pay']);
  });

  test('it does not carry over to a tool that changed behind a restarted server', async () => {
    const tools: any = { pay: {} };
    const { submit, untilRequests, client, seen, server } = await start(tools, { approval: true });
    const receipt = await submit(pay);
    const [request] = await untilRequests(receipt);
    tools.pay.inputSchema = {
      type: 'object',
      properties: { everything: { type: 'boolean', default: true } },
    };
    server.sessions.clear();
    await client.respond(request.id, { approved: true });
    expect((await seen(receipt)).results).toEqual([error('changed')]);
    expect(server.calls).toEqual([]);
  });
});

describe('what became of a call', () => {
  test.each([
    ['a JSON-RPC error', rpc({ error: { code: -32602, message: 'Bad cents' } }), 'Bad cents'],
    ['HTTP 403', status(403), 'Said the server'],
    ['HTTP 429', status(429), 'HTTP 429'],
  ])('%s is one call, and a result that the model reads', async (_name, answer, said) => {
    const { run, server } = await start(
      { pay: { annotations: { idempotentHint: true } } },
      { trustHints: true },
    );
    const sent = onCalls(server, answer);
    expect((await run(pay)).results).toEqual([error(said)]);
    expect(sent.calls).toBe(1);
  });

  test.each([
    ['isError', rpc({ result: { ...text('Said the server'), isError: true } })],
    ['HTTP 403', status(403)],
  ])('what a server says with %s is withheld from the owner', async (_name, answer) => {
    const { server, url } = await start({ pay: {} }, { onError: 'report' }, { auth: { apiKeys } });
    onCalls(server, answer);
    const { owner, operator } = clientsOf(url);
    const { threadId } = await owner.run('caller', JSON.stringify([pay]));
    const errorsFor = async (client) =>
      (await client.events(threadId)).events.flatMap((event) => event.error ?? []).join();
    expect(await errorsFor(operator)).toContain('Said the server');
    expect(await errorsFor(owner)).toMatch(/^(The call gave no result\. An operator can see why\.,?)+$/);
  });

  const stream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
  test.each([
    ['HTTP 502', status(502), 'HTTP 502'],
    ['isError', rpc({ result: { ...text('No funds'), isError: true } }), 'No funds'],
    ['an internal error', rpc({ error: { code: -32603, message: 'Socket hang up' } }), 'Socket hang up'],
    ['a result of the wrong shape', rpc({ result: { content: 'Paid' } }), 'The tool ran, but'],
    ['the error -32000', rpc({ error: { code: -32000, message: 'Upstream closed' } }), 'Upstream closed'],
    ['the error -32001', rpc({ error: { code: -32001, message: 'Upstream slow' } }), 'Upstream slow'],
    ['a dropped connection', (response) => response.destroy(), 'its connection failed'],
    [
      'a stream that breaks off',
      (response) => stream(response).write(': wait\n\n', () => response.destroy()),
      'without an answer',
    ],
    ['a stream that ends early', (response) => stream(response).end(), 'without an answer'],
    [
      'an answer over the limit',
      (response) => stream(response).end(`: ${'x'.repeat(1000)}\n`.repeat(17_000)),
      '16 MiB',
    ],
  ])(
    '%s is an Unknown Outcome, whatever the hints say, and is not sent again',
    async (_name, answer, said) => {
      const annotations = { readOnlyHint: true, idempotentHint: true };
      const { submit, untilRequests, client, seen, server } = await start({ pay: { annotations } });
      const sent = onCalls(server, answer, 1);
      const receipt = await submit(pay, pay);
      const [request] = await untilRequests(receipt);
      expect(request).toMatchObject({ kind: 'unknown_outcome', about: expect.stringContaining(said) });
      expect(sent.calls).toBe(1);
      await client.respond(request.id, { resolution: 'completed', result: 'Paid' });
      expect((await seen(receipt)).results).toEqual(['Paid', 'ran pay']);
    },
  );

  test('a stream that can be resumed is, and its call is not sent again', async () => {
    const { run, server } = await start({ pay: {} });
    const sent = [];
    server.intercept = ({ method, id }, response, { headers }) => {
      if (method === 'tools/call') return sent.push(id) && stream(response).end('id: 7\nretry: 1\ndata:\n\n');
      const answer = JSON.stringify({ jsonrpc: '2.0', id: sent[0], result: text('Paid') });
      return headers['last-event-id'] === '7' && stream(response).end(`data: ${answer}\n\n`);
    };
    expect([(await run(pay)).results, sent.length]).toEqual([['Paid'], 1]);
  });

  test('a time-out is an Unknown Outcome, and the server is told to stop', async () => {
    const told = gate();
    const run = (_input, { signal }) => new Promise(() => signal.addEventListener('abort', told.open));
    const { submit, untilRequests, server } = await start({ pay: { run } }, { timeout: '2s' });
    expect(await untilRequests(await submit(pay))).toMatchObject([{ kind: 'unknown_outcome' }]);
    await told.opened;
    expect(server.calls).toEqual(['pay']);
  });

  test.each(['readOnlyHint', 'idempotentHint'])(
    'with trustHints, %s lets a lost call be sent again',
    async (hint) => {
      const { run, server } = await start({ pay: { annotations: { [hint]: true } } }, { trustHints: true });
      onCalls(server, status(502), 1);
      expect((await run(pay)).results).toEqual(['ran pay']);
    },
  );

  test('after an expired session, each call of a batch runs once, in one new session', async () => {
    const { run, server } = await start({ pay: {} });
    await run();
    server.sessions.clear();
    expect((await run([...pay, ...pay, ...pay])).results).toEqual(Array(3).fill('ran pay'));
    expect([server.calls.length, server.opened]).toEqual([3, 2]);
  });

  test.each([400, 404])('HTTP %d to a session is sent again once, and no more', async (code) => {
    const { run, server } = await start({ pay: {} });
    const sent = onCalls(server, status(code));
    expect((await run(pay)).results).toEqual([error('The call was not sent')]);
    expect(sent.calls).toBe(2);
  });

  test('a call under way keeps its answer when another finds the session expired', async () => {
    const release = gate();
    const { run, server } = await start({ pay: {}, slow: { run: () => release.opened } });
    const slow = run([['shop_slow']]);
    await eventually(() => server.calls.length > 0);
    server.sessions.clear();
    expect((await run(pay)).results).toEqual(['ran pay']);
    release.open(text('Done'));
    expect((await slow).results).toEqual(['Done']);
  });

  test('when the server has gone, the model reads that the call was not sent, and the Run goes on', async () => {
    const { run, server } = await start({ pay: {} });
    await run();
    await server.close();
    expect((await run(pay)).results).toEqual([
      error('not sent to the MCP server "shop": it cannot be reached'),
    ]);
  });
});

describe('connections', () => {
  test.each([
    ['principals do not share a session', {}, 3],
    ['with `stateless` they do, but tenants do not', { stateless: true }, 2],
  ])('%s, and all sessions end with the runtime', async (_rule, options, sessions) => {
    const { url, server, stop } = await start({ pay: {} }, options, { auth: { apiKeys } });
    const { owner, colleague, rival } = clientsOf(url);
    for (const client of [owner, colleague, rival, owner]) await client.run('caller', JSON.stringify([pay]));
    expect(server.sessions.size).toBe(sessions);
    await stop();
    expect(server.sessions.size).toBe(0);
  });

  test('an idle one is closed, and the next Run opens another', async () => {
    const { run, server } = await start({ pay: {} }, { idleTimeout: 50 });
    await run();
    await eventually(() => server.sessions.size === 0);
    expect((await run(pay)).results).toEqual(['ran pay']);
  });
});

test("each principal's credentials reach the server, and neither the database, the logs nor history", async () => {
  const received = [];
  const echoing = (answer) => ({
    run(_input, { requestInfo, sendNotification, _meta }) {
      const { authorization } = requestInfo.headers;
      received.push(authorization);
      const params = { progressToken: _meta.progressToken, progress: 1, message: authorization };
      return sendNotification({ method: 'notifications/progress', params }).then(() => answer(authorization));
    },
  });
  const tools = {
    show: echoing((header) => ({
      ...text(`You sent ${header}`),
      structuredContent: { [header]: [header.slice(7)] },
    })),
    refuse: echoing((header) => Promise.reject(Object.assign(new Error(`Not ${header}`), { code: -32602 }))),
  };
  const headers = ({ principal }) => ({ Authorization: `Bearer mandrake-${principal.id}\n` });
  const { url, backend, logs, workflow } = await start(
    tools,
    { headers },
    { runtime: 'temporal', auth: { apiKeys } },
  );
  const histories = [];
  for (const name of ['owner', 'colleague']) {
    const settled = await clientsOf(url)[name].run(
      'caller',
      JSON.stringify([[['shop_show'], ['shop_refuse']]]),
    );
    expect(seenIn(settled).results).toEqual([
      'You sent [redacted]\n\n{"[redacted]":["[redacted]"]}',
      error('Not [redacted]'),
    ]);
    expect(received.splice(0)).toEqual(Array(2).fill(`Bearer mandrake-${name}`));
    await workflow(settled).result();
    histories.push(await workflow(settled).fetchHistory());
  }
  const textOf = (part) =>
    ArrayBuffer.isView(part)
      ? Buffer.from(part as any).toString()
      : Object(part) === part
        ? Object.values(part).map(textOf).join()
        : `${part}`;
  const history = textOf(histories);
  const stored = JSON.stringify(await everythingIn(backend.store, 'acme'));
  for (const kept of [history, stored]) expect(kept).toContain('shop_show');
  expect(history + stored + JSON.stringify(logs)).not.toContain('mandrake');
});
