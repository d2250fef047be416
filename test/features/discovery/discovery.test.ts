import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { defineSubagent, defineTool, defineToolkit } from 'perdure';
import { codeOnly } from 'perdure/broker';
import { discoveryToolkit } from 'perdure/discovery';
import { z } from 'zod';
import { rankTools } from '../../../features/discovery/tools.js';
import { calls, scripted } from '../../activities/subagents/support.js';
import { startStack } from '../../support/stack.js';

const ran: string[] = [];
const tool = (name, description, options = {}) =>
  defineTool({
    name,
    description,
    input: z.object({}),
    run: () => {
      ran.push(name);
      return name;
    },
    ...options,
  });

const filler = Array.from({ length: 1000 }, (_, n) => tool(`filler_${n}`, `Does chore number ${n}.`));
const catalogue = [
  ...filler,
  tool('refundOrder', 'Pays the money back.', { approval: true }),
  tool('weather', 'Tells the forecast.'),
  tool('secret_payroll', 'Pays the salaries.'),
  codeOnly([tool('internal_ledger', 'Posts the salaries.')]),
  defineToolkit({ name: 'late', tools: async () => [tool('translate', 'Puts text into French.')] }),
];

/** The input lists each Turn's calls. The answer is what every Turn was offered, and every result. */
const seen = new Map<string, any[]>();
function follow({ input, turn, tools, results }) {
  if (turn === 0) seen.set(input, []);
  seen.get(input)![turn] = { tools, results: results.map(({ output }) => output) };
  const batch = JSON.parse(input)[turn];
  return batch ? calls(...batch) : 'Done.';
}
const tools = [
  tool('pinned', 'Always there.'),
  discoveryToolkit({ tools: catalogue, maxSelected: 2 }),
  codeOnly([tool('internal_forecast', 'Tells the forecast to code.')]),
];
const finder = scripted('finder', follow, { tools, policy: { maxConsecutiveFailures: 10 } });
const grants = ['find_tools', 'weather'];
const parent = scripted('parent', ({ turn, input }) => (turn ? 'Done.' : calls(['ask', { input }])), {
  tools: [defineSubagent({ name: 'ask', description: 'Ask.', agent: finder, grants })],
});

const hidden = new Set(['secret_payroll']);
let stack;
beforeAll(async () => {
  stack = await startStack({ agents: [finder, parent], isToolVisible: async (name) => !hidden.has(name) });
});
afterAll(() => stack.stop());

const find = (query) => ['find_tools', { query }];
async function play(batches, agent = 'finder', options = {}) {
  const input = JSON.stringify(batches);
  expect((await stack.client.run(agent, input, options)).outcome).toBe('completed');
  return seen.get(input)!;
}
const PINNED = ['pinned', 'find_tools'];

test('with 1,000 tools registered, a prompt carries the pinned ones and the latest selection', async () => {
  const turns = await play([
    [find('forecast')],
    [['weather']],
    [find('French')],
    [['translate'], ['weather']],
  ]);
  expect(turns.map(({ tools }) => tools)).toEqual([
    PINNED,
    [...PINNED, 'weather'],
    [...PINNED, 'weather'],
    [...PINNED, 'translate'],
    [...PINNED, 'translate'],
  ]);
  expect(turns[4].results).toEqual([
    'translate',
    expect.stringContaining('"weather" is not selected now. Search for it again with find_tools'),
  ]);
});

test('a selection takes effect when its batch ends, and the searches of one batch add up', async () => {
  const turns = await play([[find('forecast'), find('French'), ['weather']]]);
  expect(turns[1].results[2]).toContain('"weather" is not selected now');
  expect(turns[1].tools).toEqual([...PINNED, 'weather', 'translate']);
});

test('a search selects at most maxSelected, and one that finds nothing keeps the selection', async () => {
  const turns = await play([[find('chore')], [find('zzzz')]]);
  expect(turns[1].tools).toHaveLength(PINNED.length + 2);
  expect(turns[2]).toEqual({ tools: turns[1].tools, results: ['No tool matches. Try other words.'] });
});

test("a selection is the Run's own: the next Run on the Thread starts with the pinned tools", async () => {
  await play([[find('the forecast')]], 'finder', { threadId: 'two-runs' });
  expect((await play([], 'finder', { threadId: 'two-runs' }))[0].tools).toEqual(PINNED);
});

test('a hidden tool can be neither found nor called', async () => {
  const turns = await play([
    [find('secret_payroll salaries')],
    [['secret_payroll'], ['internal_forecast'], ['internal_ledger']],
  ]);
  expect(JSON.stringify(turns[1])).not.toMatch(/payroll|salaries/);
  expect(turns[2].results).toEqual([
    expect.stringContaining('There is no tool "secret_payroll"'),
    expect.stringContaining('There is no tool "internal_forecast"'),
    expect.stringContaining('There is no tool "internal_ledger"'),
  ]);
  expect(ran).not.toContain('secret_payroll');
});

test('a child discovers only what it was granted', async () => {
  const turns = await play([[find('French'), find('forecast')]], 'parent');
  expect(turns[1].tools).toEqual(['find_tools', 'weather']);
});

test('a selection survives a change of worker, and a tool hidden during its approval does not run', async () => {
  const input = JSON.stringify([[find('refund order')], [['refundOrder']], [['refundOrder']]]);
  const receipt = await stack.client.submit('finder', input);
  const [first] = await stack.untilRequests(receipt);
  await stack.stopWorkers();
  await stack.startWorker();
  await stack.client.respond(first.id, { approved: true });
  const [second] = await stack.untilRequests(receipt);
  hidden.add('refundOrder');
  await stack.client.respond(second.id, { approved: true });
  await stack.settled(receipt);
  expect(ran.filter((name) => name === 'refundOrder')).toHaveLength(1);
  expect(seen.get(input)![3]).toEqual({ tools: PINNED, results: [expect.stringContaining('was removed')] });
});

test('a tool given where a list belongs is refused', () => {
  expect(() => codeOnly(filler[0] as any)).toThrow('codeOnly: Expected a list');
  expect(() => discoveryToolkit({ tools: filler[0] as any })).toThrow('tools: Expected a list');
});

test.each([
  ['get order', 'getOrderStatus'],
  ['ORDERS', 'getOrderStatus'],
  ['resume', 'cv_reader'],
  ['天气', 'tianqi'],
  ['use cv_reader for the order status', 'cv_reader'],
])('the search %j finds %s first', (query, name) => {
  const declarations = [
    ['getOrderStatus', 'Where a parcel is.'],
    ['cv_reader', 'Reads a résumé.'],
    ['tianqi', '查询天气预报'],
  ].map(([name, description]) => ({ name, description, inputSchema: {} }));
  expect(rankTools(declarations, query)[0].name).toBe(name);
});
