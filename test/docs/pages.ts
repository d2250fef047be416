import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../scripts/mirror.js';

const FENCE = /^([ \t]*)(`{3,})(\w*)[^\n]*\n([\s\S]*?)^\1\2[ \t]*$/gm;

function markdownIn(folder, recursive) {
  if (!existsSync(join(ROOT, folder))) return [];
  return readdirSync(join(ROOT, folder), { recursive, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md') && !name.includes('node_modules'))
    .map((name) => join(folder, name));
}

export function parsePage(path, text = readFileSync(join(ROOT, path), 'utf8')) {
  const blocks = [...text.matchAll(FENCE)].map((match) => ({
    language: match[3],
    code: match[4],
    /** The line of the opening fence, from 1. */
    line: text.slice(0, match.index).split('\n').length,
  }));
  return { path, blocks, prose: text.replace(FENCE, '') };
}

export const pages = [
  ...markdownIn('.', false),
  ...markdownIn('docs', true),
  ...markdownIn('examples', true),
].map((path) => parsePage(path));
