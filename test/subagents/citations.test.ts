import { expect, test } from '@jest/globals';
import { defineSource, defineTool, toolResult } from 'perdure';
import { z } from 'zod';
import { calls, callThenEcho, runOnce, scripted, under } from './support.js';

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

test('two children each cite their own [1] and the parent adds [99]: two distinct Sources, one invalid Citation', async () => {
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

const readerOf = (answer, options = {}) =>
  scripted(
    'reader',
    ({ turn }) =>
      turn === 0 ? calls(['search', { topic: 'tides' }], ['search', { topic: 'winds' }]) : answer,
    {
      tools: [search],
      citations: true,
      ...options,
    },
  );

async function readByParent(reader, options = {}) {
  const root = scripted('root', callThenEcho(['ask', { input: 'go' }]), { tools: [under(reader, options)] });
  await runOnce({ agents: [root] });
  return root.model.requests.at(-1).results[0].output;
}

test('a structured answer reaches the parent with each Marker at its claim, renumbered', async () => {
  const answer = { json: { claims: ['🌬 "Winds" [2] blow.', 'Tides rise [1].'] } };
  const read = await readByParent(readerOf(answer, { output: z.object({ claims: z.array(z.string()) }) }));
  expect(read).toMatch(/^\[1\] passage\n> All about winds\.\n\n\[2\] passage\n> All about tides\./);
  expect(JSON.parse(read.split('\n').at(-1))).toEqual({ claims: ['🌬 "Winds" [1] blow.', 'Tides rise [2].'] });
});

test('a projection brings along the Sources that it still cites, and no others', async () => {
  const toResult = ({ output, citations }) => toolResult({ text: output, citations: citations.slice(1) });
  expect(await readByParent(readerOf('Tides [1], winds [2].'), { toResult })).toBe(
    '[1] passage\n> All about winds.\n\nTides, winds [1].',
  );
});
