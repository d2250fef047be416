import { groupBy } from '../collections.js';
import { mapStrings, type Json } from '../json.js';
import type { Located } from './crossing.js';
import { splitAt } from './inserted.js';

const codePoints = (text: string) => [...text].length;

/** A string stands in another as it is, or as it does in JSON. */
const SPELLINGS = [(text: string) => text, (text: string) => JSON.stringify(text).slice(1, -1)];

const IN_WORD = /^[\p{L}\p{N}]{2}$/u;

/** Where `copy` first stands in `text`, unless that is inside a word: "No" is not copied in "Nobody". */
function indexOfCopy(text: string, copy: string): number {
  const at = copy === '' ? -1 : text.indexOf(copy);
  const splitsWord = (edge: number) => edge > 0 && IN_WORD.test(text.slice(edge - 1, edge + 1));
  return at < 0 || splitsWord(at) || splitsWord(at + copy.length) ? -1 : at;
}

function placedIn(text: string, original: string, citations: Located[]): Located[] {
  for (const spell of SPELLINGS) {
    const start = indexOfCopy(text, spell(original));
    if (start < 0) continue;
    const inOrder = citations.toSorted((a, b) => a.at - b.at);
    const pieces = splitAt(
      original,
      inOrder.map(({ at }) => at),
    );
    let at = codePoints(text.slice(0, start));
    return inOrder.map((citation, index) => {
      at += codePoints(spell(pieces[index]!));
      return { ...citation, at };
    });
  }
  return [];
}

/** The Citations of `output`, wherever code has copied one of its strings, whole, into `value`. */
export function citationsCopied(output: Json, citations: readonly Located[], value: Json): Located[] {
  const byPath = groupBy(citations, ({ path }) => path ?? '');
  const cited: [text: string, citations: Located[]][] = [];
  mapStrings(output, (text, path) => {
    if (byPath.has(path)) cited.push([text, byPath.get(path)!]);
    return text;
  });
  // Two equal strings, such as "Yes", may cite different Sources, and a copy does not say which it is.
  const distinct = [...groupBy(cited, ([text]) => text).values()].filter(({ length }) => length === 1).flat();
  const copied: Located[] = [];
  mapStrings(value, (text, path) => {
    const isWhole = distinct.find(([original]) => original === text);
    for (const [original, own] of isWhole ? [isWhole] : distinct)
      copied.push(...placedIn(text, original, own).map((each) => ({ ...each, path: path || undefined })));
    return text;
  });
  return copied;
}
