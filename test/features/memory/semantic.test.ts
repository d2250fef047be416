import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { sql } from 'kysely';
import { defineAgent, defineMemory, memoryTools } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { loadVectorExtension } from '../../../features/memory/vectors.js';
import { Store } from '../../../store/store.js';
import { project } from '../../cli/project.js';
import { eventually, gate, newDatabase, startStack } from '../../support/stack.js';
import { hasVectors, startEmbeddings } from './embeddings.js';
import { auth, found, someone } from './support.js';

const TOPICS = [/dog|puppy/, /car|vehicle/, /tea|drink/];
let before = async (_text) => {};
const embeddings = await startEmbeddings(async (text, model) => {
  await before(text);
  const topics = TOPICS.map((topic) => Number(topic.test(text)));
  return [...(model === 'second' ? [0, 0] : []), ...topics, topics.includes(1) ? 0 : 1];
});
afterAll(() => embeddings.stop());

function configWith(modelId) {
  const memory = defineMemory({
    name: 'm',
    access: ({ principal }: any) => ({
      identity: principal.id,
      scopes: principal.claims.scopes,
      write: true,
    }),
    semantic: {
      model: embeddings.model(modelId),
      passageBytes: 200,
      providerOptions: { openai: { user: 'tests' } },
    },
  });
  const model = scriptedModel([
    { toolCalls: [{ name: 'm_recall', input: { query: 'puppy' } }] },
    'A dog [2].',
  ]);
  const agents = [
    defineAgent({ id: 'a', instructions: 'Help.', tools: [memoryTools(memory)], citations: true }),
  ];
  return { model, agents, auth, memories: [memory] };
}

let stack, database;
const start = async (modelId) => {
  stack = await startStack(configWith(modelId), { runtime: 'ephemeral', databaseUrl: database.url });
};
beforeAll(async () => {
  database = await newDatabase();
  await start('first');
});
afterAll(() => stack.stop().then(database.remove));

const operator = (tenant?) => someone(stack, { roles: ['operator'], tenant });
const indexed = (tenant?) => eventually(async () => (await operator(tenant).memoryIndex('m')).pending === 0);
const vectorsOf = (id) =>
  stack.backend.store.db.selectFrom('memoryVectors').selectAll().where('documentId', '=', id).execute();

async function holding(documents, caller = {} as any) {
  const user = someone(stack, caller);
  for (const [id, text] of Object.entries(documents)) await user.memory('m').write({ id, text });
  await indexed(caller.tenant);
  return Object.assign(user.memory('m'), { user });
}

test('when the semantic index cannot be asked, recall says so and gives full-text hits', async () => {
  const memory = someone(stack).memory('m');
  await memory.write({ text: 'Has a dog.' });
  before = async (text) => (text === 'dog' ? Promise.reject(new Error('Down')) : undefined);
  expect(await memory.recall('dog')).toMatchObject({
    semantic: 'unavailable',
    hits: [{ text: 'Has a dog.' }],
  });
  expect(JSON.stringify(stack.logs)).toMatch((await hasVectors()) ? /Down/ : /Install pgvector/);
});

((await hasVectors()) ? describe : describe.skip)('the semantic index', () => {
  test('finds by meaning, as a byte range of the current text', async () => {
    const memory = await holding({
      long: `${'ü '.repeat(60)}\n\nOur dog is called Señor.`,
      other: 'Has a car.',
    });
    expect(await memory.recall('puppy')).toMatchObject({
      semantic: 'used',
      hits: [{ documentId: 'long', revision: 1, start: 182, end: 207, text: 'Our dog is called Señor.' }],
    });
    expect(embeddings.requests.at(-1)).toMatchObject({ model: 'first', input: ['puppy'], user: 'tests' });
    expect(await found(memory, 'car')).toEqual(['Has a car.']);
  });

  test('gives an agent a citable Source, and charges its Run for the embedding', async () => {
    const { user } = await holding({ d: 'Has a dog.' });
    const run = await user.run('a', 'Pets?');
    expect(run.citations).toMatchObject([{ status: 'resolved', quote: 'Has a dog.' }]);
    expect((await user.events(run.threadId)).events.filter(({ type }) => type === 'metered')).toMatchObject([
      { model: 'first', usage: { totalTokens: 3 } },
    ]);
  });

  test('crosses no tenant, namespace or scope, even if its rows are mislabelled', async () => {
    await holding({ labelled: 'A dog.' }, { id: 'same', claims: { scopes: ['private'] } });
    expect(
      await found(
        await holding({}, { id: 'same', tenant: 'other', claims: { scopes: ['private'] } }),
        'puppy',
      ),
    ).toEqual([]);
    expect(await found(await holding({}, { claims: { scopes: ['private'] } }), 'puppy')).toEqual([]);
    await stack.backend.store.db
      .updateTable('memoryVectors')
      .set({ scope: 'default' })
      .where('documentId', '=', 'labelled')
      .execute();
    expect(await found(await holding({}, { id: 'same' }), 'puppy')).toEqual([]);
  });

  test('though stale, brings back no withdrawn text', async () => {
    const memory = await holding({ stale: 'A dog.' });
    const rows = await vectorsOf('stale');
    await memory.withdraw('stale');
    expect([rows.length, await vectorsOf('stale')]).toEqual([1, []]);
    await stack.backend.store.db.insertInto('memoryVectors').values(rows).execute();
    expect(await memory.recall('puppy')).toEqual({ semantic: 'used', hits: [] });
  });

  test('keeps no vector of a document that is withdrawn while it is embedded', async () => {
    const [memory, reached, held] = [someone(stack).memory('m'), gate(), gate()];
    before = async (text) => {
      if (text !== 'A slow dog.') return;
      reached.open();
      await held.opened;
    };
    await memory.write({ id: 'slow', text: 'A slow dog.' });
    await reached.opened;
    await memory.withdraw('slow');
    held.open();
    await holding({ later: 'Tea.' });
    expect(await vectorsOf('slow')).toEqual([]);
  });

  test('is not held up by a document that the model refuses', async () => {
    const memory = someone(stack).memory('m');
    before = async (text) => (text === 'Refused.' ? Promise.reject(new Error('No')) : undefined);
    await Promise.all(['Refused.', 'A dog.', 'A car.'].map((text) => memory.write({ id: text, text })));
    await eventually(
      async () => JSON.stringify(await operator().memoryIndex('m')) === '{"pending":1,"failing":1}',
    );
    expect(await found(memory, 'puppy')).toEqual(['A dog.']);
    await memory.withdraw('Refused.');
  });

  test('is rebuilt on request after it is lost, and by itself under another model', async () => {
    const memory = await holding({ d: 'A car.' }, { id: 'driver' });
    await stack.backend.store.db.deleteFrom('memoryVectors').execute();
    expect(await found(memory, 'vehicle')).toEqual([]);
    await expect(memory.user.rebuildMemoryIndex('m')).rejects.toMatchObject({ code: 'forbidden' });
    await operator().rebuildMemoryIndex('m');
    await indexed();
    expect(await found(memory, 'vehicle')).toEqual(['A car.']);
    await stack.stop();
    await start('second');
    expect(await found(await holding({}, { id: 'driver' }), 'vehicle')).toEqual(['A car.']);
  });
});

const hasPgvector = process.env.PERDURE_TEST_POSTGRES_URL && (await hasVectors());

(hasPgvector ? test : test.skip).each([
  ['public', 'select'],
  ['extensions', 'create schema extensions; create extension vector schema extensions'],
])("pgvector is made outside Perdure's schema, or used where it is: %s", async (home, preparation) => {
  // As for a role named `perdure`.
  const store = await Store.open({
    url: `${(await newDatabase()).url}?options=-c%20search_path%3Dperdure,public`,
  });
  try {
    await sql.raw(preparation).execute(store.db);
    const distanceFrom = await loadVectorExtension(store);
    const { rows } = await sql`
      select ${distanceFrom([0, 1])} as distance, extnamespace::regnamespace::text as home
      from pg_extension, (select array[1, 0]::real[] as embedding) as passage
      where extname = 'vector'`.execute(store.db);
    expect(rows).toEqual([{ distance: 1, home }]);
  } finally {
    await store.close();
  }
});

test('a large document is embedded in requests that a provider takes', async () => {
  const paragraphs = Array.from({ length: 1400 }, (_, index) => `Part ${index} ${'-'.repeat(185)}`);
  const user = someone(stack);
  const earlier = embeddings.requests.length;
  await user.memory('m').write({ id: 'large', text: [...paragraphs, 'Walks a dog each day.'].join('\n\n') });
  await indexed();
  const sizes = embeddings.requests.slice(earlier).map(({ input }) => input.join('').length);
  expect(sizes).toHaveLength(3);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(100_000);
  expect(await found(user.memory('m'), 'puppy')).toEqual(['Walks a dog each day.']);
});

(hasPgvector ? test : test.skip)(
  'a role that may create nothing uses the pgvector that `perdure migrate` made',
  async () => {
    const { url } = await newDatabase();
    const config = `import { defineAgent, defineMemory } from 'perdure';
    const memories = [defineMemory({ name: 'm', semantic: { model: 'any/embedder' } })];
    export default { memories, agents: [defineAgent({ id: 'a', instructions: '' })] };`;
    const { run } = project({ files: { 'temporal.config.mjs': config }, env: { PERDURE_DATABASE_URL: url } });
    expect(await run(['migrate'])).toMatchObject({ code: 0, stderr: '' });
    const role = `role_${new URL(url).pathname.slice(1)}`;
    const owner = await Store.open({ url });
    const grants = `create role ${role} login; grant usage on schema perdure to ${role};
    grant select, insert, update, delete on all tables in schema perdure to ${role}`;
    await sql.raw(grants).execute(owner.db);
    await owner.close();

    const store = await Store.open({ url: Object.assign(new URL(url), { username: role }).href });
    try {
      const distanceFrom = await loadVectorExtension(store);
      const { rows } = await sql`
      select ${distanceFrom([0, 1])} as distance from (select array[1, 0]::real[] as embedding) as passage`.execute(
        store.db,
      );
      expect(rows).toEqual([{ distance: 1 }]);
    } finally {
      await store.close();
    }
  },
);
