import { isJsonObject, partOf, type Json } from '../../../shared/json.js';
import { clip } from '../../../shared/text.js';

type Path = readonly (string | number)[];

export interface Change {
  path: string;
  before?: Json;
  after?: Json;
}

/** Finds the first place at which two values differ. `path` names the values themselves. */
export type ChangeFinder = (
  path: Path,
  before: Json | undefined,
  after: Json | undefined,
) => Change | undefined;

/** A pattern covers all that is below it. It may leave out a list's indexes, and then covers every item. */
function covers(pattern: string[], path: Path): boolean {
  let matched = 0;
  for (const part of path) {
    if (matched === pattern.length) break;
    if (`${part}` === pattern[matched]) matched += 1;
    else if (typeof part !== 'number') return false;
  }
  return matched === pattern.length;
}

function keysOf(before: unknown, after: unknown): Path | undefined {
  if (Array.isArray(before) && Array.isArray(after))
    return [...(before.length > after.length ? before : after).keys()];
  if (isJsonObject(before) && isJsonObject(after))
    return [...new Set([...Object.keys(before), ...Object.keys(after)])];
}

export function changeFinder(ignore: readonly string[]): ChangeFinder {
  const patterns = ignore.map((pattern) => pattern.split('.'));
  const find: ChangeFinder = (path, before, after) => {
    if (before === after || patterns.some((pattern) => covers(pattern, path))) return undefined;
    const keys = keysOf(before, after);
    if (!keys) return { path: path.join('.'), before, after };
    for (const key of keys) {
      const change = find([...path, key], partOf(before, key), partOf(after, key));
      if (change) return change;
    }
  };
  return find;
}

const SHOWN_CHARACTERS = 160;
const LEAD_CHARACTERS = 40;

export const shown = (value: Json | undefined): string =>
  value === undefined ? 'absent' : clip(JSON.stringify(value), SHOWN_CHARACTERS);

/** Two long texts are each shown from just before their first different character. */
function fromFirstDifference(before: string, after: string): string[] {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same += 1;
  if (same < SHOWN_CHARACTERS - LEAD_CHARACTERS) return [before, after];
  return [before, after].map((text) => `…${text.slice(same - LEAD_CHARACTERS)}`);
}

export function describeChange({ path, before, after }: Change): string {
  const areTexts = typeof before === 'string' && typeof after === 'string';
  const [was, is] = areTexts ? fromFirstDifference(before, after) : [before, after];
  return `${path} was ${shown(was)}, and is now ${shown(is)}`;
}
