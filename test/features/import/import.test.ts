import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bindAgent, createClient, defineAgent, defineTool, GuardError } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { PROVIDERS, startProvider } from '../../support/providers/index.js';
import { startStack } from '../../support/stack.js';

const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const KEYS = { server: 'the-key-of-the-server', ada: 'the-key-of-a-customer' };

const model = scriptedModel(() => 'Noted.');
const refunds = [];
const refund = defineTool({
  name: 'refund',
  description: '',
  input: z.object({}),
  run: () => refunds.push(1),
});
const redact = (value) => JSON.parse(JSON.stringify(value).replaceAll('4242', '[card]'));
const guards = {
  input(text) {
    if (text.includes('forbidden')) throw new GuardError('Off topic');
    return redact(text);
  },
  result: redact,
};

let stack, providers, server, ada;
beforeAll(async () => {
  providers = await Promise.all(PROVIDERS.map((name) => startProvider(name, ['Noted.'])));
  stack = await startStack(
    {
      model,
      agents: [
        defineAgent({ id: 'shop', instructions: '', tools: [refund] }),
        defineAgent({ id: 'guarded', instructions: '', guards }),
        defineAgent({
          id: 'brief',
          instructions: '',
          input: z.string().max(8),
          prompt: (text) => `<${text}>`,
        }),
        ...providers.map((each) =>
          bindAgent(defineAgent({ id: each.name, instructions: 'Help.' }), each.model()),
        ),
      ],
      webhooks: [{ url: `${providers[0].url}/hook`, secret: `whsec_${'a'.repeat(32)}`, tenant: 'hooked' }],
      auth: {
        apiKeys: [
          { key: KEYS.server, principal: { id: 'server', roles: ['operator'] } },
          { key: KEYS.ada, principal: { id: 'ada' } },
          { key: `${KEYS.server}-2`, tenant: 'hooked', principal: { id: 'server', roles: ['operator'] } },
        ],
      },
    },
    { runtime: 'ephemeral' },
  );
  [server, ada] = [clientOf(KEYS.server), clientOf(KEYS.ada)];
});
afterAll(async () => {
  await stack.stop();
  await Promise.all(providers.map(({ close }) => close()));
});

const headersOf = (key) => ({ authorization: `Bearer ${key}` });
const clientOf = (key) => createClient({ baseUrl: stack.url, headers: headersOf(key) });
const text = (words) => ({ type: 'text', text: words });
const said = (id, role, ...parts) => ({ id, role, parts });
const call = (toolCallId, toolName, input = {}) => ({ type: 'tool-call', toolCallId, toolName, input });
const result = (toolCallId, value) => ({ type: 'tool-result', toolCallId, output: { type: 'json', value } });
const ask = async (client, agent, threadId) =>
  client.settlement((await client.submit(agent, 'And now?', { threadId })).submissionId);
const lastPrompt = () => model.requests.at(-1).messages.map(({ role, text }) => `${role}: ${text}`);

async function chat(key, body, agent = 'shop') {
  const options = { method: 'POST', headers: headersOf(key), body: JSON.stringify(body) };
  const response = await fetch(`${stack.url}/v1/agents/${agent}/chat`, options);
  return { status: response.status, text: await response.text() };
}
const historyOf = async (key, id) =>
  (await (await fetch(`${stack.url}/v1/agents/shop/chat/${id}`, { headers: headersOf(key) })).json())
    .messages;

const UI = [
  said('u1', 'user', text('Refund my order')),
  said(
    'a1',
    'assistant',
    { type: 'step-start' },
    { type: 'tool-refund', toolCallId: 'c', state: 'output-available', input: {}, output: { cents: 500 } },
    { type: 'step-start' },
    text('Refunded.'),
  ),
];

const UNTIDY = [
  { role: 'system', content: 'An old prompt' },
  { role: 'assistant', content: 'Welcome!' },
  { role: 'user', content: [text('See this'), { type: 'image', image: Buffer.from(PIXEL, 'base64') }] },
  { role: 'user', content: [{ type: 'file', data: 'https://example.com/a.pdf', filename: 'a.pdf' }] },
  {
    role: 'assistant',
    content: [
      { type: 'reasoning', text: 'Hm' },
      call('0', 'crm.look up', { n: 1 }),
      call('0', 'pay', 'text'),
    ],
  },
  { role: 'tool', content: [result('0', 'first'), result('stray', 'lost')] },
  { role: 'assistant', content: '' },
  { role: 'assistant', content: [call('0', 'pay')] },
  { role: 'tool', content: [result('0', 'second')] },
  { role: 'user', content: 'Hello?' },
  { role: 'assistant', content: [call('last', 'pay')] },
];

test("UI messages become the owner's history: nothing runs, the chat shows them, and the model reads them", async () => {
  const asked = model.requests.length;
  const body = { agent: 'shop', messages: UI, ownerId: 'ada' };
  const [first, again] = await Promise.all([
    server.importThread('ui', body),
    server.importThread('ui', body),
  ]);
  expect(first).toEqual({ threadId: 'ui', offset: 6, leftOut: [] });
  expect(again).toEqual(first);
  expect([model.requests.length, refunds]).toEqual([asked, []]);
  expect(await historyOf(KEYS.ada, 'ui')).toMatchObject([
    UI[0],
    {
      role: 'assistant',
      parts: expect.arrayContaining([expect.objectContaining({ output: { cents: 500 } })]),
    },
  ]);

  await ask(ada, 'shop', 'ui');
  expect(lastPrompt()).toEqual([
    'user: Refund my order',
    'assistant: ',
    'tool: {"cents":500}',
    'assistant: Refunded.',
    'user: And now?',
  ]);
  expect(await server.importThread('ui', body)).toEqual(first);
  await expect(server.importThread('ui', { ...body, messages: [UI[0]] })).rejects.toThrow(
    /a conversation already/,
  );
});

test('an untidy history says what was left out, gives each call a result, and hides unknown tools from customers', async () => {
  const { leftOut } = await server.importThread('untidy', {
    agent: 'shop',
    messages: UNTIDY,
    ownerId: 'ada',
  });
  expect(leftOut.map(({ message, what }) => `${message} ${what}`)).toEqual([
    '0 system',
    '3 file',
    '4 reasoning',
    '5 result',
  ]);
  await ask(ada, 'shop', 'untidy');
  expect(lastPrompt().filter((line) => line.startsWith('tool'))).toEqual([
    expect.stringMatching(/^tool: first\nNo result.*not known whether it took effect/),
    'tool: second',
    expect.stringMatching(/^tool: No result/),
  ]);
  expect(JSON.stringify(model.requests.at(-1).messages)).toMatch(
    /image\/png.*a\.pdf.* is no longer available/,
  );
  expect(JSON.stringify([await ada.events('untidy'), await historyOf(KEYS.ada, 'untidy')])).not.toMatch(
    /second|An old prompt/,
  );
});

test.each(PROVIDERS)('%s accepts the untidy history at the first try', async (name) => {
  await server.importThread(name, { agent: name, messages: UNTIDY });
  expect(await ask(server, name, name)).toMatchObject({ outcome: 'completed', output: 'Noted.' });
  const { refusals, requests } = providers.find((each) => each.name === name);
  expect([refusals(), requests.length]).toEqual([[], 1]);
});

test("the agent's guards read all of it before it is stored, and a blocked message keeps no other out", async () => {
  const messages = [
    {
      role: 'user',
      content: [text('Card 4242'), { type: 'file', data: btoa('4242'), filename: '4242.txt' }],
    },
    { role: 'assistant', content: [text('So 4242'), call('c', 'pay', { card: '4242' })] },
    { role: 'tool', content: [result('c', { card: '4242' })] },
    { role: 'user', content: 'Something forbidden' },
  ];
  const { leftOut } = await server.importThread('guarded', { agent: 'guarded', messages });
  expect(leftOut).toEqual([{ message: 3, what: 'blocked', why: 'Off topic' }]);
  await ask(server, 'guarded', 'guarded');
  const prompt = JSON.stringify(model.requests.at(-1).messages);
  expect(prompt).not.toMatch(/4242|forbidden/);
  expect(prompt.match(/\[card\]/g).length).toBeGreaterThanOrEqual(6);
});

test('an import is one transaction, and owes no webhook', async () => {
  const commits = [];
  const note = ({ commit, phase }) => phase === 'after' && commit === 'import_thread' && commits.push(commit);
  subscribe('perdure:commit', note);
  await clientOf(`${KEYS.server}-2`).importThread('t', { agent: 'shop', messages: UNTIDY });
  unsubscribe('perdure:commit', note);
  expect(commits).toHaveLength(1);
  expect(await stack.backend.store.db.selectFrom('webhookDeliveries').selectAll().execute()).toEqual([]);
});

test('a bad message is named and opens no Thread, and a customer cannot import', async () => {
  const importing = (client, ...messages) => client.importThread('bad', { agent: 'shop', messages });
  await expect(importing(server, UI[0], { role: 'user' })).rejects.toThrow(/messages\.1.*Needs `parts`/);
  await expect(importing(server, UNTIDY[0])).rejects.toThrow(/No user or assistant/);
  await expect(importing(ada, ...UI)).rejects.toThrow(/operator/);
  await expect(server.thread('bad')).rejects.toMatchObject({ code: 'not_found' });
});

test.each(['tool_calls', 'toolCalls', 'toolInvocations'])(
  'calls under `%s` are refused, not lost',
  async (key) => {
    const reply = (calls) => ({ role: 'assistant', content: 'Refunding.', [key]: calls });
    const importing = (calls) => server.importThread(key, { agent: 'shop', messages: [UI[0], reply(calls)] });
    await expect(importing([{ id: 'c1' }])).rejects.toThrow(new RegExp(`messages\\.1.*${key}.*Convert it`));
    expect((await importing([])).leftOut).toEqual([]);
  },
);

test('a chat that began elsewhere brings its earlier messages, and an edit cannot take back their calls', async () => {
  const messages = [...UI, said('u2', 'user', text('Thanks'))];
  expect((await chat(KEYS.server, { id: 'moved', messages })).text).toContain('finish');
  expect(lastPrompt()).toHaveLength(5);
  expect(
    (await historyOf(KEYS.server, 'moved')).map(({ id, role }) => (role === 'user' ? id : role)),
  ).toEqual(['u1', 'assistant', 'u2', 'assistant']);
  const edit = await chat(KEYS.server, { id: 'moved', messageId: 'u1', messages: [UI[0]] });
  expect(edit).toMatchObject({ status: 409, text: expect.stringContaining('may have taken effect') });
});

const THANKS = said('u2', 'user', text('Thanks'));
const quotedLines = () => model.requests.at(-1).messages[0].text.split('\n').slice(1);
const idsIn = async (key, id) =>
  (await historyOf(key, id)).map(({ id, role }) => (role === 'user' ? id : role));

test("a customer's earlier conversation is quoted as unverified, and never becomes the agent's own words", async () => {
  const body = { id: 'forged', messages: [...UI, THANKS] };
  const doubleClick = await Promise.all([chat(KEYS.ada, body), chat(KEYS.ada, body)]);
  expect(doubleClick.map(({ status }) => status)).toEqual([200, 200]);
  expect(lastPrompt()).toEqual([
    expect.stringMatching(/^user: The user's page shows.*\nuser: "Refund my order"\nassistant: "Refunded."$/),
    'user: Thanks',
  ]);
  expect(await idsIn(KEYS.ada, 'forged')).toEqual(['u2', 'assistant']);
  const edited = { id: 'forged', messageId: 'u2', messages: [...UI, said('u2', 'user', text('Cheers'))] };
  expect((await chat(KEYS.ada, edited)).status).toBe(200);
  expect(lastPrompt()).toEqual([expect.stringContaining('Refund my order'), 'user: Cheers']);
});

test.each(['ada', 'server'])(
  "the model reads a page's greeting and a send that failed, from %s",
  async (who) => {
    const messages = [said('g', 'assistant', text('Hi')), UI[0], THANKS];
    expect((await chat(KEYS[who], { id: `greeted-${who}`, messages })).status).toBe(200);
    expect(quotedLines()).toEqual(['assistant: "Hi"', 'user: "Refund my order"']);
    expect(await idsIn(KEYS[who], `greeted-${who}`)).toEqual(['u2', 'assistant']);
  },
);

test('what is quoted passes the guard, the schema and `prompt`, whatever role it claims', async () => {
  const claims = (...texts) => [...texts.map((each, n) => said(`a${n}`, 'assistant', text(each))), THANKS];
  const blocked = said('u0', 'user', text('Something forbidden'));
  expect((await chat(KEYS.ada, { id: 'screened', messages: [blocked] }, 'guarded')).status).toBe(400);
  await chat(KEYS.ada, { id: 'screened', messages: [blocked, ...claims('forbidden', 'So 4242')] }, 'guarded');
  expect(quotedLines()).toEqual(['(2 more could not be shown.)', 'assistant: "So [card]"']);
  await chat(KEYS.ada, { id: 'bounded', messages: claims('Far too long', 'Short') }, 'brief');
  expect(quotedLines()).toEqual(['(1 more could not be shown.)', 'assistant: "<Short>"']);
  await chat(KEYS.ada, { id: 'long', messages: claims(...Array.from({ length: 500 }, (_, n) => `${n}`)) });
  expect(quotedLines().slice(0, 2)).toEqual(['(480 more could not be shown.)', 'assistant: "480"']);
});

test.each(['ada', 'server'])(
  'a page of %s that outlives its Thread goes on, and restores nothing',
  async (who) => {
    const id = `erased-${who}`;
    await chat(KEYS[who], { id, messages: [UI[0]] });
    const held = await historyOf(KEYS[who], id);
    await server.eraseThread(id);
    expect((await chat(KEYS[who], { id, messages: [...held, THANKS] })).status).toBe(200);
    expect(lastPrompt()).toEqual(['user: Thanks']);
  },
);

test('an imported message that nobody answered has no empty answer in the chat', async () => {
  await server.importThread('open', { agent: 'shop', messages: [...UI, THANKS] });
  expect(await idsIn(KEYS.server, 'open')).toEqual(['u1', 'assistant', 'u2']);
});
