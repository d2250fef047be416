import { embedMany } from 'ai';
import { sql } from 'kysely';
import { messageOf, PerdureError } from '../../shared/errors.js';
import { digestOf } from '../../shared/hash.js';
import type { MemoryAccess } from '../../shared/memory/access.js';
import type { Semantic } from '../../shared/memory/memory.js';
import { clip } from '../../shared/text.js';
import { sqliteFiles, type Engine } from '../database/connect.js';
import { lockName } from '../database/lock-name.js';
import type { Store } from '../store.js';
import { inNamespace, type Candidate } from './tables.js';

export interface EmbeddingOptions {
  signal?: AbortSignal;
  /** Told what an embedding cost. */
  onUsage?: (model: string, tokens: number) => Promise<void>;
}

const QUERY_TIMEOUT_MS = 10_000;

const modelName = ({ model }: Semantic) => (typeof model === 'string' ? model : model.modelId);

/** Vectors compare only within one model and one way of cutting passages. */
export const profileOf = (semantic: Semantic): string =>
  digestOf([modelName(semantic), semantic.providerOptions, semantic.passageBytes]).slice(0, 16);

export async function embedded(semantic: Semantic, values: string[], { signal, onUsage }: EmbeddingOptions) {
  const { embeddings, usage } = await embedMany({
    model: semantic.model,
    providerOptions: semantic.providerOptions,
    values,
    abortSignal: signal,
    maxRetries: 0,
    maxParallelCalls: 4,
  });
  if (embeddings.length !== values.length || !embeddings.every((each) => each.some(Boolean)))
    throw new Error('The embedding model did not give a vector for every text');
  await onUsage?.(modelName(semantic), usage.tokens || 0);
  return embeddings;
}

export const storedVector = (engine: Engine, vector: number[]) =>
  engine === 'sqlite' ? Buffer.from(new Float32Array(vector).buffer) : vector.map(Math.fround);

const EXTENSIONS = {
  sqlite: {
    remedy: 'Run: npm install sqlite-vec',
    load: async (store: Store) => (await import('sqlite-vec')).load(sqliteFiles.get(store.db)!),
  },
  postgres: {
    remedy: 'Install pgvector on the server, and run "create extension vector" in this database',
    load: (store: Store) =>
      store.write('memory_reindex', async (tx) => {
        await lockName(tx, 'pgvector');
        await sql`create extension if not exists vector`.execute(tx.db);
      }),
  },
};

const loaded = new WeakSet<Store>();

export async function loadVectorExtension(store: Store): Promise<void> {
  if (loaded.has(store)) return;
  const { load, remedy } = EXTENSIONS[store.engine];
  await load(store).catch((cause: unknown) => {
    const message = `Semantic recall needs a database extension. ${remedy} (${messageOf(cause)})`;
    throw new PerdureError('invalid_config', message, { cause });
  });
  loaded.add(store);
}

/** An exact search of the caller's namespace. */
export async function searchVectors(
  store: Store,
  access: MemoryAccess,
  {
    semantic,
    query,
    limit,
    signal,
    onUsage,
  }: { semantic: Semantic; query: string; limit: number } & EmbeddingOptions,
): Promise<Candidate[]> {
  await loadVectorExtension(store);
  const [vector] = await embedded(semantic, [clip(query, semantic.passageBytes)], {
    signal: AbortSignal.any([AbortSignal.timeout(QUERY_TIMEOUT_MS), ...(signal ? [signal] : [])]),
    onUsage,
  });
  const distance =
    store.engine === 'sqlite'
      ? sql<number>`vec_distance_cosine(embedding, ${storedVector('sqlite', vector!)})`
      : sql<number>`embedding::vector <=> ${JSON.stringify(vector)}::vector`;
  const nearest = await store.db
    .selectFrom('memoryVectors')
    .select(['documentId', 'revision', 'startByte', 'endByte', distance.as('distance')])
    .where(inNamespace(access))
    .where('scope', 'in', access.scopes)
    .where('profile', '=', profileOf(semantic))
    .orderBy('distance')
    .limit(limit)
    .execute();
  return nearest.filter(({ distance }) => 1 - distance >= semantic.minSimilarity);
}
