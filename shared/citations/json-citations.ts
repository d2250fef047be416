import { sha256 } from '../hash.js';
import type { Json } from '../json.js';
import { inserted } from './inserted.js';

/**
 * Moves Citations from offsets in the text of a JSON answer to the strings that hold them: `path` names the
 * string, and `at` counts within it. `parse` reads the text as the answer was read.
 */
export function locatedInJson<Cited extends { at: number }>(
  text: string,
  citations: Cited[],
  parse: (text: string) => Json,
): (Cited & { path?: string })[] {
  // A text cannot hold its own hash, so these pins are the only ones in it.
  const pin = sha256(text).slice(0, 16);
  const pins = citations.map(({ at }, index) => ({ at, text: `${pin}:${index}:` }));
  const located: (Cited & { path?: string })[] = [...citations];

  const visit = (value: Json, path: string[]): void => {
    if (typeof value === 'object' && value !== null) {
      for (const [key, item] of Object.entries(value)) visit(item, [...path, key]);
    }
    if (typeof value !== 'string') return;
    let at = 0;
    for (const [position, piece] of value.split(new RegExp(`${pin}:(\\d+):`)).entries()) {
      if (position % 2 === 0) at += [...piece].length;
      else located[Number(piece)] = { ...citations[Number(piece)]!, at, path: path.join('.') };
    }
  };
  try {
    visit(parse(inserted(text, pins)), []);
  } catch {
    // The answer is a bare label, so offsets in its text are already right.
  }
  return located;
}
