import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
export const MIRROR = join(ROOT, '.cache/source');

/** The JavaScript that transpile.js makes of a file, given by its path in the checkout. */
export const mirrored = (path) => join(MIRROR, path.replace(/\.ts$/, '.js'));
