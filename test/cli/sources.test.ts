import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { addedFile, changedFile, scanSources } from '../../cli/session/sources.js';
import { makeProject } from '../support/cli.js';

const folder = makeProject({
  'app/temporal.config.ts': `\uFEFFimport { z } from 'zod';\r
    import { defineAgent } from "perdure";
    import 'node:fs';
    import {
      a,
    } from './tools/a.js';
    export * from '../shared';
    import data from './data.json' with { type: 'json' };
    import './not-yet.js';
    import '@/words';
    import '@/later';
    this is no TypeScript`,
  'app/tools/a.ts': `import '../temporal.config.js';
    const later = () => import(\`./lazy.mjs\`);
    const prompts = [readFileSync('prompt.md'), new URL('./beside.md', import.meta.url)];
    writeFileSync('ledger.json', '');
    await appendFile('diary.md', '');`,
  'app/tools/lazy.mjs': "require('./old.cjs')",
  'app/tools/old.cjs': '',
  'app/tools/beside.md': '',
  'app/tsconfig.json': JSON.stringify({ compilerOptions: { paths: { '@/*': ['./src/*'] } } }),
  'app/src/words.ts': '',
  'app/data.json': '{}',
  'app/prompt.md': '',
  'app/ledger.json': '',
  'app/diary.md': '',
  'app/unused.ts': '',
  'shared/index.ts': '',
  'extra/deep/notes.txt': '',
});
afterAll(() => rmSync(folder, { recursive: true }));

const watched = { config: join(folder, 'app/temporal.config.ts'), others: [join(folder, 'extra')] };

test("a config's sources are the project's files that it imports or names, and none that its tools write", () => {
  const found = Object.keys(scanSources(watched)).map((path) => relative(folder, path));
  expect(found.sort()).toEqual([
    'app/data.json',
    'app/not-yet.js',
    'app/not-yet.ts',
    'app/not-yet.tsx',
    'app/prompt.md',
    'app/src/words.ts',
    'app/temporal.config.ts',
    'app/tools/a.ts',
    'app/tools/beside.md',
    'app/tools/lazy.mjs',
    'app/tools/old.cjs',
    'extra',
    'extra/deep',
    'extra/deep/notes.txt',
    'shared/index.ts',
  ]);
});

test.each(['app/tools/a.ts', 'app/src/words.ts', 'app/prompt.md'])(
  '%s stays watched when an editor has moved it aside during a scan',
  (name) => {
    const path = join(folder, name);
    const earlier = scanSources(watched);
    renameSync(path, `${path}~`);
    const stamps = scanSources(watched, earlier);
    expect(changedFile(stamps)).toBeUndefined();
    renameSync(`${path}~`, path);
    expect(changedFile(stamps)).toBe(path);
  },
);

test('a file that is changed, deleted or at last created is noticed', () => {
  let stamps = scanSources(watched);
  expect([changedFile(stamps), addedFile(watched, stamps)]).toEqual([undefined, undefined]);
  writeFileSync(join(folder, 'app/src/later.ts'), '');
  expect(addedFile(watched, stamps)).toBe(join(folder, 'app/src/later.ts'));
  writeFileSync(join(folder, 'app/not-yet.ts'), '');
  expect(changedFile(stamps)).toBe(join(folder, 'app/not-yet.ts'));
  stamps = scanSources(watched);
  writeFileSync(join(folder, 'extra/deep/notes.txt'), 'More');
  expect(changedFile(stamps)).toBe(join(folder, 'extra/deep/notes.txt'));
  rmSync(join(folder, 'shared/index.ts'));
  expect(changedFile(stamps)).toBe(join(folder, 'shared/index.ts'));
});
