import { z } from 'zod';
import { parseInput, PerdureError } from '../../shared/errors.js';
import { Key } from '../../shared/identity.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import { noteUse } from '../../activities/tools/record-use.js';
import type { Backend } from '../../store/backend.js';
import { accessNamed, type MemoryAccess } from './access.js';
import {
  documentView,
  getDocument,
  listDocuments,
  visibleDocuments,
  wholeDocument,
  withdrawDocument,
  writeDocument,
} from './documents.js';
import { admitIntent, getIntent, intentView, visibleIntents } from './intents.js';
import type { Memory, MemoryCaller } from './options.js';
import { recall } from './recall.js';
import {
  MemoryWrite,
  RecallQuery,
  RememberingIntent,
  SourceName,
  type MemoryDocument,
  type MemoryHandle,
} from './schemas.js';
import { suppress } from './suppression.js';
import { storeDocumentView } from './own-store.js';
import type { Database } from '../../store/database/tables.js';

export const MAX_MEMORY_PAGE = 100;

const Page = z.object({ after: Key.optional(), limit: z.int().min(1).default(MAX_MEMORY_PAGE) });

/** The application chooses these, and may use a path or a URL. */
const StoreId = z.string().min(1).max(2000);

/** A page ends early once it holds this much. */
const PAGE_CHARACTERS = 32 * 2 ** 20;

async function pageOf(db: Database, access: MemoryAccess, after: string, size: number) {
  const { name, store } = access.memory;
  if (store)
    throw new PerdureError(
      'invalid_input',
      `The documents of "${name}" are in the application's own store. Recall or read them`,
    );
  const rows = await listDocuments(
    visibleDocuments(db, access)
      .where('id', '>', after)
      .where('state', '=', 'active')
      .orderBy('id')
      .limit(size),
  );
  const documents: MemoryDocument[] = [];
  let characters = 0;
  for (const listed of rows) {
    const row = await wholeDocument(db, listed);
    if (row?.state !== 'active') continue;
    documents.push(documentView(row));
    characters += row.content.length;
    if (characters > PAGE_CHARACTERS) return { documents, next: row.id };
  }
  return { documents, next: rows[size - 1]?.id ?? null };
}

/**
 * One memory as one caller may use it. The host's `access` is asked again for every operation. With a
 * `refusal`, no new Remembering is queued.
 */
export function memoryHandle(
  backend: Backend,
  name: string,
  caller: MemoryCaller,
  refusal?: PerdureError,
): MemoryHandle {
  const { store } = backend;
  const access = () => accessNamed(backend, name, caller);
  const checkedId = (id: string) => parseInput(Key, id, 'id');
  return {
    async list(page = {}) {
      const { after = '', limit } = parseInput(Page, page);
      const size = Math.min(limit, MAX_MEMORY_PAGE);
      return pageOf(store.db, await access(), after, size);
    },
    async read(id) {
      const granted = await access();
      if (granted.memory.store)
        return storeDocumentView(backend.logger, granted, parseInput(StoreId, id, 'id'));
      return documentView(await getDocument(store.db, granted, checkedId(id)));
    },
    write: async (write, { idempotencyKey } = {}) =>
      writeDocument(
        store,
        await access(),
        parseInput(MemoryWrite, write),
        parseInput(Key.optional(), idempotencyKey, 'idempotencyKey'),
      ),
    withdraw: async (id, { expectedRevision } = {}) =>
      withdrawDocument(store, await access(), checkedId(id), expectedRevision),
    recall: async (query, { limit, signal } = {}) =>
      recall(backend, await access(), { ...parseInput(RecallQuery, { query, limit }), signal }),
    remember: async (intent) =>
      intentView(await admitIntent(store, await access(), parseInput(RememberingIntent, intent), refusal)),
    intent: async (id) => intentView(await getIntent(store.db, await access(), checkedId(id))),
    async intents() {
      const latest = visibleIntents(store.db, await access())
        .orderBy('createdAt', 'desc')
        .orderBy('workflowId', 'desc')
        .limit(MAX_MEMORY_PAGE);
      return { intents: (await latest.execute()).map(intentView) };
    },
    suppress: async (source) => suppress(store, await access(), parseInput(SourceName, source, 'source')),
  };
}

/**
 * A memory as the Run's caller may use it, for a tool of your own. What it writes is the Thread's contribution.
 * Once a document that it read or wrote loses text, the model is no longer shown the call's arguments and result.
 */
export function openMemory({ name }: Memory, ctx: ToolContext): MemoryHandle {
  const host = ctx.host();
  const handle = memoryHandle(host.backend, name, ctx);

  async function used(documents: { id: string; revision: number }[]): Promise<void> {
    const { namespace } = await accessNamed(host.backend, name, ctx);
    await noteUse(
      ctx,
      documents.map(({ id, revision }) => ({ namespace, id, revision })),
    );
  }

  return {
    ...handle,
    async list(page) {
      const listed = await handle.list(page);
      await used(listed.documents);
      return listed;
    },
    async read(id) {
      const document = await handle.read(id);
      await used([document]);
      return document;
    },
    async write(write, options) {
      const receipt = await handle.write(write, options);
      await used([receipt]);
      return receipt;
    },
    async recall(query, options) {
      const recalled = await handle.recall(query, options);
      await used(recalled.hits.map(({ documentId: id, revision }) => ({ id, revision })));
      return recalled;
    },
  };
}
