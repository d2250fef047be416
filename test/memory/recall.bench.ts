// Run with `npx jiti test/memory/recall.bench.ts`. For pgvector, set PERDURE_TEST_POSTGRES_BIN.
import { sql } from 'kysely';
import { defineAgent } from '../../shared/agents/agent.js';
import { resolveConfig } from '../../shared/config/registry.js';
import { LOCAL_CALLER, now } from '../../shared/identity.js';
import { SILENT } from '../../shared/logger.js';
import { defineMemory } from '../../shared/memory/memory.js';
import { saveRevision } from '../../store/memory/document-rows.js';
import { accessNamed } from '../../store/memory/open-memory.js';
import { recall } from '../../store/memory/recall.js';
import { indexSome } from '../../store/memory/semantic-index.js';
import { Store } from '../../store/store.js';
import { startPostgres } from '../support/postgres.js';
import { newDatabase } from '../support/stack.js';
import { hasVectors } from './embeddings.js';

const [SIZES, WORDS, VOCABULARY, DIMENSIONS, NEIGHBOUR] = [[10_000, 100_000], 30, 50_000, 384, 100];

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
/** Zipf's law: the word of rank r has a share near 1/r. */
const words = (count, fromRank = 1) =>
  Array.from({ length: count }, () => `w${Math.floor(fromRank * (VOCABULARY / fromRank) ** random())}`).join(
    ' ',
  );

// In the process, so that the figures are the store's alone.
const model: any = {
  ...{ specificationVersion: 'v3', provider: 'bench', modelId: 'random', maxEmbeddingsPerCall: 2048 },
  doEmbed: async ({ values }) => ({
    embeddings: values.map(() => Array.from({ length: DIMENSIONS }, random)),
    warnings: [],
  }),
};
const registry = resolveConfig({
  agents: [defineAgent({ id: 'a', instructions: 'None.' })],
  memories: [defineMemory({ name: 'm', semantic: { model } })],
});

async function add(store, access, from, to) {
  for (let first = from; first < to; first += 500)
    await store.write('memory_write', async (tx) => {
      for (let n = first; n < Math.min(first + 500, to); n++)
        await saveRevision(
          tx,
          { ...access, id: `d${n}`, scope: 'default', revision: 0, metadata: '{}' },
          {
            entries: [{ text: words(WORDS), by: [{ principalId: 'p', at: now() }] }],
            dismissed: [],
          },
        );
    });
}

async function timed(backend, access, queryOf, count) {
  const times = [];
  for (let n = -2; n < count; n++) {
    const started = performance.now();
    const { semantic } = await recall(backend, access, { query: queryOf(), limit: 8 });
    if (semantic === 'unavailable') throw new Error('The semantic index was not used');
    if (n >= 0) times.push(performance.now() - started);
  }
  times.sort((a, b) => a - b);
  return [0.5, 0.95].map((share) => times[Math.ceil(count * share) - 1].toFixed(1)).join(' / ');
}

async function measure(url, vectors) {
  const backend = { store: await Store.open({ url }), registry, logger: SILENT };
  const { store } = backend;
  const [large, small] = await Promise.all(
    ['large', 'small'].map((id) => accessNamed(backend, 'm', { ...LOCAL_CALLER, principal: { id } })),
  );
  const textOnly = (access) => ({ ...access, memory: { ...access.memory, semantic: undefined } });
  await add(store, small, 0, NEIGHBOUR);
  for (const [index, size] of SIZES.entries()) {
    await add(store, large, SIZES[index - 1] ?? 0, size);
    while (vectors && (await indexSome(store, large.memory)));
    // What autovacuum would do soon after.
    if (store.engine === 'postgres') await sql`vacuum analyze`.execute(store.db);
    console.log(`${store.engine}, ${size} documents: median / 95th percentile, in ms`, {
      'full text': await timed(backend, textOnly(large), () => words(3, 100), 100),
      'full text, with the commonest word': await timed(
        backend,
        textOnly(large),
        () => `w1 ${words(2, 100)}`,
        20,
      ),
      'full text and semantic': vectors && (await timed(backend, large, () => words(3, 100), 20)),
      'both, in a small namespace beside it':
        vectors && (await timed(backend, small, () => `w1 ${words(2)}`, 100)),
    });
  }
  await store.close();
}

const file = await newDatabase('');
await measure(file.url, true).finally(file.remove);
const postgres = await startPostgres();
try {
  const url = await postgres.createDatabase();
  await measure(url, await hasVectors(url));
} finally {
  await postgres.stop();
}
