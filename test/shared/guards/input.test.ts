import { afterAll, beforeAll, expect, test } from '@jest/globals';
import {
  clarificationTool,
  createEphemeralRuntime,
  defineAgent,
  defineBackgroundWorker,
  defineEventSource,
  defineSubagent,
  defineTool,
} from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { expireUploads } from '../../../store/files/uploads.js';
import { digestOf } from '../../../shared/hash.js';
import { tool } from '../../api/auth/support.js';
import { outputOf, soon, untilDelivered } from '../../features/schedules/support.js';
import { eventually, startStack } from '../../support/stack.js';
import { CARD, placesHolding, REDACTED, spyGuard } from './support.js';

const { guard, timesSeen } = spyGuard();

/** Calls the tool that its input names. Otherwise it repeats the last thing that it read. */
const model = scriptedModel(({ messages, tools }: any) => {
  const { role, text } = messages.at(-1);
  if (role !== 'user' || !tools.includes(text)) return text;
  return { toolCalls: [{ name: text, input: { question: 'Which card?', input: 'ask_user' } }] };
});

const helper = defineAgent({ id: 'helper', instructions: 'Help.', tools: [clarificationTool()] });
const desk = defineAgent({
  id: 'desk',
  instructions: 'Serve.',
  guards: { input: guard },
  tools: [
    clarificationTool(),
    defineTool({ name: 'scan', description: 'Scan a card.', input: z.looseObject({}) }),
    tool('refund', { approval: true }),
    defineSubagent({ name: 'delegate', description: 'Hand over.', agent: helper }),
    defineBackgroundWorker({ name: 'dig', description: 'Work.', agent: helper }),
  ],
});
const form = defineAgent({
  id: 'form',
  instructions: 'Serve.',
  input: z.object({ note: z.string().transform((note) => note.replace('secret', '***')) }),
});
const eventSources = [defineEventSource({ name: 'mail', event: z.string(), input: (to) => `${to} ${CARD}` })];

let stack, client;
beforeAll(async () => {
  stack = await startStack({ model, agents: [desk, form], eventSources, mcp: true });
  ({ client } = stack);
});
afterAll(() => stack.stop());

const post = (path, body) => fetch(stack.url + path, { method: 'POST', body: JSON.stringify(body) });
const chat = (id, text, more = {}) =>
  post('/v1/agents/desk/chat', {
    id,
    messages: [{ id: 'm1', role: 'user', parts: [{ type: 'text', text }] }],
    ...more,
  });

async function dropShortLivedUploads() {
  const { store } = stack.backend;
  await store.db
    .updateTable('files')
    .set({ expiresAt: soon() })
    .where('expiresAt', '<', soon(61_000))
    .execute();
  await expireUploads(store);
}

test('the model reads what the guard returns, and the decision is on the input', async () => {
  const { output, threadId } = await client.run('desk', `Pay with ${CARD}`);
  await client.run('desk', 'Thanks', { threadId });
  expect(output).toMatch(REDACTED);
  expect((await stack.events(threadId, 'input')).map(({ guard }) => guard.decision)).toEqual([
    'changed',
    'passed',
  ]);
});

test('a retry gets its Receipt without a second decision, and another message under its key is refused', async () => {
  const how = { idempotencyKey: 'retried' };
  const first = await client.submit('desk', `retried ${CARD}`, how);
  expect(await client.submit('desk', `retried ${CARD}`, how)).toEqual(first);
  expect(timesSeen('retried')).toBe(1);
  await expect(client.submit('desk', `changed ${CARD}`, how)).rejects.toMatchObject({ code: 'conflict' });
});

test('a double click makes one Submission, though the guard gives each a token of its own', async () => {
  const submit = () => client.submit('desk', `twice ${CARD}`, { idempotencyKey: 'twice' });
  const [first, second] = await Promise.all([submit(), submit()]);
  expect(second).toEqual(first);
});

test('the stored digest does not let a guess at the redacted number be checked', async () => {
  const digestFor = async (input) => {
    const { submissionId } = await client.run('desk', input);
    const rows = stack.backend.store.db.selectFrom('submissions').select('bodyDigest');
    return (await rows.where('id', '=', submissionId).executeTakeFirst()).bodyDigest;
  };
  const digest = await digestFor(`Card ${CARD}`);
  expect(digest).toBe(await digestFor('Card 5500000000000004'));
  expect(digest).not.toBe(
    digestOf({ agentId: 'desk', input: `Card ${CARD}`, delivery: 'queue', model: null }),
  );
});

test('a blocked input is a 400 that the log records once, and the Thread goes on', async () => {
  const how = { threadId: 'blocked', idempotencyKey: 'blocked' };
  const refusal = { code: 'invalid_input', message: 'That is not allowed here' };
  await expect(client.submit('desk', `forbidden once ${CARD}`, how)).rejects.toMatchObject(refusal);
  await expect(client.submit('desk', `forbidden once ${CARD}`, how)).rejects.toMatchObject(refusal);
  expect(timesSeen('forbidden once')).toBe(1);
  expect(await stack.events('blocked', 'input_blocked')).toMatchObject([{ reason: refusal.message }]);
  expect(await client.run('desk', 'Sorry', { threadId: 'blocked' })).toMatchObject({ output: 'Sorry' });
});

test('a guard that breaks lets nothing in: it is a 503, and the log says where it broke', async () => {
  const response = await post('/v1/submissions', { agent: 'desk', input: `outage ${CARD}` });
  expect(response.status).toBe(503);
  expect(await response.text()).not.toContain(CARD);
  expect(JSON.stringify(stack.logs)).toMatch(/It threw TypeError at .*support/);
});

test('steering, the chat, its edits and MCP are guarded, and a regenerated answer is not guarded again', async () => {
  const steered = await client.run('desk', `Use ${CARD}`, { delivery: 'steer' });
  const params = { name: 'desk', arguments: { input: CARD } };
  const replies = [
    steered.output,
    await (await chat('talk', `Use ${CARD}`)).text(),
    await (await chat('talk', `Rather ${CARD}`, { messageId: 'm1' })).text(),
    await (await chat('talk', '', { trigger: 'regenerate-message' })).text(),
    await (await post('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/call', params })).text(),
  ];
  for (const reply of replies) expect(reply).toContain('rd');
  expect((await stack.events('talk', 'model_output')).map(({ content }) => content)).toEqual(
    Array(3).fill(expect.stringMatching(REDACTED)),
  );
  expect(timesSeen('Rather')).toBe(1);
});

test("attachments, a file's name and a text file's content are guarded, and its upload is dropped", async () => {
  const { threadId } = await client.run('desk', 'See these', {
    attachments: [{ type: 'note', id: 'n1', properties: { title: `Card ${CARD}` } }],
    files: [{ name: `${CARD}.txt`, data: Buffer.from(`Statement of ${CARD}`) }],
  });
  const [{ files, elements }] = await stack.events(threadId, 'input');
  const content = await (await client.downloadFile(threadId, files[0].id)).text();
  for (const text of [files[0].name, elements[0].properties.title, content]) expect(text).toMatch(REDACTED);
  await dropShortLivedUploads();
});

test('a text file that a retry or a refused chat message brings is dropped too', async () => {
  const files = (word) => [{ name: 'bill.txt', data: Buffer.from(`${word} bill of ${CARD}`) }];
  for (const word of ['changed', 'changed', 'forbidden', 'forbidden'])
    await client.run('desk', 'See this', { files: files(word), idempotencyKey: word }).catch(() => {});
  const parts = [{ type: 'file', url: `data:text/plain,outage of ${CARD}` }];
  expect((await chat('refused', '', { messages: [{ id: 'm1', role: 'user', parts }] })).status).toBe(503);
  expect(['changed bill', 'forbidden bill'].map(timesSeen)).toEqual([1, 1]);

  await dropShortLivedUploads();
  expect(await placesHolding(`of ${CARD}`, stack, model)).toEqual([]);
});

test.each([
  ['ask_user', `It is ${CARD}`],
  ['delegate', `It is ${CARD}`],
  ['refund', { approved: false, reason: `Not to ${CARD}` }],
])('an answer to the Request of %s is guarded, and repeating it is harmless', async (name, payload) => {
  const receipt = await client.submit('desk', name);
  const [{ id }] = await stack.untilRequests(receipt);
  const answered = await client.respond(id, payload);
  expect(await client.respond(id, payload)).toEqual(answered);
  expect((await stack.settled(receipt)).output).toMatch(REDACTED);
});

test('a blocked answer leaves its Request open', async () => {
  const receipt = await client.submit('desk', 'ask_user');
  const [{ id }] = await stack.untilRequests(receipt);
  await expect(client.respond(id, 'forbidden')).rejects.toMatchObject({ code: 'invalid_input' });
  expect(await stack.events(receipt.threadId, 'input_blocked')).toMatchObject([{ requestId: id }]);
  await client.respond(id, 'Fine');
  expect((await stack.settled(receipt)).output).toBe('Fine');
});

test("a caller's input for a worker passes the guard of the Thread that it is sent through", async () => {
  const { threadId } = await client.run('desk', 'Hello');
  const start = () => client.startWorker(threadId, 'dig', `Dig ${CARD}`, { idempotencyKey: 'dig' });
  const { id, toThreadId } = await start();
  expect((await start()).id).toBe(id);
  await eventually(async () => (await client.messages(toThreadId)).messages[0]?.outcome);
  expect((await client.worker(threadId, toThreadId)).settlement.output).toMatch(REDACTED);
});

test("a Client Tool's output, and what staff write in a take-over, are guarded", async () => {
  const receipt = await client.submit('desk', 'scan');
  const { threadId } = receipt;
  await client.respond((await stack.untilRequests(receipt))[0].id, { output: `Scanned ${CARD}` });
  expect((await stack.settled(receipt)).output).toMatch(REDACTED);

  await client.takeOver(threadId);
  const write = () => client.writeAsStaff(threadId, `Is it ${CARD}?`, { idempotencyKey: 'staff' });
  expect(await write()).toEqual(await write());
  await client.endTakeover(threadId, { note: `It is ${CARD}` });
  expect(await stack.events(threadId, 'staff_message')).toMatchObject([
    { text: expect.stringMatching(REDACTED) },
  ]);
});

test('a Schedule is guarded once, as it is stored or edited', async () => {
  const body = { agent: 'desk', name: `For ${CARD}`, input: `Later ${CARD}`, at: soon(3_600_000) };
  const { id } = await client.createSchedule(body, { idempotencyKey: 'later' });
  expect((await client.createSchedule(body, { idempotencyKey: 'later' })).id).toBe(id);
  await client.editSchedule(id, { input: `Sooner ${CARD}`, at: soon(500) });
  const [firing] = await untilDelivered(client, { id });
  expect(await outputOf(client, firing)).toMatch(/^Sooner \[card/);
  expect([timesSeen('Later'), timesSeen('Sooner')]).toEqual([1, 1]);
});

test("a Subscription's note and each delivery are guarded, and a blocked one is refused", async () => {
  const subscription = await client.createSubscription({ agent: 'desk', source: 'mail', note: CARD });
  await client.publishEvent('mail', 'Dear');
  await client.publishEvent('mail', 'forbidden');
  expect(await outputOf(client, (await untilDelivered(client, subscription))[0])).toMatch(REDACTED);
  expect(await untilDelivered(client, subscription, 1, 'refused')).toMatchObject([
    { error: 'That is not allowed here' },
  ]);
});

test('after all of that, the number is with neither the model, the database, Temporal nor the logs', async () => {
  expect(await placesHolding(CARD, stack, model)).toEqual([]);
  expect(await placesHolding('Pay with', stack, model)).toEqual(
    expect.arrayContaining(['model', 'events', 'inputs', 'temporal']),
  );
});

test('the ephemeral runtime is guarded too', async () => {
  const runtime = await createEphemeralRuntime({ model, agents: [desk] });
  try {
    expect((await runtime.run('desk', CARD)).output).toMatch(REDACTED);
    await expect(runtime.submit('desk', 'forbidden')).rejects.toThrow('That is not allowed here');
  } finally {
    await runtime.close();
  }
});

test("the model reads an input as its schema's transform leaves it", async () => {
  expect((await client.run('form', { note: 'my secret', extra: 'dropped' })).output).toBe(
    '{"note":"my ***"}',
  );
});
