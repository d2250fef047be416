import { createHash, type Hash } from 'node:crypto';
import type { Rendered } from './render-entry.js';

/** For each conversation, by its first piece: the hash of the messages that it was last sent with. */
const prefixes = new WeakMap<Rendered, { pieces: Rendered[]; hash: Hash }>();

function extend(hash: Hash, pieces: Rendered[], from: number): Hash {
  for (let index = from; index < pieces.length; index++) {
    hash.update(index === 0 ? '' : ',').update(pieces[index]!.json);
  }
  return hash;
}

/**
 * The SHA-256 of a request's canonical JSON. `messages` sorts first among its keys and each prompt extends
 * the last, so only what a Turn added is hashed. `rest` is the canonical JSON of the other keys.
 */
export function hashRequest(options: { pieces: Rendered[]; status: Rendered[]; rest: string }): string {
  const { pieces, status, rest } = options;
  const [first] = pieces;
  const last = first && prefixes.get(first);
  const hash = last?.pieces.every((piece, index) => piece === pieces[index])
    ? extend(last.hash, pieces, last.pieces.length)
    : extend(createHash('sha256').update('{"messages":['), pieces, 0);
  if (first) prefixes.set(first, { pieces, hash });
  return extend(hash.copy(), [...pieces, ...status], pieces.length)
    .update(`],${rest.slice(1)}`)
    .digest('hex');
}
