// A memory whose documents the application keeps. Its `search` only ranks: whether a document exists, who may see it
// and what it says all come from `read`.
import { once } from 'node:events';
import { z } from 'zod';
import { sum } from '../../shared/collections.js';
import { describeIssues, messageOf, PerdureError } from '../../shared/errors.js';
import { sha256 } from '../../shared/hash.js';
import { JsonRecord } from '../../shared/json.js';
import type { Logger } from '../../shared/logger.js';
import { quoted } from '../../shared/text.js';
import { withTimeLimit } from '../../shared/time-limit.js';
import type { MemoryAccess } from './access.js';
import { originIn, placeOf } from './hits.js';
import type { MemoryStore, MemoryStoreContext } from './options.js';
import { passagesOf, withTerms, type Indexed } from './passages.js';
import type { MemoryDocument, MemoryHit } from './schemas.js';
import { queryTermsOf } from './terms.js';

const TIMEOUT_MS = 20_000;
const MAX_CHARACTERS = 16 * 2 ** 20;
const PASSAGES_PER_MATCH = 3;

const Name = z.union([z.string(), z.number(), z.bigint()]).transform(String);
const Matches = z.array(
  z.object({ id: Name.pipe(z.string().min(1)), revision: Name.nullish(), text: z.string().nullish() }),
);
type Match = z.output<typeof Matches>[number];

const Document = z.object({
  text: z.string().max(MAX_CHARACTERS),
  revision: Name.nullish(),
  title: z.string().nullish(),
  url: z.string().nullish(),
  updatedAt: z.coerce.date().nullish(),
  scope: z.string().nullish(),
  metadata: JsonRecord.nullish().transform((metadata) => metadata ?? {}),
  format: z.enum(['markdown', 'csv', 'plain']).default('markdown'),
});
type Document = z.output<typeof Document>;

interface Asking {
  logger: Logger;
  access: MemoryAccess;
  signal?: AbortSignal | undefined;
}

/** One call of the application's code. Its error may hold an address or a query, so only the log gets that. */
async function ask<Schema extends z.ZodType>(
  { logger, access, signal: outer }: Asking,
  method: keyof MemoryStore,
  schema: Schema,
  call: (store: MemoryStore, ctx: MemoryStoreContext) => unknown,
): Promise<z.output<Schema>> {
  const { memory, caller, identity, scopes } = access;
  const subject = `The \`${method}\` of the memory "${memory.name}"`;
  const answer = await withTimeLimit(TIMEOUT_MS, outer, async (signal) => {
    signal.throwIfAborted();
    const ended = new AbortController();
    const late = once(signal, 'abort', { signal: ended.signal }).then(() => {
      throw new Error(`It took over ${TIMEOUT_MS / 1000} s`);
    });
    const asked = async () => call(memory.store!, { ...caller, identity, scopes, signal });
    return Promise.race([asked(), late]).finally(() => ended.abort());
  }).catch((cause: unknown) => {
    outer?.throwIfAborted();
    logger.warn({ memory: memory.name, error: messageOf(cause) }, `${subject} failed`);
    throw new PerdureError('unavailable', `${subject} failed. The log says why`, { cause });
  });
  const parsed = schema.safeParse(answer);
  if (parsed.success) return parsed.data;
  throw new PerdureError(
    'invalid_config',
    `${subject} returned what does not fit: ${describeIssues(parsed.error)}`,
  );
}

/** Undefined if it is gone, or is not this caller's to see. */
export async function readFromStore(asking: Asking, id: string): Promise<Document | undefined> {
  const document = await ask(asking, 'read', Document.nullish(), (store, ctx) => store.read(id, ctx));
  const scopes: readonly string[] = asking.access.scopes;
  return document && (document.scope == null || scopes.includes(document.scope)) ? document : undefined;
}

/** What a hit and the whole document share. The revision names the very text, whether or not the store has revisions. */
const factsOf = ({ scopes }: MemoryAccess, { text, scope, metadata }: Document) => ({
  revision: Number.parseInt(sha256(text).slice(0, 12), 16),
  scope: scope ?? scopes[0]!,
  metadata,
});

export async function storeDocumentView(
  logger: Logger,
  access: MemoryAccess,
  id: string,
): Promise<MemoryDocument> {
  const document = await readFromStore({ logger, access }, id);
  if (!document) throw new PerdureError('not_found', `There is no document ${quoted([id])}`);
  const { text, updatedAt } = document;
  const entries = [{ text, by: [] }];
  return {
    id,
    ...factsOf(access, document),
    status: 'active',
    text,
    entries,
    updatedAt: updatedAt?.toISOString() ?? '',
  };
}

/** The best passages first, each with the weight of the terms that it holds. A rare term weighs more. */
function ranked(passages: Indexed[], terms: string[]) {
  const wanted = new Set(terms);
  const held = passages.map((passage) => new Set(passage.terms.filter((term) => wanted.has(term))));
  const holders = new Map(terms.map((term) => [term, held.filter((each) => each.has(term)).length]));
  const weightOf = (term: string) => Math.log(1 + passages.length / holders.get(term)!);
  return passages
    .map((passage, index) => ({ passage, score: sum([...held[index]!].map(weightOf)) }))
    .sort((a, b) => b.score - a.score);
}

/** The passages of the current text that a match stands for. None, if the index is behind and nothing fits the query. */
function passagesFor(match: Match, query: string, document: Document, all: Indexed[]): Indexed[] {
  const chunk = match.text?.trim() ?? '';
  const at = chunk === '' ? -1 : document.text.indexOf(chunk);
  if (at >= 0) {
    const start = Buffer.byteLength(document.text.slice(0, at));
    const end = start + Buffer.byteLength(chunk);
    const within = all.filter((passage) => passage.start < end && start < passage.end);
    return ranked(within, queryTermsOf(query)).map(({ passage }) => passage);
  }
  const isStale = match.revision != null && document.revision != null && match.revision !== document.revision;
  // An index often keeps a chunk with its white space or markup changed.
  const terms = queryTermsOf(isStale ? query : `${query}\n${chunk}`);
  const fitting = ranked(all, terms).filter(({ score }) => score > 0);
  if (fitting.length > 0) return fitting.map(({ passage }) => passage);
  return isStale ? [] : all.slice(0, 1);
}

/** Reads each document once, and gives the hits that a match stands for, the best first. */
function hitFinder(asking: Asking, query: string) {
  async function open(id: string) {
    const document = await readFromStore(asking, id);
    if (!document) return undefined;
    const { text, format, revision, updatedAt } = document;
    const common = {
      documentId: id,
      ...factsOf(asking.access, document),
      ...originIn(document),
      by: [],
      storeRevision: revision ?? undefined,
      updatedAt: updatedAt?.toISOString(),
    };
    return { document, common, passages: await withTerms(passagesOf(text, { format })) };
  }
  const opened = new Map<string, ReturnType<typeof open>>();
  return async (match: Match): Promise<MemoryHit[]> => {
    if (!opened.has(match.id)) opened.set(match.id, open(match.id));
    const found = await opened.get(match.id);
    if (!found) return [];
    return passagesFor(match, query, found.document, found.passages)
      .slice(0, PASSAGES_PER_MATCH)
      .map((passage) => {
        const { start, end, text } = passage;
        return { ...found.common, start, end, text, ...placeOf(passage) };
      });
  };
}

export async function recallFromStore(
  logger: Logger,
  access: MemoryAccess,
  { query, limit, signal }: { query: string; limit: number; signal: AbortSignal | undefined },
): Promise<MemoryHit[]> {
  const asking = { logger, access, signal };
  // More than are wanted, since `read` may drop some.
  const depth = 2 * limit + 8;
  const matches = await ask(asking, 'search', Matches, (store, ctx) =>
    store.search(query, { ...ctx, limit: depth }),
  );
  const unread = matches.slice(0, depth);
  const hitsFor = hitFinder(asking, query);
  const hits = new Map<string, MemoryHit>();
  const keep = (hit: MemoryHit) => hits.set(`${hit.start} ${hit.documentId}`, hit);
  const runnersUp: MemoryHit[] = [];
  while (unread.length > 0 && hits.size < limit) {
    for (const [best, ...others] of await Promise.all(unread.splice(0, limit - hits.size).map(hitsFor))) {
      if (best) keep(best);
      runnersUp.push(...others);
    }
  }
  runnersUp.forEach(keep);
  return [...hits.values()].slice(0, limit);
}
