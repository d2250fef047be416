import { readdir, readFile, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { messageOf, PerdureError } from '../../../shared/errors.js';
import { inMiB } from '../../../shared/files/file.js';
import { decodeUtf8 } from '../../../shared/utf8.js';

/** One export. It is read when its turn comes, so that a large set is never in memory at once. */
export interface ExportSource {
  /** What reports call it. */
  name: string;
  /** Gives its JSON Lines. */
  read(): string | Promise<string>;
}

const MAX_EXPORT_BYTES = 256 * 2 ** 20;

async function readText(path: string): Promise<string> {
  const { size } = await stat(path);
  if (size > MAX_EXPORT_BYTES)
    throw new PerdureError('too_large', `It has ${inMiB(size)}, and the limit is ${inMiB(MAX_EXPORT_BYTES)}`);
  return decodeUtf8(await readFile(path), 'It');
}

// Such as `.git/`, or the `._name` files that macOS puts in archives.
const HIDDEN = /(^|[\\/])\./;

async function filesAt(path: string): Promise<string[]> {
  const found = await stat(path).catch((cause: unknown) => {
    throw new PerdureError('not_found', `Cannot read ${path}: ${messageOf(cause)}`, { cause });
  });
  if (!found.isDirectory()) return [path];
  const names = await readdir(path, { recursive: true });
  const exports = names.filter((name) => /\.jsonl$/i.test(name) && !HIDDEN.test(name));
  if (exports.length === 0) throw new PerdureError('not_found', `The folder ${path} has no .jsonl file`);
  return exports.sort().map((name) => join(path, name));
}

/** A path names an export, or a folder with `.jsonl` files at any depth. A file that is named twice counts once. */
export async function findSources(given: readonly (string | ExportSource)[]): Promise<ExportSource[]> {
  const sources = new Map<unknown, ExportSource>();
  for (const each of given) {
    if (typeof each !== 'string') sources.set(each, each);
    else
      for (const path of await filesAt(each))
        sources.set(resolve(path), { name: path, read: () => readText(path) });
  }
  return [...sources.values()];
}
