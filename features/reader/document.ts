import { createHash } from 'node:crypto';
import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import MiniSearch from 'minisearch';
import { quoteOf, splitPassages, type Passage } from '../../shared/passages/split.js';
import { preview } from '../../shared/text.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import { queryTermsOf, termsOf } from '../memory/index.js';
import { textOf, type Content, type DocumentText, type Extent } from './content.js';

const MAX_PASSAGES = 20_000;
/** So many passages are cut or indexed at a time, which takes some milliseconds. Then other work has a turn. */
const AT_A_TIME = 25;

/** A document's passages, to read in order or to search. */
export class Document {
  #index?: Promise<MiniSearch>;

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

  async #indexed(): Promise<MiniSearch> {
    const index = new MiniSearch({
      fields: ['heading', 'text'],
      tokenize: termsOf,
      processTerm: (term) => term,
    });
    for (const [id, passage] of this.passages.entries()) {
      index.add({ id, heading: passage.section.at(-1) ?? '', text: quoteOf(passage) });
      if (id % AT_A_TIME === 0) await yieldToOthers();
    }
    return index;
  }

  /** The positions of the passages that match, best first. One that has the query letter for letter leads. */
  async search(query: string): Promise<number[]> {
    this.#index ??= this.#indexed();
    const hits = (await this.#index).search(query, { tokenize: queryTermsOf }).map(({ id }) => id as number);
    const plain = (text: string) => text.toLowerCase().replace(/[\s`"]+/g, ' ');
    const phrase = plain(query).trim();
    const exact = hits.filter((position) => plain(this.passages[position]!.text).includes(phrase));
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

export async function documentOf(
  content: Content,
  extent: Extent,
  { tenant, signal }: Pick<ToolContext, 'tenant' | 'signal'>,
): Promise<Document> {
  const { bytes, contentType, name, url } = content;
  const digest = createHash('sha256').update(bytes).digest('hex');
  const key = JSON.stringify([tenant, digest, contentType, name, url, extent.whole, extent.links]);
  const document = recent.get(key) ?? (await Document.of(await textOf(content, extent, signal)));
  recent.set(key, document);
  return document;
}
