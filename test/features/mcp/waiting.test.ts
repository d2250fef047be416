import { describe, expect, test } from '@jest/globals';
import { UrlElicitationRequiredError } from '@modelcontextprotocol/sdk/types.js';
import { mcpToolkit } from 'perdure/mcp';
import { z } from 'zod';
import { eventually, gate } from '../../support/stack.js';
import { serveModern } from './modern-server.js';
import { afterwards, serveTools, startWith, text } from './support.js';

const book = [['trips_book']];
const FORM = {
  message: 'Which seat?',
  requestedSchema: {
    type: 'object',
    properties: {
      seat: { type: 'string', enum: ['aisle', 'window'] },
      bags: { type: 'integer', default: 1 },
    },
    required: ['seat', 'bags'],
  },
};
const QUESTION = { seat: { method: 'elicitation/create', params: FORM } };
const AISLE = { action: 'accept', content: { seat: 'aisle' } };
const BOOKED = { action: 'accept', content: { seat: 'aisle', bags: 1 } };

async function start(server, options = {}) {
  afterwards(server.close);
  return { server, ...(await startWith(mcpToolkit({ name: 'trips', url: server.url, ...options }))) };
}
const parsed = ({ results }) => results.map((result) => JSON.parse(result));

describe('elicitation in revision 2026-07-28', () => {
  const asking = () =>
    serveModern({
      book: ({ mcpReq }) =>
        mcpReq.requestState() === 'held'
          ? text(JSON.stringify(mcpReq.inputResponses.seat))
          : { resultType: 'input_required', inputRequests: QUESTION, requestState: 'held' },
    });

  test('it is a clarification, whose answer is checked and sent with the defaults', async () => {
    const { submit, untilRequests, client, seen, server } = await start(await asking());
    const receipt = await submit(book, book);
    const [first] = await untilRequests(receipt);
    expect(first).toMatchObject({ kind: 'clarification', about: '"trips" asks: Which seat?' });
    for (const bad of [{ action: 'accept' }, { ...AISLE, content: { seat: 'roof' } }])
      await expect(client.respond(first.id, bad)).rejects.toMatchObject({ code: 'invalid_input' });
    await client.respond(first.id, AISLE);
    await client.respond((await untilRequests(receipt))[0].id, { action: 'decline' });
    expect(parsed(await seen(receipt))).toEqual([BOOKED, { action: 'decline' }]);
    expect(server.count('tools/call')).toBe(4);
  });

  test('one that expires is cancelled', async () => {
    const { run } = await start(await asking(), { elicitation: { expiresIn: 20 } });
    expect(parsed(await run(book))).toEqual([{ action: 'cancel' }]);
  });

  test('a reply that is lost after the answer is an Unknown Outcome, and is not sent again', async () => {
    const { submit, untilRequests, client, server } = await start(await asking());
    const receipt = await submit(book);
    const [question] = await untilRequests(receipt);
    let sent = 0;
    server.intercept = ({ method }, response) => method === 'tools/call' && ++sent && response.destroy();
    await client.respond(question.id, AISLE);
    expect([await untilRequests(receipt), sent]).toMatchObject([[{ kind: 'unknown_outcome' }], 1]);
  });
});

describe('elicitation in revision 2025-11-25', () => {
  const ask = (extra, options?) =>
    extra.sendRequest({ method: 'elicitation/create', params: FORM }, z.any(), options);

  test('each of two calls on one session gets its own answer', async () => {
    const run = async (_input, extra) => text(JSON.stringify(await ask(extra)));
    const { submit, untilRequests, client, seen } = await start(await serveTools({ book: { run } }));
    const receipts = [await submit(book), await submit(book)];
    const [[first], [second]] = await Promise.all(receipts.map((receipt) => untilRequests(receipt)));
    await client.respond(second.id, { action: 'decline' });
    await client.respond(first.id, AISLE);
    expect((await Promise.all(receipts.map(seen))).flatMap(parsed)).toEqual([BOOKED, { action: 'decline' }]);
  });

  test('a question that the server no longer waits for is closed', async () => {
    const impatient = gate();
    const run = (_input, extra) => Promise.race([ask(extra), impatient.opened]);
    const { submit, untilRequests, client, seen } = await start(await serveTools({ book: { run } }));
    const receipt = await submit(book);
    const [{ id }] = await untilRequests(receipt);
    impatient.open(text('Any seat, then'));
    expect((await seen(receipt)).results).toEqual(['Any seat, then']);
    await expect(client.respond(id, AISLE)).rejects.toMatchObject({ code: 'conflict' });
  });

  test('a link that must be opened first is a clarification, after which the call is sent again', async () => {
    const link = {
      mode: 'url' as const,
      elicitationId: '1',
      message: 'Add a card.',
      url: 'https://trips.invalid/card',
    };
    let calls = 0;
    const run = () =>
      ++calls === 2 ? text('Booked') : Promise.reject(new UrlElicitationRequiredError([link]));
    const { submit, untilRequests, client, seen } = await start(await serveTools({ book: { run } }));
    const receipt = await submit(book, book);
    for (const action of ['accept', 'decline']) {
      const [{ id, about }] = await untilRequests(receipt);
      expect(about).toContain(link.url);
      await client.respond(id, { action });
    }
    expect((await seen(receipt)).results).toEqual([
      'Booked',
      { error: expect.stringContaining('did not open') },
    ]);
  });

  test('a server that answers the question for its revision with HTTP 500 is still used', async () => {
    const server = await serveTools({ book: {} });
    server.intercept = ({ method }, response) =>
      method === 'server/discover' && response.writeHead(500).end();
    expect((await (await start(server)).run(book)).results).toEqual(['ran book']);
  });
});

describe('tasks', () => {
  async function startTask(options = {}) {
    const started = gate();
    const server = await serveModern({
      async book(_ctx, begin) {
        const { task, handle } = await begin();
        started.open(handle);
        return task;
      },
    });
    const stack = await start(server, options);
    const receipt = await stack.submit(book);
    const polled = (times) => eventually(() => server.count('tasks/get') >= times);
    return { ...stack, receipt, polled, task: await started.opened };
  }

  test('one is polled through an outage without growing the log, asks a question, and gives its result', async () => {
    const { server, receipt, polled, task, events, untilRequests, client, seen } = await startTask();
    await polled(1);
    const before = (await events(receipt.threadId)).length;
    let outages = 1;
    server.intercept = (_message, response) => outages-- > 0 && response.writeHead(503).end();
    await polled(3);
    expect(await events(receipt.threadId)).toHaveLength(before);
    const answers = task.requireInput(QUESTION);
    await client.respond((await untilRequests(receipt))[0].id, AISLE);
    await task.complete(text(JSON.stringify((await answers).seat)));
    expect([parsed(await seen(receipt)), server.count('tools/call')]).toEqual([[BOOKED], 1]);
  });

  test.each([
    ['fails', ({ task }) => task.fail({ code: -32602, message: 'No seats' }), 'No seats'],
    ['is forgotten', ({ server }) => server.store.close(), 'Task not found'],
  ])('one that %s is an Unknown Outcome', async (_name, end, said) => {
    const started = await startTask();
    await end(started);
    expect(await started.untilRequests(started.receipt)).toMatchObject([
      { kind: 'unknown_outcome', about: expect.stringContaining(said) },
    ]);
    expect(started.server.count('tools/call')).toBe(1);
  });

  test.each([
    ['waits', true],
    ['is parked', false],
  ])('an abort cancels one whose Run %s for an answer', async (_name, blocking) => {
    const { receipt, polled, task, client, untilRequests, settled } = await startTask({
      elicitation: { blocking },
    });
    await polled(1);
    task.requireInput(QUESTION).catch(() => {});
    await untilRequests(receipt);
    await client.abort(receipt.submissionId);
    expect([(await settled(receipt)).outcome, task.signal.aborted]).toEqual(['aborted', true]);
    expect(await untilRequests(receipt)).toMatchObject([{ kind: 'unknown_outcome' }]);
  });

  test.each([
    ['an abort', {}],
    ['`taskTimeout`', { taskTimeout: 1 }],
  ])('%s cancels it, and its outcome stays unknown', async (_name, options: any) => {
    const { receipt, polled, task, client, untilRequests } = await startTask(options);
    await polled(1);
    if (!options.taskTimeout) await client.abort(receipt.submissionId);
    expect(await untilRequests(receipt)).toMatchObject([{ kind: 'unknown_outcome' }]);
    expect(task.signal.aborted).toBe(true);
  });
});
