import { randomBytes, randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { Chat } from '@ai-sdk/react';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { DefaultChatTransport } from 'ai';
import {
  completeWith,
  createClient,
  defineAgent,
  defineSubagent,
  defineToolkit,
  takeoverTool,
} from 'perdure';
import {
  apiKeys,
  bearer,
  clientsOf,
  firstRequest,
  keyOf,
  listen,
  refusal,
  tool,
} from '../../api/auth/support.js';
import { pipedModel } from '../../store/live/piped-model.js';
import { rebuildPrompts } from '../../support/rebuilt-prompts.js';
import { eventually, gate, startStack } from '../../support/stack.js';

const { model, nextCall } = pipedModel();
const [started, finish] = [gate(), gate()];
const paid = [];
const broken = new Set();
const tools = [
  takeoverTool(),
  tool('pay', { approval: true, run: (_input, { threadId }) => paid.push(threadId) }),
  tool('slow', {
    run() {
      started.open();
      return finish.opened;
    },
  }),
];
const clerk = defineAgent({ id: 'clerk', instructions: 'Help.', tools });
const desk = defineAgent({
  id: 'desk',
  instructions(_input, { threadId }) {
    if (broken.has(threadId)) throw new Error('The CRM is down');
    return 'Serve.';
  },
  tools: [
    defineToolkit({ name: 'all', tools }),
    defineSubagent({ name: 'clerk', description: '', agent: clerk }),
  ],
});
const [closing, close] = [gate(), gate()];
const closeClaim = tool('close', {
  run() {
    closing.open();
    return close.opened;
  },
});
const closer = defineAgent({
  id: 'closer',
  instructions: 'Close.',
  tools: [closeClaim],
  completionTool: completeWith(closeClaim),
});
const bob = { key: keyOf('bob'), tenant: 'acme', principal: { id: 'bob', roles: ['operator'] } };

let stack, endpoint, owner, ann, colleague, as;
const hooks = [];
beforeAll(async () => {
  endpoint = await listen(async (request, response) => {
    hooks.push(await json(request));
    response.end();
  });
  const secret = `whsec_${randomBytes(32).toString('base64')}`;
  stack = await startStack({
    model,
    agents: [desk, closer],
    prices: { piped: { input: 1, output: 1 } },
    auth: { apiKeys: [...apiKeys, bob] },
    webhooks: [{ url: endpoint.url, secret, events: ['takeover.changed'] }],
  });
  as = clientsOf(stack.url);
  ({ owner, operator: ann } = as);
  colleague = createClient({ baseUrl: stack.url, headers: bearer(bob.key) });
});
afterAll(async () => {
  const prompts = await rebuildPrompts(stack.backend.store.db);
  await stack.stop();
  await endpoint.close();
  expect(prompts.filter(({ matches }) => !matches)).toEqual([]);
});

const TAKEN_OVER = { outcome: 'completed', finishReason: 'taken-over' };
const settled = ({ submissionId }) => owner.settlement(submissionId);
const eventsOf = async (threadId, type, client = ann) =>
  (await client.events(threadId)).events.filter((event) => event.type === type);

/** Has the model answer its next call, and returns that call's messages as `role: text`. */
async function answer(text = 'Yes.') {
  const { prompt, write, finish } = await nextCall();
  write(text);
  finish();
  return prompt.slice(1).map(({ role, content }) => `${role}: ${content[0].text ?? content[0].type}`);
}

async function opened(threadId = randomUUID()) {
  const receipt = await owner.submit('desk', 'Hello', { threadId });
  await answer('Hi.');
  await settled(receipt);
  return threadId;
}

async function calling(...call) {
  const receipt = await owner.submit('desk', 'Do it');
  (await nextCall()).callTools(call);
  return receipt;
}

test('staff write while the agent is silent, each Submission settles, and the agent then reads it all', async () => {
  const threadId = await opened();
  await ann.takeOver(threadId, { name: ' Ann ' });
  await ann.writeAsStaff(threadId, 'What is your number?');
  const settlement = await owner.run('desk', 'C-7', { threadId });
  expect(settlement).toMatchObject({ ...TAKEN_OVER, usage: { turns: 0 } });
  expect(settlement.output).toBeUndefined();
  await ann.writeAsStaff(threadId, 'Paid in full.');
  await ann.endTakeover(threadId, { note: 'Offer no more.' });

  const receipt = await owner.submit('desk', 'Thanks', { threadId });
  expect(await answer()).toEqual([
    'user: Hello',
    'assistant: Hi.',
    'user: (Go on.)',
    expect.stringMatching(/^assistant: \("Ann", a person .*\nWhat is your number\?$/),
    'user: C-7',
    expect.stringMatching(/^assistant: .*\nPaid in full\.$/),
    'user: (Go on.)',
    expect.stringMatching(/^assistant: .*handed the conversation back.*"Offer no more\."/),
    'user: Thanks',
  ]);
  expect((await settled(receipt)).output).toBe('Yes.');
  expect((await owner.transcript(threadId)).entries).toContainEqual(
    expect.objectContaining({ role: 'staff', name: 'Ann', text: 'Paid in full.' }),
  );
  const seen = [await owner.events(threadId), await (await owner.exportThread(threadId)).text()];
  expect(JSON.stringify(seen)).not.toMatch(/Offer no more|operator/);
});

test("the customer's message reaches staff while the agent's own code is failing", async () => {
  const threadId = await opened();
  broken.add(threadId);
  await ann.takeOver(threadId);
  expect(await owner.run('desk', 'Anyone?', { threadId })).toMatchObject(TAKEN_OVER);
  expect((await eventsOf(threadId, 'input')).at(-1).payload).toBe('Anyone?');
});

test('the agent asks once, from a Subagent too, and goes on until a person comes', async () => {
  const receipt = await calling('clerk', { input: 'Look' });
  const { threadId } = receipt;
  (await nextCall()).callTools(
    ['ask_for_person', { reason: 'Upset\0' }],
    ['ask_for_person', { reason: 'Upset\0' }],
  );
  await answer();
  await answer('Someone will come.');
  expect((await settled(receipt)).output).toBe('Someone will come.');
  expect((await ann.takeovers({ status: 'requested' })).takeovers).toMatchObject([
    { threadId, note: 'Upset' },
  ]);

  const [child] = (await ann.children(threadId)).children;
  expect(JSON.stringify([await owner.events(threadId), await owner.events(child.threadId)])).not.toContain(
    'Upset',
  );
  expect(await refusal(ann.takeOver(child.threadId))).toBe('conflict');
  await ann.takeOver(threadId);
  await ann.endTakeover(threadId);
  const sent = () => hooks.map(({ data }) => data).filter((data) => data.threadId === threadId);
  await eventually(() => sent().length === 3);
  expect(sent().sort((a, b) => a.offset - b.offset)).toMatchObject([
    { status: 'requested', note: 'Upset\0' },
    { status: 'taken', name: 'Staff', principalId: 'operator' },
    { status: 'ended' },
  ]);
  expect((await ann.takeovers({ threadId })).takeovers).toEqual([]);
});

test('a reply that is being written is dropped and charged, and queued messages settle too', async () => {
  const receipt = await owner.submit('desk', 'Hello');
  const { threadId } = receipt;
  const reply = await nextCall();
  reply.write('We will pay you a million');
  const drafts = stack.backend.store.db
    .selectFrom('draftPieces')
    .selectAll()
    .where('threadId', '=', threadId);
  await eventually(() => drafts.executeTakeFirst());
  const queued = await owner.submit('desk', 'Hello?', { threadId });
  await ann.takeOver(threadId);
  reply.finish();

  const { usage, ...ending } = await settled(receipt);
  expect([ending, usage.costMicrousd > 0]).toEqual([TAKEN_OVER, true]);
  expect(await settled(queued)).toMatchObject(TAKEN_OVER);
  expect(await stack.workflow(receipt).result()).toMatchObject({ outcome: 'completed' });
  expect(await eventsOf(threadId, 'model_output')).toEqual([]);
});

test('a running tool finishes, and the Run settles with no further Turn', async () => {
  const receipt = await calling('slow');
  await started.opened;
  await ann.takeOver(receipt.threadId);
  await ann.writeAsStaff(receipt.threadId, 'One moment.');
  finish.open('sent');
  expect(await settled(receipt)).toMatchObject({ ...TAKEN_OVER, usage: { turns: 1 } });
  expect(await eventsOf(receipt.threadId, 'tool_output')).toMatchObject([{ data: 'sent' }]);
});

test("a Completion Tool that finishes during a take-over gives no answer in the agent's name", async () => {
  const receipt = await owner.submit('closer', 'Close it');
  (await nextCall()).callTools(['close']);
  await closing.opened;
  await ann.takeOver(receipt.threadId);
  close.open('Your claim is closed.');
  const settlement = await settled(receipt);
  expect(settlement).toMatchObject(TAKEN_OVER);
  expect(settlement.output).toBeUndefined();
  await ann.endTakeover(receipt.threadId);
});

test.each([
  ['its own', 'before'],
  ['its own', 'after'],
  ["a Subagent's", 'before'],
])('%s approval holds up no message, and can be answered %s the hand-back', async (whose, when) => {
  const receipt = await (whose === 'its own' ? calling('pay') : calling('clerk', { input: 'Pay' }));
  const { threadId } = receipt;
  if (whose !== 'its own') (await nextCall()).callTools(['pay']);
  const request = await firstRequest(ann, receipt);
  await ann.takeOver(threadId);
  expect(await owner.run('desk', 'Any news?', { threadId })).toMatchObject(TAKEN_OVER);

  if (when === 'after') await ann.endTakeover(threadId);
  await ann.respond(request.id, { approved: true });
  if (when === 'after' || whose !== 'its own') await answer('Paid.');
  expect(await settled(receipt)).toMatchObject(when === 'after' ? { output: 'Paid.' } : TAKEN_OVER);
  expect(paid.splice(0)).toHaveLength(1);
});

test('of two staff at once one gets the Thread, and the other must overrule to write or hand back', async () => {
  const threadId = await opened();
  const both = [ann, colleague];
  const tries = await Promise.all(both.map((staff) => refusal(staff.takeOver(threadId))));
  expect([...tries].sort()).toEqual(['allowed', 'conflict']);
  const [first, second] = tries[0] === 'allowed' ? both : both.reverse();
  expect(await refusal(second.writeAsStaff(threadId, 'Hi'))).toBe('conflict');
  expect(await refusal(second.endTakeover(threadId))).toBe('conflict');
  await second.takeOver(threadId, { force: true, name: 'Bo' });
  await expect(first.writeAsStaff(threadId, 'Hi')).rejects.toThrow('This Thread is with "Bo"');
  await first.endTakeover(threadId, { force: true });
  await expect(second.writeAsStaff(threadId, 'Hi')).rejects.toThrow('The agent has this Thread');
});

test('a double click takes, writes and hands back once', async () => {
  const threadId = await opened();
  const twice = (act) => Promise.all([act(), act()]);
  const write = (text = 'Hi') => ann.writeAsStaff(threadId, text, { idempotencyKey: 'k' });
  await twice(() => ann.takeOver(threadId));
  const [first, second] = await twice(write);
  await twice(() => ann.endTakeover(threadId));
  expect([second, await write(), await refusal(write('Bye'))]).toEqual([first, first, 'conflict']);
  expect(await eventsOf(threadId, 'takeover')).toMatchObject([{ status: 'taken' }, { status: 'ended' }]);
  expect(await eventsOf(threadId, 'staff_message')).toHaveLength(1);
});

test('only an operator takes over, and bad input is named', async () => {
  const threadId = await opened();
  for (const name of ['owner', 'approver'])
    expect(await refusal(as[name].takeOver(threadId))).toBe('forbidden');
  expect(await refusal(ann.takeOver('nowhere'))).toBe('not_found');
  await expect(ann.writeAsStaff(threadId, '  ')).rejects.toThrow('text: Must not be empty');
  await expect(ann.takeOver(threadId, { name: 'A\0' })).rejects.toThrow('name: Must not hold control');
});

test("a fork is the agent's, the list pages, and erasure empties it", async () => {
  const threadId = await opened();
  await ann.takeOver(threadId);
  const fork = await owner.submit('desk', 'Hello', { threadId: (await owner.fork(threadId)).threadId });
  await answer();
  expect((await settled(fork)).output).toBe('Yes.');
  await ann.takeOver(fork.threadId);

  const { takeovers: all } = await ann.takeovers();
  const { next } = await ann.takeovers({ limit: 1 });
  expect((await ann.takeovers({ after: next })).takeovers).toEqual(all.slice(1));
  await owner.eraseThread(threadId, { forks: 'erase' });
  expect((await ann.takeovers()).takeovers).toEqual(all.slice(0, -2));
});

/** Reads a chat's stream of staff messages in the background. */
async function followStaff(url, signal, headers = {}) {
  const response = await fetch(url, { headers: { ...bearer(keyOf('owner')), ...headers }, signal });
  let text = '';
  function write(chunk) {
    text += Buffer.from(chunk).toString();
  }
  response.body.pipeTo(new WritableStream({ write })).catch(() => {});
  const messages = () => [...text.matchAll(/^data: (.*)\n/gm)].map(([, data]) => JSON.parse(data));
  return (count) => eventually(() => messages().length >= count && messages(), `${count} staff messages`);
}

test("a `useChat` app gets staff's messages live, and the same after a reload", async () => {
  const id = randomUUID();
  const api = `${stack.url}/v1/agents/desk/chat`;
  const headers = bearer(keyOf('owner'));
  const chat = new Chat({ id, transport: new DefaultChatTransport({ api, headers }) });
  const leaving = new AbortController();
  try {
    const until = await followStaff(`${api}/${id}/staff?after=0`, leaving.signal);
    await Promise.all([chat.sendMessage({ text: 'Hello' }), answer('Hi.')]);
    await ann.takeOver(id, { name: 'Ann' });
    const { offset } = await ann.writeAsStaff(id, 'I am here.');
    chat.messages = [...chat.messages, ...(await until(2))];
    await chat.sendMessage({ text: 'Good' });
    await ann.endTakeover(id, { note: 'Private.' });
    const resumed = await followStaff(`${api}/${id}/staff?after=0`, leaving.signal, {
      'last-event-id': `${offset}`,
    });
    chat.messages = [...chat.messages, ...(await resumed(1))];

    const shown = (messages) =>
      messages.map(({ role, metadata, parts }) => [
        metadata?.staff?.name ?? role,
        parts.at(-1)?.text ?? parts.at(-1)?.data,
      ]);
    expect([chat.status, ...shown(chat.messages)]).toEqual([
      'ready',
      ['user', 'Hello'],
      ['assistant', 'Hi.'],
      ['Ann', { status: 'taken', name: 'Ann' }],
      ['Ann', 'I am here.'],
      ['user', 'Good'],
      ['Ann', { status: 'ended', name: 'Ann' }],
    ]);
    const past: any = await (await fetch(`${api}/${id}`, { headers })).json();
    expect(shown(past.messages)).toEqual(shown(chat.messages));
    expect(past.messages.map(({ id }) => id)).toEqual(chat.messages.map(({ id }) => id));

    expect((await fetch(`${api}/${id}/stream?after=${past.offset - 1}`, { headers })).status).toBe(204);

    await chat.sendMessage({ text: 'Unsay it', messageId: chat.messages[0].id });
    expect(chat.error.message).toContain('what staff did');
  } finally {
    leaving.abort();
  }
});
