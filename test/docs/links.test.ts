import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { ROOT } from '../../scripts/mirror.js';
import { pages, parsePage } from './pages.js';

const LINK = /\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)/gm;

/** The anchors that GitHub gives a page's headings. */
const anchorsOf = ({ prose }) =>
  [...prose.matchAll(/^#+ +(.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );

function isBroken(page, link) {
  if (/^[a-z]+:/.test(link)) return false;
  const [file, anchor] = decodeURI(link).split('#');
  const path = join(dirname(page.path), file);
  if (path.startsWith('..') || !existsSync(join(ROOT, path))) return true;
  if (!anchor || (file && !file.endsWith('.md'))) return false;
  return !anchorsOf(file ? parsePage(path) : page).includes(anchor);
}

const brokenLinks = (page) =>
  [...page.prose.replace(/`[^`\n]*`/g, '').matchAll(LINK)]
    .map(([, inline, reference]) => inline ?? reference)
    .filter((link) => isBroken(page, link))
    .map((link) => `${page.path}: ${link}`);

test('every relative link in the docs leads to a file and a heading', () => {
  expect(pages.flatMap(brokenLinks)).toEqual([]);
});

test('a missing file or heading is found, and code is not taken for a link', () => {
  const text =
    '# `A` b, c\n[a](#a-b-c) [b](#d) [c](../LICENSE) [d](gone.md) `e[0](f)` [g](https://example.com)';
  expect(brokenLinks(parsePage('docs/x.md', text))).toEqual(['docs/x.md: #d', 'docs/x.md: gone.md']);
});
