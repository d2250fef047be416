import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { contextTools, defineAgent, defineMemory, memoryNotes, memoryTools } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { startStack } from '../../support/stack.js';
import { auth, found, someone } from './support.js';

const prefs = defineMemory({ name: 'prefs' });
const scratch = defineMemory({ name: 'scratch' });
const call = (name, input = {}) => ({ toolCalls: [{ name, input }] });

// The input lists the replies. After them, the model repeats its last result.
const model = scriptedModel(({ input, turn, results, messages }) => {
  if (messages.some(({ text }) => text.includes('See my notes.')) && !input.startsWith('['))
    return results[0]?.name === 'read_notes' ? JSON.stringify(results[0].output) : call('read_notes');
  return JSON.parse(input)[turn] ?? JSON.stringify(results[0].output);
});
const agents = [
  defineAgent({ id: 'a', instructions: 'Help.', tools: [memoryTools(prefs)], citations: true }),
  defineAgent({ id: 'reader', instructions: 'Help.', tools: [memoryTools(prefs, { write: false })] }),
  defineAgent({ id: 'long', instructions: 'Work.', tools: [contextTools, memoryNotes(scratch)] }),
  defineAgent({
    id: 'lost',
    instructions: 'Work.',
    tools: [memoryNotes(defineMemory({ name: 'unlisted' }))],
  }),
];

let stack;
beforeAll(async () => {
  stack = await startStack({ model, agents, auth, memories: [prefs, scratch] });
});
afterAll(() => stack.stop());

const play = (user, replies, agent = 'a', how = {}) => user.run(agent, JSON.stringify(replies), how);
const recall = (query) => call('prefs_recall', { query });

test("what one Thread remembers, its principal's next Thread recalls and cites, and nobody else's does", async () => {
  const user = someone(stack);
  const first = await play(user, [call('prefs_remember', { text: 'Drinks green tea.' })]);
  const [{ id, entries }] = (await user.memory('prefs').list()).documents;
  expect(entries[0].by).toMatchObject([{ principalId: user.id, agentId: 'a', threadId: first.threadId }]);
  const { citations } = await play(user, [recall('tea'), 'Green tea [2].']);
  expect(citations).toMatchObject([
    { status: 'resolved', document: `memory:prefs/${id}@1`, quote: 'Drinks green tea.' },
  ]);
  expect((await play(someone(stack), [recall('tea')])).output).toContain('Nothing in this memory');
});

test('the model revises and forgets by number, and only the passage that it read', async () => {
  const user = someone(stack);
  const [memory, filler] = [user.memory('prefs'), 'é '.repeat(330).trim()];
  await memory.write({ id: 'x@1#2-3', text: `${filler}\n\nLives in Oslo.` });
  await play(user, [recall('oslo'), call('prefs_revise', { memory: 2, text: 'Lives in Bergen.' })]);
  expect((await memory.read('x@1#2-3')).text).toBe(`${filler}\n\nLives in Bergen.`);
  await play(user, [recall('bergen'), call('prefs_forget', { memory: 2 })]);
  expect([await found(memory, 'bergen'), await found(memory, 'e')]).toEqual([[], [filler]]);
});

test('to forget or revise one fact leaves the others of its passage', async () => {
  const user = someone(stack);
  const memory = user.memory('prefs');
  await memory.write({ id: 'd', text: 'Likes thé.\nLives in Oslo.\nHas a cat.' });
  expect((await play(user, [recall(''), call('prefs_forget', { memory: 2 })])).output).toContain(
    'several lines',
  );
  await play(user, [recall(''), call('prefs_revise', { memory: 2, part: 'Oslo', text: 'Bergen' })]);
  await play(user, [recall(''), call('prefs_forget', { memory: 2, part: 'Has a cat.' })]);
  expect((await memory.read('d')).text.trim()).toBe('Likes thé.\nLives in Bergen.');
});

test('the model cannot overwrite a correction that it has not read, or name what it was not shown', async () => {
  const user = someone(stack);
  const memory = user.memory('prefs');
  await memory.write({ id: 'd', text: 'Likes tea.' });
  const { threadId } = await play(user, [recall(''), 'Seen.']);
  await memory.write({ id: 'd', text: 'Likes coffee.', expectedRevision: 1 });
  const forget = async (number) =>
    (await play(user, [call('prefs_forget', { memory: number })], 'a', { threadId })).output;
  expect(await forget(2)).toContain('Recall it again');
  expect(await forget(9)).toContain('not the number of a memory');
  expect((await memory.read('d')).text).toBe('Likes coffee.');
});

test('with write: false, only recall is offered', async () => {
  await play(someone(stack), ['Hi.'], 'reader');
  expect(model.requests.at(-1).tools).toEqual(['prefs_recall']);
});

test('notes outlast a rollover, and belong to their Thread', async () => {
  const user = someone(stack);
  const steps = [
    call('write_notes', { text: 'Step 3 of 9.', revision: 0 }),
    call('new_context', { notes: 'See my notes.' }),
  ];
  const run = await play(user, steps, 'long');
  expect(JSON.parse(run.output)).toContain('{"revision":1,"text":"Step 3 of 9."}');
  expect(model.requests.at(-2).messages.map(({ role }) => role)).not.toContain('tool');
  expect(JSON.parse((await play(user, [call('read_notes')], 'long')).output)).toContain(
    '{"revision":0,"text":""}',
  );
});

test('notes in a memory that the config does not list are an error, and not empty', async () => {
  expect((await play(someone(stack), [call('read_notes')], 'lost')).output).toContain('has none named');
});

test('a hit shows its title and origin, a row has its header, and revising that row leaves the header', async () => {
  const user = someone(stack);
  const memory = user.memory('prefs');
  const rows = Array.from({ length: 150 }, (_, index) => `| town${index} | ${index} |`).join('\n');
  const text = `# Shipping\n\n## Rates\n\n| Town | Days |\n| - | - |\n${rows}`;
  await memory.write({ id: 'd', text, metadata: { title: 'Handbook', url: 'https://example.com/h' } });
  const { output } = await play(user, [recall('town149')]);
  expect(output).toContain(
    'memory_document\\n> \\"Handbook\\" in the memory \\"prefs\\", https://example.com/h, revision 1',
  );
  expect(output).toMatch(
    /\(under \\"Shipping > Rates\\", written by a person or by the application, as of \d{4}-/,
  );
  expect((await play(user, [recall('town149'), 'So [2].'])).citations).toMatchObject([
    {
      title: 'Handbook',
      url: 'https://example.com/h',
      section: 'Shipping > Rates',
      quote: expect.stringMatching(/^\| Town \| Days \|[^]*town149/),
    },
  ]);
  await play(user, [recall('town149'), call('prefs_revise', { memory: 2, part: 'town149', text: 'Oslo' })]);
  expect((await memory.read('d')).text).toBe(text.replace('town149', 'Oslo'));
});
