import { memoized } from '../../shared/collections.js';
import { messageOf } from '../../shared/errors.js';
import type { JsonObject } from '../../shared/json.js';
import type { Backend } from '../../store/backend.js';
import type { Database } from '../../store/database/tables.js';
import type { MemoryAccess } from './access.js';
import { contentOf, listDocuments, selectDocuments, visibleDocuments, wholeDocument } from './documents.js';
import { contributorsTo, textOf } from './entries.js';
import { searchText } from './full-text.js';
import { originIn, placeOf } from './hits.js';
import { recallFromStore } from './own-store.js';
import { candidateOf, passagesOf } from './passages.js';
import type { MemoryHit, Recalled } from './schemas.js';
import type { Candidate, DocumentRow } from './tables.js';
import { searchVectors, type EmbeddingOptions } from './vectors.js';

/** Reciprocal rank fusion's usual constant. */
const RANK_OFFSET = 60;

function fused(rankings: Candidate[][]): Candidate[] {
  const scored = new Map<string, { candidate: Candidate; score: number }>();
  for (const ranking of rankings)
    ranking.forEach((candidate, rank) => {
      const key = `${candidate.revision} ${candidate.startByte} ${candidate.documentId}`;
      const entry = scored.get(key) ?? { candidate, score: 0 };
      entry.score += 1 / (RANK_OFFSET + rank);
      scored.set(key, entry);
    });
  return [...scored.values()].sort((a, b) => b.score - a.score).map(({ candidate }) => candidate);
}

/** A document, ready to have hits cut from it. */
async function opened(db: Database, listed: DocumentRow) {
  const row = await wholeDocument(db, listed);
  if (row?.revision !== listed.revision) return undefined;
  const content = contentOf(row);
  const text = textOf(content);
  const metadata = JSON.parse(row.metadata) as JsonObject;
  return { content, metadata, bytes: Buffer.from(text), passages: passagesOf(text) };
}

/** An index only ranks. Whether a passage exists, who may see it and what it says are read here, last of all. */
async function checked(db: Database, access: MemoryAccess, candidates: Candidate[], limit: number) {
  if (candidates.length === 0) return [];
  // By id alone: given more to filter on, a planner may walk the namespace.
  const ids = [...new Set(candidates.map(({ documentId }) => documentId))];
  const rows = await listDocuments(selectDocuments(db, access).where('id', 'in', ids));
  const open = memoized((row: DocumentRow) => opened(db, row));
  const scopes = new Set<string>(access.scopes);
  const hits: MemoryHit[] = [];
  for (const { documentId, revision, startByte: start, endByte: end } of candidates) {
    const row = rows.find(({ id }) => id === documentId);
    if (row?.state !== 'active' || row.revision !== revision || !scopes.has(row.scope)) continue;
    if (hits.some((hit) => hit.documentId === documentId && hit.start < end && start < hit.end)) continue;
    const document = await open(row);
    if (!document) continue;
    const { content, metadata, bytes, passages } = document;
    hits.push({
      documentId,
      revision,
      scope: row.scope,
      start,
      end,
      text: bytes.toString('utf8', start, end),
      by: contributorsTo(content, { start, end }),
      metadata,
      ...originIn(metadata),
      ...placeOf(passages.find((passage) => passage.end > start)),
    });
    if (hits.length === limit) break;
  }
  return hits;
}

async function latest(db: Database, access: MemoryAccess, limit: number): Promise<Candidate[]> {
  const rows = await listDocuments(
    visibleDocuments(db, access)
      .where('state', '=', 'active')
      .orderBy('updatedAt', 'desc')
      .orderBy('id', 'desc')
      .limit(limit),
  );
  const candidates: Candidate[] = [];
  for (const row of rows) {
    const { passages = [] } = (await opened(db, row)) ?? {};
    const last = passages.slice(-limit).reverse();
    if (candidates.push(...last.map((passage) => candidateOf(row, passage))) >= limit) break;
  }
  return candidates;
}

/** The passages that best answer a query, or for a blank one those of the latest documents. */
export async function recall(
  { store, logger }: Backend,
  access: MemoryAccess,
  { query, limit, ...options }: { query: string; limit: number } & EmbeddingOptions,
): Promise<Recalled> {
  const { db } = store;
  if (access.memory.store)
    return {
      hits: await recallFromStore(logger, access, { query, limit, signal: options.signal }),
      semantic: 'off',
    };
  if (query.trim() === '')
    return { hits: await checked(db, access, await latest(db, access, limit), limit), semantic: 'off' };

  // More than are wanted, since the check may drop some.
  const depth = 2 * limit + 8;
  const { name, semantic } = access.memory;
  const similar =
    semantic &&
    (await searchVectors(store, access, query, depth, options).catch((error: unknown) => {
      options.signal?.throwIfAborted();
      logger.warn(
        { memory: name, error: messageOf(error) },
        'Semantic recall failed, so full text was used alone',
      );
    }));
  const candidates = fused([await searchText(store, access, query, depth), similar ?? []]);
  return {
    hits: await checked(db, access, candidates, limit),
    semantic: similar ? 'used' : semantic ? 'unavailable' : 'off',
  };
}
