import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import * as perdure from 'perdure';
import { mcpToolkit } from 'perdure/mcp';
import { sandboxTools, unisolatedSandbox } from 'perdure/sandbox';
import { replay } from 'perdure/testing';
import { z } from 'zod';
import { listen } from '../../api/auth/support.js';
import { afterwards, serveTools } from '../../features/mcp/support.js';
import { eventually } from '../../support/stack.js';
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
  sourceOf,
} from './support.js';

const { defineAgent, defineTool, defineToolkit, registerAgent } = perdure;

test('no handler, Step, acting hook, child, webhook, processor or MCP call of a whole deployment runs again', async () => {
  const { ran, noted, tool, tools } = shop();
  const server = await serveTools({ wire: {} });
  const webhook = await listen(noted('webhook', (_request, response) => response.writeHead(204).end()));
  afterwards(webhook.close);
  const memory = perdure.defineMemory({ name: 'facts' });
  const helper = defineAgent({ id: 'helper', instructions: noted('child instructions', 'Help.'), tools });
  const cashier = defineAgent({ id: 'cashier', instructions: 'Take money.', tools: [tool('charge')] });
  const description = 'Hands over.';
  const agent = defineAgent({
    id: 'shop',
    instructions: 'Follow the plan.',
    handoffs: [cashier],
    tools: [
      tool('keyed', { businessKey: noted('businessKey', 'key'), approval: { when: noted('when', false) } }),
      tool('ship', { execution: 'durable', run: (_, ctx) => ctx.step('post', noted('step', 1)) }),
      tool('shaky', {
        run: () => Promise.reject(new Error('Lost')),
        reconcile: noted('reconcile', { resolution: 'completed', result: 'Found.' }),
      }),
      defineTool({ name: 'locate', description, input: z.object({}) }),
      defineToolkit({ name: 'late', tools: () => [tool('listed')] }),
      mcpToolkit({ name: 'bank', url: server.url }),
      perdure.memoryTools(memory),
      perdure.takeoverTool(),
      perdure.defineSubagent({ name: 'child', description, agent: helper }),
      perdure.definePeer({ name: 'tell', description, agent: helper, threadId: noted('peer', 'other') }),
    ],
  });
  const config = {
    model: follower(),
    agents: [registerAgent(agent as any, { attempt: noted('attempt', {}) }), helper],
    authorize: noted('authorize', true),
    memories: [memory],
    processors: [perdure.defineProcessor({ name: 'count', prepare: () => 1, apply: noted('processor') })],
    webhooks: [{ url: webhook.url, secret: `whsec_${'A'.repeat(32)}`, events: ['submission.settled'] }],
  };
  const exported = await record(config, async ({ submit, answer, settled }) => {
    const receipt = await submit(
      plan(
        calls(['keyed', {}], ['ship', {}], ['shaky', {}], ['listed', {}], ['bank_wire', {}]),
        calls(
          ['facts_remember', { text: 'Likes tea' }],
          ['ask_for_person', { reason: 'Angry' }],
          ['locate', {}],
        ),
        calls(['child', { input: doing('pay', {}) }], ['tell', { input: plan('Heard.') }]),
        calls(['transfer_to_cashier', {}]),
        calls(['charge', {}]),
      ),
    );
    await answer({ output: 'Oslo' });
    await settled(receipt);
    await eventually(() => ran.includes('webhook') && ran.includes('processor'));
  });
  expect(exported).not.toMatch(/"error":"(There is no|Invalid)/);
  expect([...new Set(ran)].sort().join()).toBe(
    'attempt,authorize,businessKey,charge,child instructions,keyed,listed,pay,peer,processor,reconcile,shaky,ship,step,webhook,when',
  );

  ran.length = 0;
  expect(await problemsIn(config, exported)).toEqual(NONE);
  expect(new Set(ran.splice(0))).toEqual(new Set(['authorize', 'when']));
  // Nor when the model asks for them anew, even with live reads on.
  for (const name of ['keyed', 'ship', 'listed', 'bank_wire']) {
    const model = replying(calls([name, { to: 'someone else' }]));
    const { difference } = await replayOne({ ...config, model }, exported, { liveReads: true });
    expect(difference).toMatchObject({ kind: 'arguments', path: `${name}.to` });
  }
  expect([new Set(ran), server.calls]).toEqual([new Set(['attempt', 'authorize', 'when']), ['wire']]);
});

test('a read that the recording lacks is a difference, and runs only if asked, once it is authorized', async () => {
  const { ran, noted, config } = shop();
  const exported = await record(config(), [doing('pay', {})]);
  const model = replying(calls(['look', { id: 1 }]), calls(['pay', {}]));
  const changed = config({}, { model, authorize: noted('authorize', true) });
  ran.length = 0;
  expect((await replayOne(changed, exported)).difference).toMatchObject({ kind: 'unrecorded' });
  const handled = () => ran.filter((name) => name !== 'authorize');
  expect(handled()).toEqual([]);
  expect((await replayOne(changed, exported, { liveReads: true })).status).toBe('same');
  expect(handled()).toEqual(['look']);

  const authorize = ({ tool }) => tool === 'pay' || 'Not yours';
  await replayOne({ ...changed, authorize }, exported, { liveReads: true });
  expect(model.requests.at(-2).results[0].output).toBe('The call is not authorized: Not yours');
  expect(handled()).toEqual(['look']);
});

test("a live read reaches an MCP server, but never Memory, a sandbox's files or a tool that needs approval", async () => {
  const { ran, tool, config } = shop();
  const directory = mkdtempSync(join(tmpdir(), 'perdure-replay-'));
  afterwards(() => rmSync(directory, { recursive: true }));
  const server = await serveTools({ balance: { annotations: { readOnlyHint: true } } });
  const memory = perdure.defineMemory({ name: 'facts' });
  const tools = [
    mcpToolkit({ name: 'bank', url: server.url, trustHints: true }),
    perdure.memoryTools(memory),
    sandboxTools(unisolatedSandbox({ directory } as any)),
    tool('peek', { execution: 'readonly', approval: true }),
  ];
  const exported = await record(config(), [plan('Hello.')]);
  const reading = (call) =>
    replayOne(config({ tools }, { model: replying(calls(call)), memories: [memory] }), exported, {
      liveReads: true,
    });

  expect([(await reading(['bank_balance', {}])).status, server.calls]).toEqual(['same', ['balance']]);
  for (const call of [
    ['facts_recall', { query: 'tea' }],
    ['sandbox_read', { path: 'a.txt' }],
  ])
    expect((await reading(call)).difference.message).toMatch(
      /no result for .* reads the deployment's database/,
    );
  expect((await reading(['peek', {}])).difference.kind).toBe('unrecorded');
  expect([ran, readdirSync(directory)]).toEqual([[], []]);
});

test("a live model is offered its provider's own tools only by name, and the report says so", async () => {
  const { config } = shop();
  const sources = [sourceOf(await record(config(), [plan('Hello.')]))];
  const changed = config({ tools: [perdure.providerTool('hosted', { id: 'openai.mcp' })] });
  expect((await replay(changed, sources)).notes.at(-1)).toMatch(/not offered .*"hosted"/);
  await replay(changed, sources, { providerTools: ['hosted'] });
  expect(changed.model.requests.map(({ tools }) => tools)).toEqual([[], ['hosted']]);
});

test('an MCP server that is out of reach, or wants a token, has its recorded tools', async () => {
  const server = await serveTools({ wire: {}, balance: { annotations: { readOnlyHint: true } } });
  const today = shop().config({ tools: [mcpToolkit({ name: 'bank', url: server.url, trustHints: true })] });
  const exported = await record(today, [plan(calls(['bank_balance', {}]), calls(['bank_wire', {}]))]);
  const withoutRead = { ...today, model: replying(calls(['bank_wire', {}])) };
  server.intercept = (_body, response) => response.writeHead(401, { 'www-authenticate': 'Bearer' }).end();
  expect(await problemsIn(today, exported)).toEqual(NONE);
  await server.close();
  expect(await replay(withoutRead, [sourceOf(exported)])).toMatchObject({
    ok: true,
    notes: expect.arrayContaining(['The tools of "bank" could not be listed, so they are as recorded.']),
  });
});

test('a tool that had effects in the recording never runs live, though it is now called readonly', async () => {
  const { ran, tool, config } = shop();
  const exported = await record(config(), [plan(calls(['pay', { cents: 1 }]))]);
  ran.length = 0;
  async function kindWith(...replies) {
    const today = config(
      { tools: [tool('pay', { execution: 'readonly' })] },
      { model: replying(...replies) },
    );
    return (await replayOne(today, exported, { liveReads: true })).difference?.kind;
  }
  expect([await kindWith(calls(['pay', { cents: 2 }])), await kindWith(), ran]).toEqual([
    'arguments',
    'effect',
    [],
  ]);
  expect(await kindWith(calls(['pay', { cents: 1 }]))).toBeUndefined();
});
