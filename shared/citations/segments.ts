import { splitAt } from './inserted.js';

/** A stretch of text, and the Citations that stand at its end. */
export interface Segment<Cited> {
  text: string;
  citations: Cited[];
}

/** Splits clean text at its Citations, whose offsets count code points and so cannot index a string. */
export function segments<Cited extends { at: number }>(text: string, citations: readonly Cited[] = []) {
  const groups = new Map<number, Cited[]>();
  for (const citation of citations.toSorted((a, b) => a.at - b.at)) {
    if (!groups.get(citation.at)?.push(citation)) groups.set(citation.at, [citation]);
  }
  const cited = [...groups.values()];
  return splitAt(text, [...groups.keys()])
    .map((part, index): Segment<Cited> => ({ text: part, citations: cited[index] ?? [] }))
    .filter((segment) => segment.text !== '' || segment.citations.length > 0);
}
