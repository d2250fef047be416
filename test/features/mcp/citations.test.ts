import { expect, test } from '@jest/globals';
import { defineSource } from 'perdure';
import { mcpToolkit } from 'perdure/mcp';
import { calls, runOnce, scripted } from '../../activities/subagents/support.js';
import { serveTools, text } from './support.js';

/** Calls a tool that gives `result`, and cites every Source that it is shown. */
async function cite(result, options = {}, headers = {}) {
  const { url } = await serveTools({ find: { run: () => result } });
  const markers = (output) => String(output).match(/^\[\d+\](?= mcp_passage)/gm) ?? [];
  const agent = scripted(
    'reader',
    ({ turn, results }) => (turn === 0 ? calls(['wiki_find']) : `So${markers(results[0].output).join('')}.`),
    { tools: [mcpToolkit({ name: 'wiki', url, headers })], citations: true, ...options },
  );
  const { run } = await runOnce({ agents: [agent] });
  return { citations: run.citations, shown: agent.model.requests.at(-1).results[0].output };
}

test('text and resources are cited with their origin, and a credential is in neither', async () => {
  const resource = { uri: 'https://wiki.example.com/backups', text: '# Keeping\n\nFor 35 days.' };
  const link = { type: 'resource_link', uri: 'file:///more.md', name: 'More' };
  const content = [
    { type: 'text', text: 'Found with s3cret-key-123.' },
    { type: 'resource', resource },
    link,
  ];
  const { citations, shown } = await cite({ content }, {}, { 'x-api-key': 's3cret-key-123' });
  expect(citations).toMatchObject([
    { status: 'resolved', title: 'wiki: find', quote: 'Found with [redacted].' },
    {
      status: 'resolved',
      url: resource.uri,
      section: 'Keeping',
      quote: resource.text,
      readAt: expect.any(String),
    },
  ]);
  expect(shown).toContain('Resource file:///more.md "More"');
});

test('structured content is one Source, and is shown once', async () => {
  const structuredContent = { days: 35 };
  const { citations, shown } = await cite({ ...text('{"days": 35}'), structuredContent });
  expect(citations).toMatchObject([{ status: 'resolved', quote: '{"days":35}' }]);
  expect(shown.match(/35/g)).toHaveLength(1);
});

test('a long text keeps to the bounds, with whole passages at its start, and still shows its end', async () => {
  const long = Array.from({ length: 2000 }, (_, index) => `Line ${index} of the log.`).join('\n');
  const { citations, shown } = await cite(text(long), { policy: { maxResultBytes: 8000 } });
  expect(
    citations.map(({ quote }) => long.includes(quote) && shown.includes(quote.split('\n').at(-1))),
  ).toEqual([true, true, true, true]);
  expect(shown).toContain('Line 1999 of the log.');
  expect(shown.length).toBeLessThan(9000);
});

test('an agent that lists its own element types cites too', async () => {
  const { citations } = await cite(text('For 35 days.'), {
    elementTypes: [defineSource({ type: 'clause' })],
  });
  expect(citations).toMatchObject([{ status: 'resolved', quote: 'For 35 days.' }]);
});

test('an agent that does not cite reads the text as it is', async () => {
  expect((await cite(text('For 35 days.'), { citations: false })).shown).toBe('For 35 days.');
});
