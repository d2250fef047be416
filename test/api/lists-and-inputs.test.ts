import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { defineEventSource } from 'perdure';
import { z } from 'zod';
import { untilDelivered, soon } from '../features/schedules/support.js';
import { eventually, startStack } from '../support/stack.js';
import { apiKeys, clientsOf, desk, firstRequest, model, refusal, tool } from './auth/support.js';

const doubtful = tool('doubtful', {
  approval: true,
  run: () => Promise.reject(new Error('The line dropped')),
});
const slowCall: any = {};
const slowResult = new Promise((resolve) => Object.assign(slowCall, { resolve }));
const slow = tool('slow', { approval: true, run: () => slowResult });
const tickets = defineEventSource({
  name: 'tickets',
  event: z.object({ queue: z.string() }),
  partition: ({ queue }) => queue,
  authorize: () => true,
});

let stack, as;
beforeAll(async () => {
  const agents = [{ ...desk, tools: [...desk.tools, doubtful, slow] }];
  stack = await startStack(
    { model, agents, eventSources: [tickets], auth: { apiKeys } },
    { runtime: 'ephemeral' },
  );
  as = clientsOf(stack.url);
});
afterAll(() => stack.stop());

const ids = (rows) => rows.map(({ id }) => id);
const found = async (query, client = as.owner) => ids((await client.threads(query)).threads);

describe('Threads', () => {
  test('a message moves its Thread to the top of the list by activity, in pages and in a search', async () => {
    for (const threadId of ['a', 'b', 'c', 'a']) await as.colleague.run('desk', 'pear', { threadId });
    expect(await found({}, as.colleague)).toEqual(['c', 'b', 'a']);
    expect(await found({ order: 'active', q: 'pear' }, as.colleague)).toEqual(['a', 'c', 'b']);
    const { next } = await as.colleague.threads({ order: 'active', limit: 1 });
    expect(await found({ order: 'active', after: next }, as.colleague)).toEqual(['c', 'b']);

    await as.operator.takeOver('b', {});
    await as.operator.writeAsStaff('b', 'Hello');
    expect(await found({ order: 'active' }, as.colleague)).toEqual(['b', 'a', 'c']);
  });

  test("a person's answer moves a Thread up, and so does the end of its Run", async () => {
    const request = await firstRequest(as.both, await as.both.submit('desk', 'slow', { threadId: 'asking' }));
    const top = async () => (await found({ order: 'active' }, as.both))[0];
    await as.both.run('desk', 'hello', { threadId: 'later' });
    expect(await top()).toBe('later');
    await as.approver.respond(request.id, { approved: true });
    expect(await top()).toBe('asking');

    await as.both.run('desk', 'hello', { threadId: 'later' });
    expect(await top()).toBe('later');
    slowCall.resolve('done');
    await as.both.settlement(request.submissionId);
    expect(await top()).toBe('asking');
  });

  test('a fork names its source, and has the title and the words of the past that it holds', async () => {
    for (const input of ['stressed', 'walnut']) await as.owner.run('desk', input, { threadId: 'source' });
    const [first, second] = (await as.owner.events('source')).events.filter(({ type }) => type === 'input');
    await as.owner.fork('source', { threadId: 'half', before: second.offset });
    await as.owner.fork('source', { threadId: 'bare', before: first.offset });
    await as.owner.fork('half', { threadId: 'again' });
    for (const threadId of ['half', 'bare']) await as.owner.run('desk', 'next', { threadId });

    expect(await as.owner.thread('source')).toMatchObject({ forkedFrom: null });
    expect(await as.owner.thread('half')).toMatchObject({ forkedFrom: 'source', summary: 'stressed' });
    expect(await as.owner.thread('again')).toMatchObject({ forkedFrom: 'half', summary: 'stressed' });
    expect(await as.owner.thread('bare')).toMatchObject({ summary: 'next' });
    expect(await found({ q: 'stressed desserts' })).toEqual(['again', 'half', 'source']);
    expect(await found({ q: 'walnut' })).toEqual(['source']);
  });
});

describe('submitting', () => {
  test('`expect: new` joins no conversation, and its repeat gets its Receipt', async () => {
    const how = { threadId: 'once', expect: 'new', idempotencyKey: 'first' };
    const receipt = await as.owner.submit('desk', 'hello', how);
    expect(await as.owner.submit('desk', 'hello', how)).toEqual(receipt);
    expect(await refusal(as.owner.submit('desk', 'hello', { ...how, idempotencyKey: 'second' }))).toBe(
      'conflict',
    );
  });

  test('`expect: new` joins no imported conversation', async () => {
    const messages = [{ role: 'user', content: 'From the old system' }];
    await as.operator.importThread('imported', { agent: 'desk', messages });
    const joining = as.operator.submit('desk', 'hello', { threadId: 'imported', expect: 'new' });
    expect(await refusal(joining)).toBe('conflict');
  });

  test('`expect: existing` does not open an erased Thread again', async () => {
    const { threadId } = await as.owner.run('desk', 'hello');
    expect((await as.owner.run('desk', 'more', { threadId, expect: 'existing' })).outcome).toBe('completed');
    await as.owner.eraseThread(threadId);
    expect(await refusal(as.owner.submit('desk', 'more', { threadId, expect: 'existing' }))).toBe(
      'not_found',
    );
    expect(await refusal(as.owner.thread(threadId))).toBe('not_found');
  });

  test.each(['', '  ', '\r\n\t\u00a0\ufeff'])(
    'the input %j is refused, unless a file comes with it',
    async (input) => {
      const blank = { message: 'input: Must not be empty or only spaces' };
      await expect(as.owner.submit('desk', input)).rejects.toMatchObject(blank);
      await expect(as.owner.createSchedule({ agent: 'desk', input, every: '1h' })).rejects.toMatchObject(
        blank,
      );
      const files = [{ name: 'note.txt', data: Buffer.from('A note') }];
      expect((await as.owner.run('desk', input, { files })).outcome).toBe('completed');
    },
  );

  test("a queued Submission's input is read by those who read its Thread", async () => {
    const waiting = await as.owner.submit('desk', 'refund');
    const { submissionId } = await as.owner.submit('desk', 'Hello?', { threadId: waiting.threadId });
    expect(await as.owner.submissionInput(submissionId)).toEqual({
      input: 'Hello?',
      files: [],
      principalId: 'owner',
    });
    expect(await refusal(as.colleague.submissionInput(submissionId))).toBe('not_found');
  });
});

describe('Requests', () => {
  const asked = async (input) => firstRequest(as.owner, await as.owner.submit('desk', input));
  const callOf = (client, { id }) =>
    eventually(async () => {
      const { call } = await client.request(id);
      return call.outcome !== 'pending' && call;
    });

  test('each says whether its reader may answer it', async () => {
    const { id, mayAnswer } = await asked('refund');
    expect([mayAnswer, (await as.approver.request(id)).mayAnswer]).toEqual([false, true]);
  });

  test('an approval shows how its call ended, and its result to the one who approved it', async () => {
    const request = await asked('refund');
    await as.approver.respond(request.id, { approved: true });
    expect(await callOf(as.approver, request)).toEqual({ outcome: 'completed', result: 'done' });
    expect(await callOf(as.both, request)).toEqual({ outcome: 'completed' });
    expect(await refusal(as.approver.thread(request.threadId))).toBe('not_found');
  });

  test('a call in doubt is not shown as running, and a denied one has no outcome', async () => {
    const [doubted, denied] = [await asked('doubtful'), await asked('refund')];
    await as.approver.respond(doubted.id, { approved: true });
    expect(await callOf(as.approver, doubted)).toEqual({ outcome: 'unknown' });
    expect((await as.approver.respond(denied.id, { approved: false })).call).toBeUndefined();
  });

  test.each(['approver', 'operator'])("an %s's pages can start at the newest", async (name) => {
    const oldestFirst = ids((await as[name].requests({ status: 'answered' })).requests);
    const query = { status: 'answered', order: 'newest' };
    const first = await as[name].requests({ ...query, limit: 2 });
    const rest = await as[name].requests({ ...query, after: first.next });
    expect(rest.requests).not.toEqual([]);
    expect(ids([...first.requests, ...rest.requests])).toEqual(oldestFirst.reverse());
  });
});

describe('Schedules and Subscriptions', () => {
  test("a firing says how its Run ended, and `all` lists others' Schedules to an operator alone", async () => {
    const schedule = await as.owner.createSchedule({ agent: 'desk', input: 'whoami', at: soon() });
    const [{ receipt }] = await untilDelivered(as.owner, schedule);
    await as.owner.settlement(receipt.submissionId);
    const { firings } = await as.owner.firings(schedule.id);
    expect(firings[0].run).toEqual({ status: 'settled', outcome: 'completed' });

    const listed = async (name, query?) => ids((await as[name].schedules(query)).schedules);
    expect(await listed('operator', { all: true })).toEqual([schedule.id]);
    expect(await listed('operator')).toEqual([]);
    for (const name of ['colleague', 'rival']) expect(await listed(name, { all: true })).toEqual([]);
  });

  test('spaces around a partition do not stop its deliveries', async () => {
    const subscription = await as.owner.createSubscription({
      agent: 'desk',
      source: 'tickets',
      partition: ' eu ',
    });
    await as.operator.publishEvent('tickets', { queue: 'eu' });
    expect(await untilDelivered(as.owner, subscription)).toHaveLength(1);
  });
});
