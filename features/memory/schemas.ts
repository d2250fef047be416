import { z } from 'zod';
import { Key } from '../../shared/identity.js';
import { JsonRecord } from '../../shared/json.js';

export const MAX_DOCUMENT_BYTES = 4 * 2 ** 20;
export const MAX_DOCUMENT_LINES = 300_000;
const MAX_METADATA_CHARACTERS = 8192;

/** A visibility label. It filters what a caller sees, and proves nothing about who the caller is. */
export const MemoryScope = Key.brand<'MemoryScope'>();
export type MemoryScope = z.output<typeof MemoryScope>;

/** Who contributed some text. `at` is when it was written, or when its source was. */
export const Attribution = z.object({
  principalId: z.string(),
  agentId: z.string().optional(),
  threadId: z.string().optional(),
  /** The application's own source that it was remembered from. */
  source: z.object({ id: z.string(), revision: z.int() }).optional(),
  at: z.string(),
});
export type Attribution = z.infer<typeof Attribution>;

/** Neighbouring lines that have the same contributors. */
export const MemoryEntry = z.object({ text: z.string(), by: z.array(Attribution) });
export type MemoryEntry = z.infer<typeof MemoryEntry>;

export const MemoryDocument = z.object({
  id: z.string(),
  revision: z.int(),
  scope: z.string(),
  status: z.enum(['active', 'withdrawn']),
  text: z.string(),
  entries: z.array(MemoryEntry),
  metadata: JsonRecord,
  /** Empty if the application's own store does not say. */
  updatedAt: z.string(),
});
export type MemoryDocument = z.infer<typeof MemoryDocument>;

export const MemoryWrite = z.strictObject({
  /** Default: a new id. */
  id: Key.optional(),
  text: z.string(),
  /** Default: what the document has. */
  metadata: JsonRecord.refine(
    (metadata) => JSON.stringify(metadata).length <= MAX_METADATA_CHARACTERS,
    `Must be at most ${MAX_METADATA_CHARACTERS} characters of JSON`,
  ).optional(),
  /** For a new document. Default: the caller's first. */
  scope: MemoryScope.optional(),
  /** The revision that this replaces. Default 0: the document must be new. */
  expectedRevision: z.union([z.int().min(0), z.literal('any')]).default(0),
});
export type MemoryWrite = z.input<typeof MemoryWrite>;

export const MemoryReceipt = z.object({ id: z.string(), revision: z.int() });
export type MemoryReceipt = z.infer<typeof MemoryReceipt>;

export const RecallQuery = z.strictObject({
  query: z.string().max(10_000),
  limit: z.int().min(1).max(50).default(8),
});

/** A passage of a document's current revision. `start` and `end` count bytes of UTF-8. */
export const MemoryHit = z.object({
  documentId: z.string(),
  revision: z.int(),
  scope: z.string(),
  start: z.int(),
  end: z.int(),
  text: z.string(),
  by: z.array(Attribution),
  metadata: JsonRecord,
  /** The document's, from its `metadata` or from the application's own store. */
  title: z.string().optional(),
  url: z.string().optional(),
  /** The headings above it. */
  section: z.string().optional(),
  /** Set if it starts among a table's rows. */
  tableHeader: z.string().optional(),
  /** As the application's own store gave them. `revision` is then a digest of the document's text. */
  storeRevision: z.string().optional(),
  updatedAt: z.string().optional(),
});
export type MemoryHit = z.infer<typeof MemoryHit>;

export const Recalled = z.object({
  hits: z.array(MemoryHit),
  /** `unavailable`: the Semantic memory index could not be asked, so these are full-text hits alone. */
  semantic: z.enum(['off', 'used', 'unavailable']),
});
export type Recalled = z.infer<typeof Recalled>;

export const MemoryView = z.object({
  name: z.string(),
  version: z.int(),
  description: z.string(),
  /** The caller's namespace: the JSON of its name, version and identity. */
  address: z.string(),
  scopes: z.array(z.string()),
  write: z.boolean(),
  semantic: z.boolean(),
  /** Its documents are in the application's own store, and cannot be listed. */
  ownStore: z.boolean(),
});
export type MemoryView = z.infer<typeof MemoryView>;

/** `pending` documents have no vectors for their current revision. `failing` ones are among them. */
export const IndexStatus = z.object({ pending: z.int(), failing: z.int() });
export type IndexStatus = z.infer<typeof IndexStatus>;

export const MAX_SOURCE_CHARACTERS = 200_000;
export const LAST_REVISION = 2 ** 31 - 1;

const ThreadSource = z.strictObject({
  threadId: Key,
  /** Only this Submission's Run. Default: the whole Thread, as it is now. */
  submissionId: Key.optional(),
});

const OwnSource = z.strictObject({
  id: Key,
  /** A higher one makes what was remembered from lower ones obsolete. Default 1. */
  revision: z.int().min(1).lt(LAST_REVISION).default(1),
  text: z.string().max(MAX_SOURCE_CHARACTERS),
  /** When it was written. Default: now. */
  at: z.iso.datetime({ offset: true }).optional(),
});

export const RememberingIntent = z.strictObject({
  source: z.union(
    [ThreadSource, OwnSource],
    'Expected {threadId, submissionId?} or {id, revision?, text, at?}',
  ),
  /** The id of the document to add to. It is made if need be. */
  target: Key,
  /** For a new target. Default: the caller's first. */
  scope: MemoryScope.optional(),
});
export type RememberingIntent = z.input<typeof RememberingIntent>;

export const SourceName = z.union(
  [z.strictObject({ threadId: Key }), z.strictObject({ id: Key })],
  'Expected {threadId} or {id}',
);
export type SourceName = z.infer<typeof SourceName>;

/** One key for both kinds of source. */
export const sourceKey = (source: SourceName): string =>
  'threadId' in source ? `thread:${source.threadId}` : `source:${source.id}`;

export const RememberingView = z.object({
  id: z.string(),
  status: z.enum(['queued', 'proposed', 'prepared', 'saved', 'suppressed', 'failed']),
  source: SourceName,
  target: z.string(),
  /** The target's revision once it is saved, or null if there was nothing to add. */
  revision: z.int().nullable(),
  /** How often the target changed between preparing the write and making it. */
  conflicts: z.int(),
  /** How many findings were dropped because the source does not hold their quote. */
  unsupported: z.int(),
  error: z.string().nullable(),
  workflowId: z.string(),
  createdAt: z.string(),
});
export type RememberingView = z.infer<typeof RememberingView>;
export type RememberingStatus = RememberingView['status'];

export const isUnderWay = (status: RememberingStatus): boolean =>
  ['queued', 'proposed', 'prepared'].includes(status);

/** One caller's namespace of one memory. The client, tools and Activity processors all get this. */
export interface MemoryHandle {
  /** The documents that have text, by id, at most 100 a page. */
  list(page?: {
    after?: string;
    limit?: number;
  }): Promise<{ documents: MemoryDocument[]; next: string | null }>;
  read(id: string): Promise<MemoryDocument>;
  write(write: MemoryWrite, options?: { idempotencyKey?: string }): Promise<MemoryReceipt>;
  /** Final. Once it returns, no recall finds the document. */
  withdraw(id: string, options?: { expectedRevision?: number }): Promise<MemoryReceipt>;
  /** A blank query gives the latest. `limit` defaults to 8. */
  recall(query: string, options?: { limit?: number; signal?: AbortSignal }): Promise<Recalled>;
  /** Returns once the intent is queued, which is before anything is saved. */
  remember(intent: RememberingIntent): Promise<RememberingView>;
  intent(id: string): Promise<RememberingView>;
  /** The latest 100, newest first. */
  intents(): Promise<{ intents: RememberingView[] }>;
  /** Removes what a source contributed, for good. Gives the ids of the documents that changed. */
  suppress(source: SourceName): Promise<{ changed: string[] }>;
}
