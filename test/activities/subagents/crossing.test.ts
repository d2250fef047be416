import { expect, test } from '@jest/globals';
import {
  completeWith,
  defineBackgroundWorker,
  definePeer,
  defineSource,
  defineTool,
  elementNumber,
  toolResult,
} from 'perdure';
import { z } from 'zod';
import { eventually, startStack } from '../../support/stack.js';
import { calls, callThenEcho, runOnce, scripted, under } from './support.js';

const Passage = defineSource({ type: 'passage' });
const search = defineTool({
  name: 'search',
  description: 'Search.',
  input: z.object({ of: z.string() }),
  execution: 'readonly',
  run: ({ of }) =>
    toolResult({
      elements: [1, 2].map((n) => Passage.create({ id: `${of}/${n}`, ref: of, text: `${of} ${n}` })),
    }),
});
const answer = defineTool({
  name: 'answer',
  description: 'Answer.',
  input: z.object({ text: z.string() }),
  execution: 'readonly',
  run: ({ text }) => text,
});

/** Has Sources [1] and [2] of its own, then gives these replies. */
const agent = (id, replies, { tools = [], ...options }: any = {}) =>
  scripted(
    id,
    (request) => {
      const reply = [calls(['search', { of: id }]), ...replies][request.turn];
      return typeof reply === 'function' ? reply(request) : reply;
    },
    { tools: [search, ...tools], ...options },
  );

const claimIn = (value) => /It is so[^."]*/.exec(JSON.stringify(value))[0];
const repeat = ({ results }) => claimIn(results[0].output);
const sources = ({ citations }) => citations.map(({ source }) => source);
const ask = calls(['ask', { input: 'go' }]);
const viaTool = { tools: [answer], completionTool: completeWith(answer) };

const parentOf = async (child, how = {}) =>
  (
    await runOnce({
      agents: [agent('parent', [ask, repeat], { tools: [under(child, how)], citations: true })],
    })
  ).run;

test.each<any>([
  ['with citations off', 'It is so [2].', {}, {}],
  ['in wide brackets', 'It is so【2】.', {}, {}],
  [
    'through a Completion Tool',
    calls(['answer', { text: 'It is so [2].' }]),
    { ...viaTool, citations: true },
    {},
  ],
  ['through one, with citations off', calls(['answer', { text: 'It is so [2].' }]), viaTool, {}],
  [
    'in a structured answer',
    { json: { a: ['It is so [2].'] } },
    { output: z.object({ a: z.array(z.string()) }) },
    {},
  ],
  ['through toResult', 'It is so [2].', {}, { toResult: ({ output }) => ({ said: output }) }],
])("a child's [2] %s, repeated by the parent, is the child's Source", async (_name, reply, options, how) => {
  const run = await parentOf(agent('child', [reply], options), how);
  expect(run).toMatchObject({ output: 'It is so', citations: [{ source: 'child/2', quote: 'child 2' }] });
});

test("a number that names nothing in the child does not come to name the parent's Source", async () => {
  expect(await parentOf(scripted('child', () => 'It is so [2].'))).toMatchObject({
    output: 'It is so `[2]`',
    citations: [],
  });
});

test("the parent's [2] in a task reaches the child with its Source, and comes back as the parent's", async () => {
  const instructions = (input) => `Check: ${input}`;
  const child = agent('child', [({ input }) => claimIn(input)], { citations: true, instructions });
  const task = calls(['ask', { input: 'It is so [2].' }]);
  const { run } = await runOnce({
    agents: [agent('parent', [task, repeat], { tools: [under(child)], citations: true })],
  });
  expect(child.model.requests[0]).toMatchObject({
    input: '[1] passage\n> parent 2\n\nIt is so [1].',
    system: expect.stringContaining('Check: It is so `[2]`.'),
  });
  expect(sources(run)).toEqual(['parent/2']);
});

test('a child reads an `elementNumber` in its input as its own number, and its code gets the id', async () => {
  const child = scripted('child', () => 'It is so [1].', {
    input: z.object({ passages: z.array(elementNumber('passage')), note: z.string() }),
    instructions: ({ passages }) => `The code got ${JSON.stringify(passages)}`,
    citations: true,
  });
  const input = { passages: [2, 9], note: 'Check' };
  const parent = agent('parent', [calls(['ask', { input }]), repeat], {
    tools: [under(child)],
    citations: true,
  });
  const { run } = await runOnce({ agents: [parent] });
  expect(child.model.requests[0]).toMatchObject({
    input: '[1] passage\n> parent 2\n\n{"passages":[" [1]",null],"note":"Check"}',
    system: expect.stringContaining('The code got ["parent/2",null]'),
  });
  expect(sources(run)).toEqual(['parent/2']);
});

test("an attachment's id is no more trusted once it has reached a child", async () => {
  const open = defineTool({
    name: 'open',
    description: 'Open.',
    input: z.object({ item: elementNumber() }),
    execution: 'readonly',
    run: ({ item }) => `Opened ${item}`,
  });
  const child = scripted('child', callThenEcho(['open', { item: 1 }]), { tools: [open] });
  const parent = scripted('parent', callThenEcho(['ask', { input: 'Open [1].' }]), { tools: [under(child)] });
  const stack = await startStack({ agents: [parent] }, { runtime: 'ephemeral' });
  try {
    const attachments = [{ type: 'passage', id: 'not-mine', ref: 'd', text: 'Hello.' }];
    expect((await stack.client.run('parent', 'go', { attachments })).output).toContain('Opened null');
    expect(child.model.requests[0].input).toContain('Hello.');
  } finally {
    await stack.stop();
  }
});

test("a Completion Tool's answer has Citations for the Markers that the model wrote, and no others", async () => {
  const completionTool = completeWith(answer, ({ result }) => ({ claims: [`Note [1]. ${result}`] }));
  const root = agent('root', [calls(['answer', { text: '🌊 So [2], or [7].' }])], {
    tools: [answer],
    completionTool,
    output: z.object({ claims: z.array(z.string()) }),
    citations: true,
  });
  expect((await runOnce({ agents: [root] })).run).toMatchObject({
    output: { claims: ['Note [1]. 🌊 So, or.'] },
    citations: [
      { at: 14, path: 'claims.0', status: 'resolved', source: 'root/2', quote: 'root 2' },
      { at: 18, path: 'claims.0', status: 'invalid' },
    ],
  });
});

test('a Subagent that is the Completion Tool gives the answer its own Citations', async () => {
  const tool = under(agent('child', ['It is so [2].'], { citations: true }));
  const completionTool = completeWith(tool, ({ result }: any) => result.output);
  const root = agent('root', [ask], { tools: [tool], completionTool, citations: true });
  expect((await runOnce({ agents: [root] })).run).toMatchObject({
    output: 'It is so.',
    citations: [{ at: 8, source: 'child/2', quote: 'child 2' }],
  });
});

/** The Settlement of a Thread's `count`th Run. */
const settlementOf = (stack, threadId, count) =>
  eventually(async () => (await stack.events(threadId, 'finished').catch(() => []))[count - 1]?.settlement);

test.each([true, false])(
  "a worker's [2] (citations: %s) is its own in a report and an inspection",
  async (citations) => {
    const worker = agent('worker', ['It is so [2].'], { citations });
    let workerId;
    const parent = scripted(
      'parent',
      ({ input, turn, results }) => {
        if (input === 'go')
          return [calls(['search', { of: 'parent' }], ['w_start', { input: 'x' }]), 'Started.'][turn];
        if (input === 'look') return turn === 0 ? calls(['w_inspect', { workerId }]) : repeat({ results });
        return claimIn(input);
      },
      {
        tools: [search, defineBackgroundWorker({ name: 'w', description: '', agent: worker })],
        citations: true,
      },
    );
    const stack = await startStack({ agents: [parent] }, { runtime: 'ephemeral' });
    try {
      const { threadId } = await stack.client.run('parent', 'go');
      expect(sources(await settlementOf(stack, threadId, 2))).toEqual(['worker/2']);
      [{ workerId }] = (await stack.client.workers(threadId)).workers;
      expect(sources(await stack.client.run('parent', 'look', { threadId }))).toEqual(['worker/2']);
    } finally {
      await stack.stop();
    }
  },
);

test.each([
  ['own', false, ['sender/2']],
  ['other', false, []],
  ['other', true, ['sender/2']],
])(
  "a Peer Message's [2] brings its Source only within one owner, or if shared: %s, %s",
  async (owner, shareSources, cited) => {
    const peer = agent('peer', [({ input }) => (input === 'hi' ? 'Hi.' : claimIn(input))], {
      citations: true,
    });
    const route = definePeer({
      name: 'tell',
      description: '',
      agent: peer,
      threadId: 'p',
      authorize: () => true,
      shareSources,
    });
    const sender = agent('sender', [calls(['tell', { input: 'It is so [2].' }]), 'Sent.'], {
      tools: [route],
    });
    let id = owner;
    const auth = {
      authenticate: () => ({ tenant: 't', principal: { id, roles: ['submitter', 'operator'] } }),
    };
    const stack = await startStack({ agents: [sender, peer], auth }, { runtime: 'ephemeral' });
    try {
      await stack.client.run('peer', 'hi', { threadId: 'p' });
      id = 'own';
      await stack.client.run('sender', 'go');
      expect(sources(await settlementOf(stack, 'p', 2))).toEqual(cited);
      expect(JSON.stringify(peer.model.requests).includes('sender 2')).toBe(cited.length > 0);
    } finally {
      await stack.stop();
    }
  },
);

test("a number in the calls that a failed child's error lists cites nothing for the parent", async () => {
  const note = defineTool({ name: 'note', description: 'Note.', input: z.looseObject({}), run: () => 'ok' });
  // The script runs out after the call, which fails the child.
  const child = agent('child', [calls(['note', { text: 'It is so [2].' }])], { tools: [note] });
  const run = await parentOf(child);
  expect([run.output, sources(run)]).toEqual(['It is so `[2]`', []]);
});

test.each(['inspect', 'list', 'cancel'])(
  "a handler that returns `%s` passes on no worker's [2]",
  async (method) => {
    const worker = agent('worker', ['It is so [2].'], { citations: false });
    const w = defineBackgroundWorker({ name: 'w', description: '', agent: worker });
    const peek = defineTool({
      name: 'peek',
      description: 'Peek.',
      input: z.object({}),
      run: async (_input, ctx) =>
        [await w[method](ctx, (await w.list(ctx))[0].workerId)].flat()[0].settlement,
    });
    let seen;
    const script = ({ input, turn, results }) => {
      if (input === 'look') [seen] = results;
      const call = { go: ['w_start', { input: 'x' }], look: ['peek', {}] }[input];
      return call && turn === 0 ? calls(call) : 'Done.';
    };
    const parent = scripted('parent', script, { tools: [w, peek], citations: true });
    const stack = await startStack({ agents: [parent] }, { runtime: 'ephemeral' });
    try {
      const { threadId } = await stack.client.run('parent', 'go');
      await settlementOf(stack, threadId, 2);
      await stack.client.run('parent', 'look', { threadId });
      expect(seen.output).toMatchObject({ output: 'It is so.', citations: [{ source: 'worker/2' }] });
    } finally {
      await stack.stop();
    }
  },
);

test.each<any>([
  ['a template', ({ output }) => `🌊 Heard: ${output}`],
  ['JSON', ({ output }) => JSON.stringify({ note: 'a "quote"', output })],
])(
  'a report that is mapped through %s, and an inspection by a handler, keep their Sources',
  async (_, report) => {
    const worker = agent('worker', ['It is so [2]. "Truly".'], { citations: true });
    const w = defineBackgroundWorker({ name: 'w', description: '', agent: worker, report });
    const quiet = defineBackgroundWorker({ name: 'quiet', description: '', agent: worker, report: false });
    const peek = defineTool({
      name: 'peek',
      description: 'Peek.',
      input: z.object({}),
      async run(_input, ctx) {
        const { settlement, elements } = await eventually(async () =>
          (await quiet.list(ctx)).find((each) => each.settlement),
        );
        return toolResult({ text: settlement.output, citations: settlement.citations, elements });
      },
    });
    const script = ({ input, turn, results }) => {
      if (input === 'go') return turn === 0 ? calls(['w_start', { input: 'x' }]) : 'Started.';
      if (input !== 'look') return claimIn(input);
      return [calls(['quiet_start', { input: 'x' }]), calls(['peek'])][turn] ?? repeat({ results });
    };
    const parent = scripted('parent', script, { tools: [w, quiet, peek], citations: true });
    const stack = await startStack({ agents: [parent] }, { runtime: 'ephemeral' });
    try {
      const { threadId } = await stack.client.run('parent', 'go');
      expect(sources(await settlementOf(stack, threadId, 2))).toEqual(['worker/2']);
      expect(sources(await stack.client.run('parent', 'look'))).toEqual(['worker/2']);
    } finally {
      await stack.stop();
    }
  },
);
