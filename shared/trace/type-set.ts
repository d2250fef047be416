import { PerdureError } from '../errors.js';
import { quoted } from '../text.js';
import { tag, type TaggedSchema } from './trace.js';

const TAG = /^[a-z][a-z0-9_.-]{0,63}$/;

export function checkTag(type: string): void {
  if (typeof type === 'string' && TAG.test(type)) return;
  const rule =
    'A tag is 1 to 64 lowercase letters, digits, dots, dashes and underscores, and starts with a letter';
  throw new PerdureError('invalid_config', `${JSON.stringify(type)} cannot be a type's tag. ${rule}`);
}

/** Types by their tags. The same type may be given twice; two types may not share a tag. */
export function byTag<Type extends TaggedSchema>(kind: string, types: readonly Type[]): Map<string, Type> {
  const found = new Map<string, Type>();
  for (const type of types) {
    const name = tag(type);
    if ((found.get(name) ?? type) !== type)
      throw new PerdureError('invalid_config', `Two ${kind} types have the tag "${name}"`);
    found.set(name, type);
  }
  return found;
}

export const describeUnknown = (kind: string, type: unknown, known: Iterable<string>): string =>
  `There is no ${kind} type ${JSON.stringify(type)} among ${quoted(known) || 'none'}`;
