import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { ROOT } from '../../scripts/mirror.js';
import { pages } from './pages.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const found = (text, pattern) => [...new Set([...text.matchAll(pattern)].map(([, first]) => first))].sort();

test.each(['README.md', 'llms.txt'])('%s links to every page of the manual, and to no other', (path) => {
  const manual = pages.map((page) => page.path).filter((page) => page.startsWith('docs/'));
  expect(found(read(path), /\((docs\/[\w-]+\.md)/g)).toEqual(manual.sort());
});

const source = ['activities', 'api', 'cli', 'features', 'shared', 'store', 'workers']
  .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(folder, name)))
  .filter((path) => path.endsWith('.ts'))
  .map(read)
  .join('\n');
const [, starting, , failing] = read('docs/errors.md').split('\n## ');

test('each message on the page of errors is one that the product gives', () => {
  const messages = found(starting, /^\| `(.+?)`/gm);
  expect(messages).not.toEqual([]);
  expect(messages.filter((message) => !source.includes(message))).toEqual([]);
});

test('each code with which a Run can fail is on the page of errors', () => {
  const codes = found(source, /(?:new RunFailure|\bfailed)\(\s*'(\w+)'/g);
  expect(codes).toContain('crashed_worker');
  expect(codes.filter((code) => !failing.includes(`\`${code}\``))).toEqual([]);
});
