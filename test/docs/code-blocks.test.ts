import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { ROOT } from '../../scripts/mirror.js';
import { spawnProgram } from '../support/cli.js';
import { pages, parsePage } from './pages.js';

// Checked with the real pages, to show that the check can fail and that blocks share no names.
const CONTROL = parsePage('control.md', '```ts\nconst a = 1;\n```\n\n```ts\nconst b: string = a;\n```\n');

let errors;
beforeAll(async () => {
  const folder = mkdtempSync(join(ROOT, '.cache/docs-'));
  const files = [];
  for (const { path, blocks } of [...pages, CONTROL]) {
    for (const { code, line } of blocks.filter(({ language }) => /^(ts|typescript)$/.test(language))) {
      const file = join(folder, `${path}@${line}.ts`);
      mkdirSync(dirname(file), { recursive: true });
      // Padded, so that an error's line is the page's.
      writeFileSync(file, '\n'.repeat(line) + code);
      files.push(file);
    }
  }
  const compilerOptions = {
    declaration: false,
    moduleDetection: 'force',
    incremental: false,
    tsBuildInfoFile: null,
  };
  const project = { extends: '../../tsconfig.json', compilerOptions, include: [], files };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(project));

  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const { stdout } = await spawnProgram(process.execPath, [tsc], { cwd: folder }).exited;
  rmSync(folder, { recursive: true });
  errors = stdout
    .replace(/@\d+\.ts\(/g, '(')
    .split(/\n(?=\S|$)/)
    .filter(Boolean);
}, 300_000);

const isControl = (error) => error.startsWith(CONTROL.path);

test('every TypeScript block in the docs type-checks', () => {
  expect(errors.filter((error) => !isControl(error))).toEqual([]);
});

test("a block is a module of its own, and its error names the page's line", () => {
  expect(errors.filter(isControl)).toEqual(["control.md(6,19): error TS2304: Cannot find name 'a'."]);
});
