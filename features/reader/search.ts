// Ranks one document's passages by BM25. An inverted index of a large CSV would take far more memory than
// these lists of terms do, and a document is searched only a few times.
import { sum } from '../../shared/collections.js';
import { quoteOf, type Passage } from '../../shared/passages/split.js';
import { queryTermsOf, termsOf } from '../memory/index.js';

const SATURATION = 1.2;
const LENGTH_WEIGHT = 0.7;

/** A passage's terms, each between spaces. */
export interface Searchable {
  heading: string;
  text: string;
}

const spaced = (text: string) => ` ${termsOf(text).join(' ')} `;

export const searchable = (passage: Passage): Searchable => ({
  heading: spaced(passage.section.at(-1) ?? ''),
  text: spaced(quoteOf(passage)),
});

function countIn(terms: string, term: string): number {
  const wanted = ` ${term} `;
  let count = 0;
  for (let at = terms.indexOf(wanted); at >= 0; at = terms.indexOf(wanted, at + 1)) count++;
  return count;
}

/** What one term adds to the score of each of `fields`. */
function scoresFor(term: string, fields: string[]): number[] {
  const counts = fields.map((field) => countIn(field, term));
  const holders = counts.filter((count) => count > 0).length;
  const rarity = Math.log(1 + (fields.length - holders + 0.5) / (holders + 0.5));
  const usualLength = sum(fields.map(({ length }) => length)) / fields.length;
  return counts.map((count, position) => {
    const length = 1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * fields[position]!.length) / usualLength;
    return count === 0 ? 0 : rarity * (0.5 + (count * (SATURATION + 1)) / (count + SATURATION * length));
  });
}

export interface Match {
  position: number;
  score: number;
}

/** The passages that have any of the query's words, best first. Having more of them counts most. */
export function rank(passages: readonly Searchable[], query: string): Match[] {
  const headings = passages.map(({ heading }) => heading);
  const texts = passages.map(({ text }) => text);
  const hits = passages.map((_, position) => ({ position, score: 0, terms: 0 }));
  for (const term of queryTermsOf(query)) {
    const inHeadings = scoresFor(term, headings);
    const inTexts = scoresFor(term, texts);
    for (const hit of hits) {
      const score = inHeadings[hit.position]! + inTexts[hit.position]!;
      hit.score += score;
      if (score > 0) hit.terms++;
    }
  }
  return hits
    .filter(({ terms }) => terms > 0)
    .map(({ position, score, terms }) => ({ position, score: score * terms }))
    .sort((a, b) => b.score - a.score);
}
