import { createHash } from 'node:crypto';
import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { splitPassages, type Passage } from '../../shared/passages/split.js';
import { preview } from '../../shared/text.js';
import { ToolError, type ToolContext } from '../../shared/tools/tool.js';
import { textOf, type Content, type DocumentText, type Extent } from './content.js';
import { rank, searchable, type Match, type Searchable } from './search.js';

const MAX_PASSAGES = 20_000;
/** So many passages are cut or indexed at a time, which takes some milliseconds. Then other work has a turn. */
const AT_A_TIME = 25;

/** A document's passages, to read in order or to search. */
export class Document {
  #terms?: Promise<Searchable[]>;

  private constructor(
    readonly about: Omit<DocumentText, 'parts' | 'format'> & { pages?: number },
    readonly passages: readonly Passage[],
  ) {}

  static async of({ parts, format, ...about }: DocumentText): Promise<Document> {
    const passages: Passage[] = [];
    const notes = [...about.notes];
    for (const passage of splitPassages(parts, { format })) {
      if (passages.length === MAX_PASSAGES) {
        notes.push(`Only the first ${MAX_PASSAGES} passages were read`);
        break;
      }
      passages.push(passage);
      if (passages.length % AT_A_TIME === 0) await yieldToOthers();
    }
    const title = preview(about.title, 200);
    return new Document({ ...about, title, notes, pages: parts.at(-1)?.page }, passages);
  }

  async #findTerms(): Promise<Searchable[]> {
    const terms: Searchable[] = [];
    for (const passage of this.passages) {
      terms.push(searchable(passage));
      if (terms.length % AT_A_TIME === 0) await yieldToOthers();
    }
    return terms;
  }

  /** The passages that match, best first. Those that have the query word for word lead. */
  async search(query: string): Promise<Match[]> {
    this.#terms ??= this.#findTerms();
    const hits = rank(await this.#terms, query);
    const words = query.match(/[\p{L}\p{N}]+/gu) ?? [];
    const phrase = new RegExp(`(?<![a-z\\d])${words.join('[^\\p{L}\\p{N}]{1,8}')}(?![a-z\\d])`, 'iu');
    const exact = hits.filter(({ position }) => phrase.test(this.passages[position]!.text));
    return [...new Set([...exact, ...hits])];
  }
}

/** Found by the digest of what was just fetched, so it is never out of date, and only saves parsing that again. */
const recent = new LRUCache<string, Document>({
  maxSize: MAX_PASSAGES,
  sizeCalculation: ({ passages }) => Math.max(1, passages.length),
  ttl: 5 * 60_000,
  ttlAutopurge: true,
});

/** A batch of searches in one document parses it once. */
const parsing = new Map<string, Promise<Document>>();

export async function documentOf(
  content: Content,
  extent: Extent,
  { tenant, signal }: Pick<ToolContext, 'tenant' | 'signal'>,
): Promise<Document> {
  const { bytes, contentType, name, url } = content;
  const digest = createHash('sha256').update(bytes).digest('hex');
  const key = JSON.stringify([tenant, digest, contentType, name, url, extent.whole, extent.links]);
  // Another call's failure is this one's only if the document is the cause: that call may have been aborted.
  const underWay = parsing.get(key)?.catch((error: unknown) => {
    if (error instanceof ToolError) throw error;
  });
  const known = underWay ? await underWay : recent.get(key);
  if (known) return known;
  const parsed = textOf(content, extent, { tenant, signal }).then((text) => Document.of(text));
  parsing.set(key, parsed);
  const document = await parsed.finally(() => parsing.delete(key));
  recent.set(key, document);
  return document;
}
