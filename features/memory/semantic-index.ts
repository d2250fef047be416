import { sql } from 'kysely';
import { fromNow, now } from '../../shared/identity.js';
import { backoffMs, RetryPolicy } from '../../shared/policy/retry-policy.js';
import type { Database } from '../../store/database/tables.js';
import type { Store } from '../../store/store.js';
import { contentOf, listDocuments, wholeDocument } from './documents.js';
import { textOf } from './entries.js';
import { definitionOf, type ResolvedMemory, type Semantic } from './options.js';
import { candidateOf, passagesOf } from './passages.js';
import type { IndexStatus } from './schemas.js';
import { inNamespace, type DocumentRow } from './tables.js';
import { embedded, loadVectorExtension, profileOf, semanticOf, storedVector } from './vectors.js';

const DOCUMENTS_PER_ROUND = 64;
/** Providers bound the tokens in one request. */
const CHARACTERS_PER_ROUND = 100_000;
const TIMEOUT_MS = 20_000;
const LEASE_MS = TIMEOUT_MS + 5000;
const RETRY = RetryPolicy.parse({ maximumInterval: '5m' });

/** As two ranges, since no index serves `<>`. The literal state selects the partial index. */
function unindexed(db: Database, memory: ResolvedMemory, side: '<' | '>') {
  return db
    .selectFrom('memoryDocuments')
    .where('definition', '=', definitionOf(memory))
    .where(sql<boolean>`state = 'active'`)
    .where('indexProfile', side, profileOf(semanticOf(memory)));
}

const updateRevision = (db: Database, row: DocumentRow) =>
  db
    .updateTable('memoryDocuments')
    .where(inNamespace(row))
    .where('id', '=', row.id)
    .where('revision', '=', row.revision);

/** Leases some documents, so that workers do not all pay for the same embeddings. */
async function claim(store: Store, memory: ResolvedMemory): Promise<DocumentRow[]> {
  const dueOn = (side: '<' | '>') =>
    listDocuments(
      unindexed(store.db, memory, side)
        .selectAll()
        .where('indexDueAt', '<=', now())
        .orderBy('indexProfile')
        .orderBy('indexDueAt')
        .limit(DOCUMENTS_PER_ROUND),
    );
  const due = [...(await dueOn('<')), ...(await dueOn('>'))].slice(0, DOCUMENTS_PER_ROUND);
  let size = 0;
  // A batch shrinks with each failure, until the document that the model refuses is alone.
  const round = due.filter((row, index) => {
    // A large document, whose content was not listed, has a round to itself.
    size += row.content.length || CHARACTERS_PER_ROUND;
    if (index === 0) return true;
    return size < CHARACTERS_PER_ROUND && index < DOCUMENTS_PER_ROUND / 4 ** row.indexFailures;
  });
  const claimed: DocumentRow[] = [];
  await eachRow(store, 'memory_index_claim', round, async (db, row) => {
    const { numUpdatedRows } = await updateRevision(db, row)
      .where('indexDueAt', '=', row.indexDueAt)
      .set({ indexDueAt: fromNow(LEASE_MS) })
      .executeTakeFirstOrThrow();
    const whole = numUpdatedRows > 0 ? await wholeDocument(db, row) : undefined;
    if (whole) claimed.push(whole);
  });
  return claimed;
}

/** In one order in every process, or two could deadlock. */
async function eachRow<Row extends DocumentRow>(
  store: Store,
  commit: 'memory_index_claim' | 'memory_index',
  rows: Row[],
  work: (db: Database, row: Row) => Promise<unknown>,
): Promise<void> {
  if (rows.length === 0) return;
  const key = ({ tenant, namespace, id }: Row) => `${tenant}\n${namespace}\n${id}`;
  await store.write(commit, async ({ db }) => {
    for (const row of rows.toSorted((a, b) => (key(a) < key(b) ? -1 : 1))) await work(db, row);
  });
}

/** A large document takes several requests, each with its own time limit, and keeps its lease between them. */
async function vectorsFor(store: Store, semantic: Semantic, rows: DocumentRow[], texts: string[]) {
  const requests: string[][] = [];
  let room = 0;
  for (const text of new Set(texts)) {
    if (room < text.length) {
      requests.push([]);
      room = CHARACTERS_PER_ROUND;
    }
    requests.at(-1)!.push(text);
    room -= text.length;
  }
  const vectors = new Map<string, number[]>();
  for (const values of requests) {
    if (vectors.size > 0)
      await eachRow(store, 'memory_index_claim', rows, (db, row) =>
        updateRevision(db, row)
          .set({ indexDueAt: fromNow(LEASE_MS) })
          .execute(),
      );
    // To fail now would lose the vectors that have been paid for.
    const given = await embedded(semantic, values, {
      signal: AbortSignal.timeout(TIMEOUT_MS),
      maxRetries: vectors.size > 0 ? 2 : 0,
    });
    values.forEach((text, index) => vectors.set(text, given[index]!));
  }
  return vectors;
}

/** Embeds some documents that the index lacks, and says whether there were any. */
export async function indexSome(store: Store, memory: ResolvedMemory): Promise<boolean> {
  const semantic = semanticOf(memory);
  await loadVectorExtension(store);
  const rows = (await claim(store, memory)).map((row) => ({
    ...row,
    passages: passagesOf(textOf(contentOf(row)), { limit: semantic.passageBytes }),
  }));
  if (rows.length === 0) return false;
  const texts = rows.flatMap(({ passages }) => passages.map(({ text }) => text));
  const vectors = await vectorsFor(store, semantic, rows, texts).catch(async (error: unknown) => {
    await eachRow(store, 'memory_index_claim', rows, (db, row) =>
      updateRevision(db, row)
        .set({
          indexFailures: row.indexFailures + 1,
          indexDueAt: fromNow(backoffMs(RETRY, row.indexFailures + 1)),
        })
        .execute(),
    );
    throw error;
  });
  const profile = profileOf(semantic);
  await eachRow(store, 'memory_index', rows, async (db, row) => {
    // This locks the row, so a document that is changed or withdrawn meanwhile keeps no vector.
    const { numUpdatedRows } = await updateRevision(db, row)
      .set({ indexProfile: profile, indexDueAt: '', indexFailures: 0 })
      .executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n) return;
    const { tenant, namespace, scope } = row;
    await db.deleteFrom('memoryVectors').where(inNamespace(row)).where('documentId', '=', row.id).execute();
    const values = row.passages.map((passage) => ({
      tenant,
      namespace,
      ...candidateOf(row, passage),
      scope,
      profile,
      embedding: storedVector(store.engine, vectors.get(passage.text)!),
    }));
    while (values.length > 0) await db.insertInto('memoryVectors').values(values.splice(0, 1000)).execute();
  });
  return true;
}

export async function indexStatus(
  { db }: Store,
  tenant: string,
  memory: ResolvedMemory,
): Promise<IndexStatus> {
  const status = { pending: 0, failing: 0 };
  for (const side of ['<', '>'] as const) {
    const counts = await unindexed(db, memory, side)
      .where('tenant', '=', tenant)
      .select([sql`count(*)`.as('pending'), sql`count(nullif(index_failures, 0))`.as('failing')])
      .executeTakeFirstOrThrow();
    status.pending += Number(counts.pending);
    status.failing += Number(counts.failing);
  }
  return status;
}

/** Discards a tenant's vectors for one memory. The workers then make them again from the documents. */
export async function rebuildIndex(store: Store, tenant: string, memory: ResolvedMemory): Promise<void> {
  semanticOf(memory);
  const its = sql<boolean>`tenant = ${tenant} and definition = ${definitionOf(memory)}`;
  await store.write('memory_reindex', async ({ db }) => {
    await db
      .updateTable('memoryDocuments')
      .set({ indexProfile: '', indexDueAt: '', indexFailures: 0 })
      .where(its)
      .execute();
    await db
      .deleteFrom('memoryVectors')
      .where('tenant', '=', tenant)
      .where('namespace', 'in', db.selectFrom('memoryDocuments').select('namespace').where(its))
      .execute();
  });
}
