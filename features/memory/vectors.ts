import { embedMany } from 'ai';
import { sql, type RawBuilder } from 'kysely';
import { messageOf, PerdureError } from '../../shared/errors.js';
import { digestOf } from '../../shared/hash.js';
import { clip } from '../../shared/text.js';
import { withTimeLimit } from '../../shared/time-limit.js';
import { sqliteFileOf, type Engine } from '../../store/database/connect.js';
import { identifier, lockDatabase } from '../../store/database/schema.js';
import type { Store } from '../../store/store.js';
import type { MemoryAccess } from './access.js';
import type { ResolvedMemory, Semantic } from './options.js';
import { inNamespace, type Candidate } from './tables.js';

export interface EmbeddingOptions {
  signal?: AbortSignal;
  /** Told what an embedding cost. */
  onUsage?: (model: string, tokens: number) => Promise<void>;
}

const QUERY_TIMEOUT_MS = 10_000;

export function semanticOf({ name, semantic }: ResolvedMemory): Semantic {
  if (!semantic) throw new PerdureError('not_found', `The memory "${name}" has no semantic index`);
  return semantic;
}

const modelName = ({ model }: Semantic) => (typeof model === 'string' ? model : model.modelId);

/** Vectors compare only within one model and one way of cutting passages. */
export const profileOf = (semantic: Semantic): string =>
  digestOf([modelName(semantic), semantic.providerOptions, semantic.passageBytes]).slice(0, 16);

export async function embedded(
  semantic: Semantic,
  values: string[],
  { signal, onUsage, maxRetries = 0 }: EmbeddingOptions & { maxRetries?: number },
) {
  const { embeddings, usage } = await embedMany({
    model: semantic.model,
    providerOptions: semantic.providerOptions,
    values,
    abortSignal: signal,
    maxRetries,
    maxParallelCalls: 4,
  });
  if (embeddings.length !== values.length || !embeddings.every((each) => each.some(Boolean)))
    throw new Error('The embedding model did not give a vector for every text');
  await onUsage?.(modelName(semantic), usage.tokens);
  return embeddings;
}

export const storedVector = (engine: Engine, vector: number[]) =>
  engine === 'sqlite' ? Buffer.from(new Float32Array(vector).buffer) : vector.map(Math.fround);

/** The cosine distance of a row's `embedding` from a vector. */
type Distance = (vector: number[]) => RawBuilder<number>;

async function loadSqliteVec(store: Store): Promise<Distance> {
  (await import('sqlite-vec')).load(sqliteFileOf(store.db)!);
  return (vector) => sql`vec_distance_cosine(embedding, ${storedVector('sqlite', vector)})`;
}

/** A database has an extension once, for all its programs. So it is used where it is, and not made in our schema. */
function loadPgvector(store: Store): Promise<Distance> {
  return store.write('memory_reindex', async ({ db }) => {
    await lockDatabase(db);
    await sql`
      select set_config('search_path', quote_ident(name), true)
      from unnest(current_schemas(false)) as name where name != ${store.schema} limit 1`.execute(db);
    await sql`create extension if not exists vector`.execute(db);
    const { rows } = await sql<{ name: string }>`
      select nspname as name from pg_catalog.pg_extension
      join pg_catalog.pg_namespace on pg_namespace.oid = extnamespace where extname = 'vector'`.execute(db);
    const home = identifier(rows[0]!.name);
    return (vector) =>
      sql`embedding::${home}.vector operator(${home}.<=>) ${JSON.stringify(vector)}::${home}.vector`;
  });
}

const REMEDY = {
  sqlite: 'Run: npm install sqlite-vec',
  postgres: 'Install pgvector on the server, and run "create extension vector" in this database',
};

const loaded = new WeakMap<Store, Distance>();

export async function loadVectorExtension(store: Store): Promise<Distance> {
  if (loaded.has(store)) return loaded.get(store)!;
  const load = store.engine === 'sqlite' ? loadSqliteVec : loadPgvector;
  const distance = await load(store).catch((cause: unknown) => {
    const message = `Semantic recall needs a database extension. ${REMEDY[store.engine]} (${messageOf(cause)})`;
    throw new PerdureError('invalid_config', message, { cause });
  });
  loaded.set(store, distance);
  return distance;
}

/** An exact search of the caller's namespace. */
export async function searchVectors(
  store: Store,
  access: MemoryAccess,
  query: string,
  limit: number,
  { signal, onUsage }: EmbeddingOptions,
): Promise<Candidate[]> {
  const semantic = semanticOf(access.memory);
  const distanceFrom = await loadVectorExtension(store);
  const [vector] = await withTimeLimit(QUERY_TIMEOUT_MS, signal, (signal) =>
    embedded(semantic, [clip(query, semantic.passageBytes)], { signal, onUsage }),
  );
  const nearest = await store.db
    .selectFrom('memoryVectors')
    .select(['documentId', 'revision', 'startByte', 'endByte', distanceFrom(vector!).as('distance')])
    .where(inNamespace(access))
    .where('scope', 'in', access.scopes)
    .where('profile', '=', profileOf(semantic))
    .orderBy('distance')
    .limit(limit)
    .execute();
  return nearest.filter(({ distance }) => 1 - distance >= semantic.minSimilarity);
}
