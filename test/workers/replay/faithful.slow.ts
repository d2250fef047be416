// Under the config that recorded it, every kind of Thread builds the same requests and has no difference.
import { expect, test } from '@jest/globals';
import { tool as sdkTool } from 'ai';
import * as perdure from 'perdure';
import { discoveryToolkit } from 'perdure/discovery';
import { fileTools, urlTools } from 'perdure/reader';
import { ModelError, scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { reachOnly, startServer } from '../../features/reader/support.js';
import { png } from '../../shared/files/samples.js';
import { eventually, gate } from '../../support/stack.js';
import {
  calls,
  doing,
  follower,
  NONE,
  plan,
  problemsIn,
  record,
  replayOne,
  replying,
  shop,
} from './support.js';

const { defineAgent, defineSubagent, toolResult } = perdure;

const SOURCES = [
  { type: 'doc', id: 'd', properties: { title: 'Backups' } },
  { type: 'passage', id: 'd#1', ref: 'd', text: 'Kept for 35 days.' },
];

test('images, Sources and a result that was cut reach the model as they did', async () => {
  const { tool, config } = shop();
  const tools = [
    tool('shoot', { run: () => toolResult({ images: [{ data: png('shot') }], elements: SOURCES }) }),
    tool('flood', { execution: 'readonly', run: () => `${'long '.repeat(200)}needle${' tail'.repeat(200)}` }),
    perdure.reopenTool,
  ];
  const today = config({ tools, citations: true, policy: { maxResultBytes: 600 } });
  const input = plan(
    calls(['shoot', {}], ['flood', {}]),
    calls(['reopen', { results: ['r2'] }]),
    'Five weeks [2].',
  );
  const exported = await record(today, ({ say }) =>
    say(input, { files: [{ name: 'me.png', data: png('me') }] }),
  );
  const recorded = today.model.requests.splice(0).map(({ messages }) => messages);
  expect(JSON.stringify(recorded)).toContain(Buffer.from(png('shot')).toString('base64'));

  expect(await problemsIn(today, exported)).toEqual(NONE);
  expect(today.model.requests.map(({ messages }) => messages)).toEqual(recorded);
  const { after } = (await replayOne(today, exported)).conversation;
  expect(after.at(-1)).toMatchObject({
    settlement: { citations: [{ source: 'd#1', quote: 'Kept for 35 days.' }] },
  });
});

test("approvals, denials, an approver's edits and answers come from the recording", async () => {
  const { tool, config } = shop();
  const refund = tool('refund', {
    input: z.object({ amount: z.number() }),
    approval: { editable: ['amount'], expiresIn: '1h' },
  });
  const today = config({ tools: [refund, perdure.clarificationTool()] });
  const exported = await record(today, async ({ submit, answer, settled }) => {
    const receipt = await submit(
      plan(
        calls(['refund', { amount: 9 }]),
        calls(['ask_user', { question: 'How much?' }]),
        calls(['refund', { amount: 7 }]),
      ),
    );
    for (const payload of [
      { approved: false, reason: 'Too much' },
      'Seven',
      { approved: true, edits: { amount: 5 } },
    ])
      await answer(payload);
    await settled(receipt);
  });
  expect(await problemsIn(today, exported)).toEqual(NONE);
  expect(today.model.requests.at(-1).results[0].output).toContain('{"amount":5}');
});

test('a Run that parked lets the next go first, and then goes on', async () => {
  const { tool, tools, config } = shop();
  const helper = defineAgent({
    id: 'helper',
    instructions: 'Help.',
    tools: [tool('shaky', { run: () => Promise.reject(new Error('Lost')) })],
  });
  const today = config({
    tools: [
      ...tools,
      tool('shaky', { run: () => Promise.reject(new Error('Lost')) }),
      tool('refund', { approval: { blocking: false } }),
      defineSubagent({ name: 'child', description: 'Helps.', agent: helper }),
    ],
  });
  const exported = await record(today, async ({ submit, say, answer, settled, untilStatus }) => {
    const resolved = { resolution: 'completed', result: 'It went through.' };
    for (const [call, payload] of [
      [['shaky', {}], resolved],
      [['refund', {}], { approved: true }],
      [['child', { input: doing('shaky', {}) }], resolved],
    ]) {
      const receipt = await submit(plan(calls(call, ['look', {}]), calls(['mail', {}])));
      await untilStatus(receipt, 'parked');
      await say(doing('pay', {}));
      await answer(payload);
      await settled(receipt);
    }
  });
  expect((await replayOne(today, exported, { model: 'recorded', strict: true })).difference).toBeUndefined();
  expect(await replayOne(today, exported)).toMatchObject({ status: 'same', usage: { after: { turns: 15 } } });
});

test('steering, a follow-up, an abort and a Run that still waits', async () => {
  const { tool, tools, config } = shop();
  let held = { entered: gate(), left: gate() };
  function hold() {
    held.entered.open();
    return held.left.opened;
  }
  const today = config({
    tools: [...tools, tool('slow', { run: hold }), tool('refund', { approval: true })],
  });
  const exported = await record(today, async ({ submit, settled, client, untilStatus }) => {
    for (const delivery of ['steer', 'follow_up']) {
      held = { entered: gate(), left: gate() };
      const receipt = await submit(plan(calls(['slow', {}]), calls(['mail', {}])));
      await held.entered.opened;
      await submit(doing('pay', { delivery }), { delivery });
      held.left.open('Late.');
      await settled(receipt);
    }
    const aborted = await submit(doing('refund', { order: 1 }));
    await untilStatus(aborted, 'waiting');
    await client.abort(aborted.submissionId);
    await untilStatus(await submit(doing('refund', { order: 2 })), 'waiting');
  });
  expect(exported.match(/"joinedTo"/g)).toHaveLength(4);
  expect(await problemsIn(today, exported)).toEqual(NONE);
});

test('staff who took over, a regenerated answer and a fork', async () => {
  const today = shop().config();
  const exported = await record(today, async ({ say, client, url }) => {
    const messages = [
      { id: 'm1', role: 'user', parts: [{ type: 'text', text: plan(calls(['look', {}]), 'First.') }] },
    ];
    for (const trigger of ['submit-message', 'regenerate-message']) {
      const body = JSON.stringify({ id: 't', messages, trigger });
      const headers = { 'content-type': 'application/json' };
      await (await fetch(`${url}/v1/agents/shop/chat`, { method: 'POST', headers, body })).text();
    }
    await client.takeOver('t', { name: 'Support' });
    await say(doing('pay', {}));
    await client.writeAsStaff('t', 'I have paid you.');
    await client.endTakeover('t', { note: 'Paid by hand.' });
    await say(doing('mail', {}));
    await client.fork('t', { threadId: 'fork' });
    await say(doing('pay', {}), { threadId: 'fork' });
    return 'fork';
  });
  expect(exported).toContain('"rewind"');
  expect(await problemsIn(today, exported)).toEqual(NONE);
});

test("summaries, discovery, the Run Status Message, a random default and the principal's claims", async () => {
  const { tool, config } = shop();
  const input = z.object({ nonce: z.number().default(() => Math.random()) });
  const tools = [discoveryToolkit({ tools: [tool('dump', { input, run: () => 'word '.repeat(900) })] })];
  const instructions = (_input, { principal }) => `Serve a ${principal.claims.tier} customer.`;
  const compactor = { model: scriptedModel(() => 'A summary.') };
  const policy = { contextTokenLimit: 1500, runStatus: 'appended' };
  const auth = {
    authenticate: () => ({
      tenant: 'acme',
      principal: { id: 'ann', roles: ['operator'], claims: { tier: 'gold' } },
    }),
  };
  const today = config({ tools, instructions, compactor, policy }, { auth });
  const long = `${'Long. '.repeat(400)}${plan(calls(['find_tools', { query: 'dump' }]), calls(['dump', {}]))}`;
  const exported = await record(today, [long, long, long]);
  expect(exported).toContain('"summary":"A summary."');
  expect(await problemsIn(today, exported)).toEqual(NONE);
});

test('what was withdrawn from Memory leaves the prompt as it did', async () => {
  const memory = perdure.defineMemory({ name: 'facts' });
  const today = shop().config(
    { tools: [perdure.memoryTools(memory)], citations: true },
    { memories: [memory] },
  );
  const exported = await record(today, async ({ say, client }) => {
    await client.memory('facts').write({ id: 'pet', text: 'The user keeps an axolotl at home.' });
    await say(plan(calls(['facts_recall', { query: 'pet keeps' }]), 'Noted.'));
    await client.memory('facts').withdraw('pet');
    await say(plan('Hello.'));
  });
  expect(exported).toContain('"type":"withdrawn"');
  expect(await problemsIn(today, exported)).toEqual(NONE);
  expect(JSON.stringify(today.model.requests.at(-1).messages)).not.toContain('axolotl');
});

test("a Background Worker's cited report, and an answer made of a Subagent's", async () => {
  const { tool, config } = shop();
  const search = tool('search', { execution: 'readonly', run: () => toolResult({ elements: SOURCES }) });
  const agent = defineAgent({ id: 'helper', instructions: 'Cite.', tools: [search], citations: true });
  const child = defineSubagent({ name: 'child', description: 'Helps.', agent });
  const today = config({
    tools: [child, perdure.defineBackgroundWorker({ name: 'worker', description: 'Helps.', agent })],
    actionCompletions: [perdure.completeWith(child, ({ result }) => result.output)],
    citations: true,
  });
  today.model = scriptedModel(({ input, system, turn }) => {
    if (system.startsWith('Cite.')) return turn === 0 ? calls(['search', {}]) : 'Five weeks [2].';
    return (input.startsWith('Plan: ') && JSON.parse(input.slice('Plan: '.length))[turn]) || 'Noted.';
  });
  const input = 'How long?';
  const exported = await record(today, async ({ say, events }) => {
    await say(doing('worker_start', { input }));
    await eventually(async () => (await events('t', 'finished')).length === 2);
    await say(doing('child', { input }));
    await say(plan('Thanks.'));
  });
  expect(exported).toContain('"finishReason":"completion-tool"');
  expect(exported).toMatch(/"threadId":"t".*"type":"input".*"status":"resolved"/);
  expect(await problemsIn(today, exported)).toEqual(NONE);
});

test("a provider's outage in the recording is no difference, and its retry goes on from there", async () => {
  const { config } = shop();
  const working = follower();
  let hasCredit = false;
  const model = {
    ...working,
    doStream: (options) =>
      hasCredit || options.prompt.at(-1).role === 'user'
        ? working.doStream(options)
        : Promise.reject(new ModelError('quota', 'Out of credit')),
  };
  const exported = await record(config({}, { model }), async ({ say, submit, client, settled }) => {
    const input = plan(calls(['pay', {}]), calls(['mail', {}]));
    await say(input);
    const failed = await submit(input);
    await settled(failed);
    hasCredit = true;
    await settled(await client.retry(failed.submissionId));
  });
  expect(exported).toMatch(/model_quota[^]*"retries"/);
  expect(await problemsIn(config(), exported)).toEqual(NONE);
});

test('an imported conversation is taken as it is, and only what followed it is replayed', async () => {
  const today = shop().config();
  const messages = [
    { role: 'user', content: 'From the old system' },
    { role: 'assistant', content: 'An old answer' },
  ];
  const exported = await record(today, async ({ client, say }) => {
    await client.importThread('t', { agent: 'shop', messages });
    await say(doing('pay', {}));
  });
  const recorded = today.model.requests.splice(0).map((request) => request.messages);
  expect(await problemsIn(today, exported)).toEqual(NONE);
  expect(today.model.requests.map((request) => request.messages)).toEqual(recorded);
});

test('a page and an upload that were read, and a report that was handed back', async () => {
  const server = await startServer({
    '/terms': ['text/html', '<title>Terms</title><p>Refunds take 5 days.'],
  });
  const web = urlTools({ network: { mode: 'PublicWeb' }, ...reachOnly(server.port) });
  const today = shop().config({ tools: [web, fileTools(), perdure.handBackTool()], citations: true });
  const reads = calls(['url_read', { url: 'http://docs.test/terms' }], ['file_read', { file: 'notes.txt' }]);
  const input = plan(reads, calls(['hand_back_file', { name: 'report.md', text: 'Five days [2].' }]));
  const files = [{ name: 'notes.txt', data: Buffer.from('The parcel came late.') }];
  const exported = await record(today, ({ say }) => say(input, { files })).finally(server.stop);
  expect(exported).not.toMatch(/"error":"/);
  expect(await problemsIn(today, exported)).toEqual(NONE);
  expect(server.hits).toHaveLength(1);

  const under = (...replies) => replayOne({ ...today, model: replying(...replies) }, exported);
  expect((await under(reads, calls(['hand_back_file', { name: 'a.md', text: 'Other.' }]))).status).toBe(
    'same',
  );
  expect((await under(reads)).difference).toMatchObject({ kind: 'output', path: 'files' });
});

test("the AI SDK's tools, and those of an AG-UI page", async () => {
  const { ran, noted, config } = shop();
  const refundsAbove = (most) =>
    perdure.aiSdkToolkit({
      refund: sdkTool({
        inputSchema: z.object({ cents: z.number() }),
        needsApproval: ({ cents }) => cents > most,
        onInputAvailable: noted('onInputAvailable'),
        execute: noted('refund', 'Refunded.'),
      }),
    });
  const today = config({ tools: [refundsAbove(100), perdure.frontEndTools()] });
  const exported = await record(today, async ({ url }) => {
    const content = plan(calls(['refund', { cents: 50 }]), calls(['paint', {}]));
    const tools = [{ name: 'paint', description: 'Paints.', parameters: { type: 'object', properties: {} } }];
    const messages = [{ id: 'm1', role: 'user', content }];
    const body = JSON.stringify({ threadId: 't', runId: 'r1', messages, tools, context: [] });
    const headers = { 'content-type': 'application/json' };
    await (await fetch(`${url}/v1/agents/shop/ag-ui`, { method: 'POST', headers, body })).text();
  });
  expect(ran.splice(0)).toContain('refund');
  expect(await problemsIn(today, exported)).toEqual(NONE);
  const stricter = config({ tools: [refundsAbove(10), perdure.frontEndTools()] });
  expect([(await replayOne(stricter, exported)).difference.kind, ran]).toEqual(['approval', []]);
});
