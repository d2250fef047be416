import { expect, test } from '@jest/globals';
import { defineAgent, defineSource, defineSubagent, defineTool, toolResult } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { resolveConfig, withModels } from '../../shared/config/registry.js';
import { startStack } from '../support/stack.js';
import { calls, callThenEcho, scripted } from './support.js';

const usage = { promptTokens: 90, completionTokens: 10 };
const times = (count, name) =>
  Array.from({ length: count }, (_, index) => [name, { input: `part ${index}` }]);
const under = (agent, options = {}) =>
  defineSubagent({ name: 'ask', description: 'Ask.', agent, ...options });

async function runOnce(config, runtime = 'ephemeral') {
  const stack = await startStack(config, { runtime });
  try {
    const run: any = await stack.client.run(config.agents[0].id ?? config.agents[0].agent.id, 'go');
    return {
      run,
      children: (await stack.client.children(run.threadId)).children,
      events: await stack.events(run.threadId),
    };
  } finally {
    await stack.stop();
  }
}

function threeWays(policy = {}) {
  const hydra = defineAgent({ id: 'hydra', instructions: 'Delegate.', policy, tools: [under(() => hydra)] });
  const model = scriptedModel(({ turn }) => ({
    ...(turn === 0 ? calls(...times(3, 'ask')) : { text: 'done' }),
    usage,
  }));
  return { model, agents: [hydra] };
}

test('a model that always delegates three ways stops at the default depth, and usage counts every child', async () => {
  const { run, children } = await runOnce(threeWays());
  expect([1, 2, 3, 4].map((depth) => children.filter(({ parent }) => parent.depth === depth).length)).toEqual(
    [3, 9, 27, 0],
  );
  expect([run.outcome, run.usage.totalTokens, run.treeUsage.totalTokens]).toEqual([
    'completed',
    200,
    40 * 200,
  ]);
});

test.each([
  [{ maxChildren: 7 }, 7],
  [{ maxFanOut: 2 }, 2 + 4 + 8],
  [{ maxDepth: 0 }, 0],
])('the root’s %j holds across the tree', async (policy, count) => {
  const { run, children } = await runOnce(threeWays(policy));
  expect([children.length, run.treeUsage?.turns ?? run.usage.turns]).toEqual([count, 2 * (count + 1)]);
});

test('siblings share what is left of the budget, and what they do not spend is released once', async () => {
  const leaf = scripted('leaf', () => ({ text: 'ok', usage }));
  const script = ({ turn }) => ({
    ...[calls(...times(3, 'ask')), calls(...times(1, 'ask')), { text: 'done' }][turn],
    usage,
  });
  const root = scripted('root', script, {
    tools: [under(leaf)],
    policy: { tokenBudget: 1000, maxParallelTools: 1 },
  });
  const { run, children } = await runOnce({ agents: [root] });
  expect(children.map(({ parent }) => parent.budget.tokenBudget)).toEqual([900 / 3, 800 / 2, 700, 500]);
  expect(run.treeUsage.totalTokens).toBe(700);
});

test('children’s spending counts toward the parent’s budget', async () => {
  const leaf = scripted('leaf', () => ({ text: 'ok', usage: { promptTokens: 400, completionTokens: 0 } }));
  const script = ({ toolChoice }) => ({
    ...(toolChoice === 'none' ? { text: 'so far' } : calls(...times(1, 'ask'))),
    usage,
  });
  const { run, children } = await runOnce({
    agents: [scripted('root', script, { tools: [under(leaf)], policy: { tokenBudget: 1000 } })],
  });
  expect([run.exhausted, children.length]).toEqual(['tokens', 2]);
});

test('50 children of one parent complete as child workflows, a few at a time', async () => {
  let [running, most] = [0, 0];
  const leaf = scripted('leaf', async ({ input }) => {
    most = Math.max(most, ++running);
    await new Promise((resolve) => setTimeout(resolve, 30));
    running--;
    return input;
  });
  const root = scripted('root', callThenEcho(...times(50, 'ask')), { tools: [under(leaf)] });
  const { run } = await runOnce({ agents: [root] }, 'temporal');
  expect(JSON.parse(run.output).map(({ output }) => output)).toEqual(
    times(50, 'ask').map(([, { input }]: any) => input),
  );
  expect(most).toBeLessThanOrEqual(8);
}, 120_000);

test('two children each cite their own [1] and the parent adds [99]: two distinct Sources, one invalid Citation', async () => {
  const Passage = defineSource({ type: 'passage' });
  const search = defineTool({
    name: 'search',
    description: 'Search.',
    input: z.object({ topic: z.string() }),
    execution: 'readonly',
    run: ({ topic }) =>
      toolResult({
        elements: [Passage.create({ id: `${topic}/p`, ref: `${topic}.md`, text: `All about ${topic}.` })],
      }),
  });
  const reader = scripted(
    'reader',
    ({ turn, input }) => (turn === 0 ? calls(['search', { topic: input }]) : `${input} matters [1].`),
    {
      tools: [search],
      citations: true,
    },
  );
  const script = ({ turn }) =>
    turn === 0
      ? calls(['ask', { input: 'tides' }], ['ask', { input: 'winds' }])
      : 'Tides [1], winds [2], fate [99].';
  const root = scripted('root', script, { tools: [under(reader)], citations: true });
  const { run } = await runOnce({ agents: [root] });
  const [first, second] = root.model.requests.at(-1).results.map(({ output }) => output);
  expect([first, second]).toEqual([
    expect.stringMatching(/tides matters ?\[1\]/),
    expect.stringMatching(/winds matters ?\[2\]/),
  ]);
  expect(run.output).toBe('Tides, winds, fate.');
  expect(run.citations.map(({ status, source, quote }) => [status, source, quote])).toEqual([
    ['resolved', 'tides/p', 'All about tides.'],
    ['resolved', 'winds/p', 'All about winds.'],
    ['invalid', null, null],
  ]);
});

test('mistakes in a tree are reported at start-up, by name', () => {
  const leaf = scripted('leaf', () => '');
  const check =
    (options, ...others) =>
    () =>
      withModels(
        resolveConfig({ agents: [scripted('root', () => '', options), ...others] }),
        () => undefined,
      );
  expect(check({ tools: [under(leaf, { grants: ['refnud'] })] })).toThrow('a tool "refnud"');
  expect(
    check(
      { tools: [under(leaf)] },
      scripted('leaf', () => ''),
    ),
  ).toThrow('agent "leaf": Two agents have this id');
  expect(check({ tools: [under(defineAgent({ id: 'bare', instructions: '' }))] })).toThrow(
    'agent "bare": It has no model',
  );
  expect(check({ tools: [under(undefined)] })).toThrow(/tool "ask".*Expected an agent/);
});
