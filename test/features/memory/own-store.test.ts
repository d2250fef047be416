import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import Database from 'better-sqlite3';
import { createEphemeralRuntime, defineMemory, memoryTools } from 'perdure';
import { calls, scripted, under } from '../../activities/subagents/support.js';
import { startStack } from '../../support/stack.js';
import { auth, found, someone } from './support.js';

/** An application's articles, and a search index that is only as new as its last `reindex`. */
class Articles {
  db = new Database(':memory:');
  failures = 0;
  reads = 0;

  constructor() {
    this.db.exec(`
      create table articles (id integer primary key, tenant, scope, title, url, revision, text, metadata);
      create virtual table chunks using fts5(id unindexed, revision unindexed, text)`);
  }

  put(id, text, { tenant = 'acme', scope = null as any, revision = 1 } = {}) {
    const row = [id, tenant, scope, `Article ${id}`, `https://help.example.com/${id}`, revision, text];
    this.db.prepare('insert or replace into articles values (?, ?, ?, ?, ?, ?, ?, null)').run(row);
  }

  reindex() {
    this.db.exec('delete from chunks');
    for (const { id, revision, text } of this.db.prepare('select * from articles').all() as any[])
      for (const chunk of text.split('\n\n'))
        this.db.prepare('insert into chunks values (?, ?, ?)').run(id, revision, chunk);
  }

  search(query, { limit }): any[] {
    return this.db
      .prepare('select * from chunks where chunks match ? order by rank limit ?')
      .all(query, limit);
  }

  read(id, { identity }): any {
    this.reads++;
    if (this.failures-- > 0) throw new Error('connect ECONNRESET db.internal');
    return this.db.prepare('select * from articles where id = ? and tenant = ?').get(id, identity);
  }
}

const articles = new Articles();
const help = defineMemory({
  name: 'help',
  access: ({ tenant, principal, agentId }) =>
    agentId !== 'parent' && {
      identity: tenant,
      scopes: principal.claims?.staff ? ['all', 'staff'] : ['all'],
      write: true,
    },
  store: articles,
});

/** Recalls the word after "?", and repeats the first passage with its number. */
function script({ input, turn, results }) {
  if (!input.startsWith('?')) return 'Fine.';
  if (turn === 0) return calls(['help_recall', { query: input.slice(1) }]);
  const [, number, text] = /\[(\d+)\] memory of .*\n> (.*)/.exec(results[0].output) ?? [];
  return number ? `${text} [${number}]` : results[0].output;
}
const helper = scripted('helper', script, { tools: [memoryTools(help)], citations: true });
const parent = scripted(
  'parent',
  ({ input, turn }) => (input.startsWith('?') && turn === 0 ? calls(['ask', { input }]) : 'Fine.'),
  { tools: [under(helper)] },
);

let stack, user;
beforeAll(async () => {
  stack = await startStack({ agents: [helper, parent], auth, memories: [help] }, { runtime: 'ephemeral' });
  user = someone(stack);
});
afterAll(() => stack.stop());

const FACT = 'Refunds take five days.';
beforeEach(() => {
  articles.db.exec('delete from articles');
  articles.put(1, `# Returns\n\nParcels go back free.\n\n# Money\n\n${FACT}`);
  articles.reindex();
  articles.failures = 0;
});
const lastPrompt = (agent) => JSON.stringify(agent.model.requests.at(-1).messages);

test("a hit is cited with the application's title and URL, and the model gets no tool that writes", async () => {
  const { citations } = await user.run('helper', '?refunds');
  expect(citations).toMatchObject([
    {
      status: 'resolved',
      title: 'Article 1',
      url: 'https://help.example.com/1',
      section: 'Money',
      quote: `# Money\n\n${FACT}`,
    },
  ]);
  expect(helper.model.requests.at(-1).tools).toEqual(['help_recall']);
  await expect(user.memory('help').write({ text: 'x' })).rejects.toMatchObject({ code: 'forbidden' });
  expect((await user.memory('help').read('1')).text).toContain(FACT);
});

test('an index that is behind never supplies text: a hit has the current words, or is dropped', async () => {
  const memory = user.memory('help');
  articles.put(1, 'Refunds take nine days.', { revision: 2 });
  expect((await memory.recall('refunds')).hits).toMatchObject([
    { text: 'Refunds take nine days.', storeRevision: '2' },
  ]);
  expect(await found(memory, 'parcels')).toEqual([]);
  articles.db.exec('delete from articles');
  expect(await found(memory, 'refunds')).toEqual([]);
});

test("what `search` finds of another tenant's or in another scope is dropped, and others take its place", async () => {
  for (let id = 2; id < 5; id++) articles.put(id, 'Refunds refunds of others.', { tenant: 'other' });
  articles.put(5, 'Refunds refunds for staff.', { scope: 'staff' });
  articles.reindex();
  const first = async (who) =>
    (await who.memory('help').recall('refunds', { limit: 1 })).hits.map(({ documentId }) => documentId);
  expect([await first(user), await first(someone(stack, { claims: { staff: true } }))]).toEqual([
    ['1'],
    ['5'],
  ]);
  await expect(user.memory('help').read('5')).rejects.toMatchObject({ code: 'not_found' });
});

test('a document of over a megabyte is read once for all of its matches', async () => {
  articles.put(1, `Zebras first.\n\n${`${'filler     '.repeat(80)}\n\n`.repeat(1300)}Zebras last.`);
  articles.reindex();
  articles.reads = 0;
  expect(await found(user.memory('help'), 'zebras')).toEqual([
    expect.stringMatching(/^Zebras first/),
    expect.stringMatching(/Zebras last\.$/),
  ]);
  expect(articles.reads).toBe(1);
});

test("a dropped connection is tried again, and the store's error reaches only the log", async () => {
  articles.failures = 1;
  expect((await user.run('helper', '?refunds')).citations).toHaveLength(1);
  articles.failures = 1;
  const error = await user
    .memory('help')
    .recall('refunds')
    .catch((thrown) => thrown);
  expect([error.code, error.message.includes('db.internal')]).toEqual(['unavailable', false]);
  expect(JSON.stringify(stack.logs)).toContain('db.internal');
});

test.each<any>([
  ['unchanged', true, () => {}],
  ['added to', true, () => articles.put(1, `# Money\n\n${FACT}\n\nMore.`, { revision: 2 })],
  ['out of reach', true, () => Object.assign(articles, { failures: 9 })],
  ['corrected', false, () => articles.put(1, 'Refunds take nine days.', { revision: 2 })],
  ['deleted', false, () => articles.db.exec('delete from articles')],
  ['closed to the caller', false, () => articles.put(1, `# Money\n\n${FACT}`, { scope: 'staff' })],
])('a recalled document that is %s is in the next prompt: %s', async (_, stays, change) => {
  const { threadId } = await user.run('helper', '?refunds');
  change();
  expect((await user.run('helper', 'And?', { threadId })).outcome).toBe('completed');
  expect(lastPrompt(helper).includes('five days')).toBe(stays);
});

test("what a Subagent recalled is checked with that agent's access, not its parent's", async () => {
  const { threadId } = await user.run('parent', '?refunds');
  await user.run('parent', 'And?', { threadId });
  expect(lastPrompt(parent)).toContain('five days');
  articles.db.exec('delete from articles');
  await user.run('parent', 'And?', { threadId });
  expect(lastPrompt(parent)).not.toContain('five days');
});

test('a store with no `access`, or tools that would write to one, are refused', async () => {
  const open = defineMemory({ name: 'open', store: articles });
  await expect(createEphemeralRuntime({ agents: [helper], memories: [open] })).rejects.toThrow(
    'must say who may use it',
  );
  expect(() => memoryTools(help, { write: true })).toThrow('only read');
});
