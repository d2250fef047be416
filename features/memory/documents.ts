import { sql } from 'kysely';
import type { z } from 'zod';
import { PerdureError } from '../../shared/errors.js';
import { digestOf, sha256 } from '../../shared/hash.js';
import { newId, now } from '../../shared/identity.js';
import type { JsonObject } from '../../shared/json.js';
import { quoted } from '../../shared/text.js';
import type { Database } from '../../store/database/tables.js';
import { scrubLater } from '../../store/scrub.js';
import type { Store, Transaction } from '../../store/store.js';
import { LockedThread } from '../../store/threads/locked-thread.js';
import { requireWrite, scopeToWrite, type MemoryAccess, type NamespaceRef } from './access.js';
import { NO_CONTENT, notingRemoval, ownerOf, rewritten, textOf, type Content } from './entries.js';
import { indexText } from './full-text.js';
import { passagesOf, withTerms, type ByteRange, type Indexed } from './passages.js';
import {
  MAX_DOCUMENT_BYTES,
  MAX_DOCUMENT_LINES,
  type MemoryDocument,
  type MemoryReceipt,
  type MemoryWrite,
} from './schemas.js';
import { inNamespace, lockNamespace, type DocumentRow } from './tables.js';

const ROWS_PER_INSERT = 1000;

export const selectDocuments = (db: Database, ref: NamespaceRef) =>
  db.selectFrom('memoryDocuments').selectAll().where(inNamespace(ref));

/** The documents that a caller may see. All reads for a caller go through this filter. */
export const visibleDocuments = (db: Database, access: MemoryAccess) =>
  selectDocuments(db, access).where('scope', 'in', access.scopes);

/**
 * A document with no text keeps its revision under a digest of its id, which may tell of an erased Thread.
 * No caller's id holds a control character.
 */
const blankIdOf = (id: string) => `\t${sha256(id)}`;

export const isMadeId = (id: string) => /^mem_[0-9a-z]{24}$/.test(id);

export async function withId(documents: ReturnType<typeof selectDocuments>, id: string) {
  const row = await documents.where('id', 'in', [id, blankIdOf(id)]).executeTakeFirst();
  return row && { ...row, id };
}

export const findDocument = (db: Database, ref: NamespaceRef, id: string) =>
  withId(selectDocuments(db, ref), id);

export async function getDocument(db: Database, access: MemoryAccess, id: string): Promise<DocumentRow> {
  const row = await withId(visibleDocuments(db, access), id);
  if (!row) throw new PerdureError('not_found', `There is no document ${quoted([id])}`);
  return row;
}

/** Larger contents are read one at a time, so that a page of large documents is never in memory at once. */
const INLINE_BYTES = 64 * 1024;

/** In these rows a large `content` is empty. `wholeDocument` reads it. */
export const listDocuments = (documents: ReturnType<typeof selectDocuments>): Promise<DocumentRow[]> =>
  documents
    .clearSelect()
    .select([
      'tenant',
      'namespace',
      'id',
      'definition',
      'scope',
      'revision',
      'state',
      'updatedAt',
      'metadata',
    ])
    .select(['indexProfile', 'indexDueAt', 'indexFailures'])
    .select(
      sql<string>`case when octet_length(content) <= ${sql.lit(INLINE_BYTES)} then content else '' end`.as(
        'content',
      ),
    )
    .execute();

/** A listed row, whole. A large one is read again, and so may have changed or gone. */
export const wholeDocument = async (db: Database, row: DocumentRow): Promise<DocumentRow | undefined> =>
  row.content === '' ? findDocument(db, row, row.id) : row;

export const contentOf = (row: DocumentRow | undefined): Content =>
  row ? (JSON.parse(row.content) as Content) : NO_CONTENT;

export function documentView(row: DocumentRow): MemoryDocument {
  const { id, revision, scope, updatedAt } = row;
  const content = contentOf(row);
  const status = row.state === 'withdrawn' ? 'withdrawn' : 'active';
  const metadata = JSON.parse(row.metadata) as JsonObject;
  return {
    id,
    revision,
    scope,
    status,
    text: textOf(content),
    entries: content.entries,
    metadata,
    updatedAt,
  };
}

/** Throws unless a writer that holds `scopes` may change this document. */
export function checkWritable(row: DocumentRow | undefined, scopes: readonly string[]): void {
  if (row && !scopes.includes(row.scope))
    throw new PerdureError('forbidden', `The id ${quoted([row.id])} is taken in another scope`);
  if (row?.state === 'withdrawn')
    throw new PerdureError('conflict', `The document ${quoted([row.id])} was withdrawn, which is final`);
}

function checkSize(text: string): void {
  if (Buffer.byteLength(text) > MAX_DOCUMENT_BYTES)
    throw new PerdureError('too_large', `A document holds at most ${MAX_DOCUMENT_BYTES} bytes of text`);
  if (text.split('\n', MAX_DOCUMENT_LINES + 1).length > MAX_DOCUMENT_LINES)
    throw new PerdureError('too_large', `A document holds at most ${MAX_DOCUMENT_LINES} lines`);
}

type Revised = Pick<
  DocumentRow,
  'tenant' | 'namespace' | 'id' | 'definition' | 'scope' | 'revision' | 'metadata'
>;

/** Stores the revision after `previous`, and all that derives from it. The caller holds the namespace's lock. */
export async function saveRevision(
  { db }: Transaction,
  previous: Revised,
  content: Content | 'withdrawn',
  passages?: Indexed[],
): Promise<number> {
  const { tenant, namespace, id, definition, scope } = previous;
  const withdrawn = content === 'withdrawn';
  const kept = withdrawn ? NO_CONTENT : content;
  const text = textOf(kept);
  checkSize(text);
  const changes = {
    revision: previous.revision + 1,
    state: withdrawn ? 'withdrawn' : text.trim() === '' ? 'empty' : 'active',
    updatedAt: now(),
    indexProfile: '',
    indexDueAt: '',
    indexFailures: 0,
    metadata: withdrawn ? '{}' : previous.metadata,
    content: JSON.stringify(kept),
  } as const;
  const [storedId, otherId] = changes.state === 'active' ? [id, blankIdOf(id)] : [blankIdOf(id), id];
  await db.deleteFrom('memoryDocuments').where(inNamespace(previous)).where('id', '=', otherId).execute();
  await db
    .insertInto('memoryDocuments')
    .values({ tenant, namespace, id: storedId, definition, scope, ...changes })
    .onConflict((conflict) => conflict.columns(['tenant', 'namespace', 'id']).doUpdateSet(changes))
    .execute();

  if (previous.revision > 0)
    for (const table of ['memoryPassages', 'memoryVectors', 'memoryContributions'] as const)
      await db.deleteFrom(table).where(inNamespace(previous)).where('documentId', '=', id).execute();
  // A receipt needs only an id that was made for its write. Those of 0.1.0 hold any.
  if (storedId !== id && !isMadeId(id))
    await db
      .updateTable('memoryReceipts')
      .set({ documentId: '' })
      .where(inNamespace(previous))
      .where('documentId', '=', id)
      .execute();
  await indexText(db, { ...previous, ...changes }, passages ?? (await withTerms(passagesOf(text))));
  const sources = new Set(kept.entries.flatMap(({ by }) => by.flatMap((each) => ownerOf(each) ?? [])));
  const references = [...sources].map((source) => ({ tenant, namespace, documentId: id, source }));
  while (references.length > 0)
    await db.insertInto('memoryContributions').values(references.splice(0, ROWS_PER_INSERT)).execute();
  return changes.revision;
}

/** With `range`, the text replaces only that part of the expected revision. */
type WriteCommand = z.output<typeof MemoryWrite> & { range?: ByteRange };

function checkRevision(id: string, revision: number, expected: number | 'any'): void {
  if (expected === 'any' || expected === revision) return;
  const found = revision === 0 ? 'does not exist' : `is at revision ${revision}`;
  const wanted = expected === 0 ? 'a new one' : `revision ${expected}`;
  throw new PerdureError('conflict', `The document ${quoted([id])} ${found}, and ${wanted} was expected`);
}

function spliced(whole: string, { start, end }: ByteRange, text: string): string {
  const bytes = Buffer.from(whole);
  return bytes.toString('utf8', 0, start) + text + bytes.toString('utf8', end);
}

/** The caller holds the namespace's lock. */
async function applyWrite(
  tx: Transaction,
  access: MemoryAccess,
  command: WriteCommand,
  passages: Indexed[] | undefined,
): Promise<MemoryReceipt> {
  const { id = newId('mem'), text, range } = command;
  const scope = scopeToWrite(access, command.scope);
  const row = await findDocument(tx.db, access, id);
  checkWritable(row, access.scopes);
  checkRevision(id, row?.revision ?? 0, command.expectedRevision);
  if (row && command.scope && row.scope !== scope)
    throw new PerdureError(
      'conflict',
      `The document ${quoted([id])} keeps its scope, ${quoted([row.scope])}`,
    );
  const content = contentOf(row);
  const previous = row ?? { ...access, id, scope, revision: 0, metadata: '{}' };
  const whole = range ? spliced(textOf(content), range, text) : text;
  const { principal, agentId, threadId } = access.caller;
  const writer = { principalId: principal.id, agentId, threadId, at: now() };
  const removal = { revision: previous.revision + 1, threadId };
  const revision = await saveRevision(
    tx,
    { ...previous, metadata: command.metadata ? JSON.stringify(command.metadata) : previous.metadata },
    notingRemoval(content, rewritten(content, whole, writer), removal),
    passages,
  );
  return { id, revision };
}

/** Under an idempotency key, the same command gets its first receipt again, whatever has happened since. */
export async function writeDocument(
  store: Store,
  access: MemoryAccess,
  command: WriteCommand,
  idempotencyKey?: string,
): Promise<MemoryReceipt> {
  requireWrite(access);
  checkSize(command.text);
  // Before the transaction, which on SQLite holds up every other writer.
  const passages = command.range ? undefined : await withTerms(passagesOf(command.text));
  return store.write('memory_write', async (tx) => {
    const { tenant, namespace } = access;
    const { threadId } = access.caller;
    // Code that outlives its Thread's erasure must not leave lines that nothing will remove.
    if (threadId !== undefined) await LockedThread.hold(tx, { tenant, threadId }, async () => {});
    await lockNamespace(tx, access);
    if (idempotencyKey === undefined) return applyWrite(tx, access, command, passages);
    const [id, digest] = [digestOf([access.caller.principal.id, idempotencyKey]), digestOf(command)];
    const earlier = await tx.db
      .selectFrom('memoryReceipts')
      .selectAll()
      .where(inNamespace(access))
      .where('id', '=', id)
      .executeTakeFirst();
    if (earlier?.digest === digest)
      return { id: command.id ?? earlier.documentId, revision: earlier.revision };
    if (earlier) throw new PerdureError('conflict', 'This idempotency key was used for another write');
    const receipt = await applyWrite(tx, access, command, passages);
    const documentId = command.id === undefined ? receipt.id : '';
    await tx.db
      .insertInto('memoryReceipts')
      .values({ tenant, namespace, id, digest, documentId, revision: receipt.revision })
      .execute();
    return receipt;
  });
}

/** Deletes the text and its index entries, and keeps the id taken. Doing it again changes nothing. */
export async function withdrawDocument(
  store: Store,
  access: MemoryAccess,
  id: string,
  expectedRevision?: number,
): Promise<MemoryReceipt> {
  requireWrite(access);
  return store.write('memory_withdraw', async (tx) => {
    await lockNamespace(tx, access);
    const row = await getDocument(tx.db, access, id);
    if (row.state === 'withdrawn') return { id, revision: row.revision };
    checkRevision(id, row.revision, expectedRevision ?? 'any');
    await scrubLater(tx);
    return { id, revision: await saveRevision(tx, row, 'withdrawn') };
  });
}
