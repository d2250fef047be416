import { sql, type RawBuilder } from 'kysely';
import { digestOf } from '../../shared/hash.js';
import { rawTable } from '../../store/database/schema.js';
import type { Database } from '../../store/database/tables.js';
import type { Store } from '../../store/store.js';
import type { MemoryAccess, NamespaceRef } from './access.js';
import { candidateOf, type Indexed } from './passages.js';
import { inNamespace, type Candidate, type DocumentRow } from './tables.js';
import { queryTermsOf, termsOf } from './terms.js';
import { originIn } from './hits.js';
import type { JsonObject } from '../../shared/json.js';

const PASSAGES_PER_INSERT = 500;

/** Each scope of each namespace has terms of its own, so a search reads nobody else's part of the index. */
function partitioned({ tenant, namespace }: NamespaceRef, scope: string, terms: string[]): string[] {
  const prefix = digestOf([tenant, namespace, scope]).slice(0, 10);
  return terms.map((term) => prefix + term);
}

export async function indexText(
  db: Database,
  document: Pick<DocumentRow, 'tenant' | 'namespace' | 'id' | 'scope' | 'revision' | 'metadata'>,
  passages: Indexed[],
): Promise<void> {
  const { tenant, namespace, scope } = document;
  const titleTerms = termsOf(originIn(JSON.parse(document.metadata) as JsonObject).title ?? '');
  for (let from = 0; from < passages.length; from += PASSAGES_PER_INSERT) {
    const rows = passages.slice(from, from + PASSAGES_PER_INSERT).map((passage) => ({
      tenant,
      namespace,
      ...candidateOf(document, passage),
      terms: partitioned(document, scope, [...passage.terms, ...titleTerms]).join(' '),
    }));
    await db.insertInto('memoryPassages').values(rows).execute();
  }
}

/** The passages that hold any of the terms, by BM25. A lower `score` is better. */
const RANKED = {
  sqlite: (terms: string[], limit: number) => sql`
    select rowid as id, bm25(memory_search) as score from memory_search
    where memory_search match ${terms.map((term) => `"${term}"`).join(' OR ')}
    order by score, rowid desc limit ${limit}`,
  // `ts_rank` would weigh a rare word like a common one. Here a term counts once, a passage is taken to have
  // 40 terms on average, and the number of passages that match stands for the size of the collection.
  postgres: (terms: string[], limit: number, passages: RawBuilder<unknown>) => sql`
    with matches as (
      select found.* from unnest(${terms.map((term) => `'${term}'`)}::tsquery[]) as term, lateral (
        select id, length(lexemes) as size, count(*) over () as holders from ${passages}
        where lexemes @@ term) as found),
    total as (select count(*)::float8 as passages from matches)
    select id, -sum(ln(1 + passages / holders)) / (1.3 + 0.9 * min(size)::float8 / 40) as score
    from matches, total group by id order by score, id desc limit ${limit}`,
};

export async function searchText(
  store: Store,
  access: MemoryAccess,
  query: string,
  limit: number,
): Promise<Candidate[]> {
  const words = queryTermsOf(query);
  if (words.length === 0) return [];
  const terms = access.scopes.flatMap((scope) => partitioned(access, scope, words));
  const passages = rawTable(store, 'memory_passages');
  // A cross join fixes the order of the loops in SQLite, which would otherwise read the whole namespace.
  const { rows } = await sql<Candidate>`
    select document_id, revision, start_byte, end_byte
    from (${RANKED[store.engine](terms, limit, passages)}) as ranked cross join ${passages}
    where memory_passages.id = ranked.id and ${inNamespace(access)}
    order by score, ranked.id desc`.execute(store.db);
  return rows;
}
