import { setImmediate as breathe } from 'node:timers/promises';
import { sectionOf, splitPassages, type Passage, type SplitOptions } from '../../shared/passages/split.js';
import { termsOf } from './terms.js';

/** Counted in UTF-8. `end` is the first byte after it. */
export interface ByteRange {
  start: number;
  end: number;
}

/** Past this, headings end no passage, so that a text of headings alone costs no more than another. */
const MAX_PASSAGES_BY_HEADING = 20_000;
const PASSAGES_PER_BREATH = 50;

export function passagesOf(text: string, options: SplitOptions = {}): Passage[] {
  const passages: Passage[] = [];
  for (const passage of splitPassages(text, options))
    if (passages.push(passage) > MAX_PASSAGES_BY_HEADING)
      return [...splitPassages(text, { ...options, format: 'plain' })];
  return passages;
}

export type Indexed = Passage & { terms: string[] };

/** A passage is found by its headings too. A long text takes a second, so other work runs meanwhile. */
export async function withTerms(passages: Passage[]): Promise<Indexed[]> {
  const indexed: Indexed[] = [];
  for (const passage of passages) {
    const terms = termsOf(`${sectionOf(passage) ?? ''}\n${passage.text}`);
    if (indexed.push({ ...passage, terms }) % PASSAGES_PER_BREATH === 0) await breathe();
  }
  return indexed;
}

/** A passage as the indexes name it. */
export const candidateOf = (
  { id, revision }: { id: string; revision: number },
  { start, end }: ByteRange,
) => ({
  documentId: id,
  revision,
  startByte: start,
  endByte: end,
});
