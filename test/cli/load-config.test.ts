import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { loadConfig } from '../../cli/session/load-config.js';
import { makeProject } from '../support/cli.js';

const folders = [];
afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true })));

function project(files) {
  folders.push(makeProject(files));
  return folders.at(-1);
}

const configFrom = (source) =>
  `import { word } from '${source}';\nexport default { version: word as string };`;
const PATHS = { compilerOptions: { paths: { '@/*': ['./src/*'] } } };

test('imports follow the `paths` of a tsconfig.json, as editors save it and through `extends`', async () => {
  const folder = project({
    'tsconfig.json': '\uFEFF{\r\n  // Shared.\r\n  "extends": "./tsconfig.base.json",\r\n}\r\n',
    'tsconfig.base.json': JSON.stringify(PATHS),
    'src/words.ts': "export { word } from '@/more/index.js';",
    'src/more/index.ts': "export const word: string = 'found';",
    'temporal.config.ts': configFrom('@/words'),
  });
  expect(await loadConfig(join(folder, 'temporal.config.ts'))).toEqual({ version: 'found' });
});

test("in a workspace of linked packages, as pnpm lays it out, each package's own `paths` apply", async () => {
  const folder = project({
    'apps/agent/tsconfig.json': JSON.stringify(PATHS),
    'apps/agent/src/words.ts':
      "import { word as theirs } from '@shop/words';\nexport const word = `app, ${theirs}`;",
    'apps/agent/temporal.config.ts': configFrom('@/words'),
    'packages/words/package.json': JSON.stringify({ type: 'module', exports: './src/index.ts' }),
    'packages/words/tsconfig.json': JSON.stringify(PATHS),
    'packages/words/src/index.ts': "export { word } from '@/words';",
    'packages/words/src/words.ts': "export const word: string = 'package';",
  });
  const link = join(folder, 'apps/agent/node_modules/@shop/words');
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(join(folder, 'packages/words'), link, 'junction');
  expect(await loadConfig(join(folder, 'apps/agent/temporal.config.ts'))).toEqual({
    version: 'app, package',
  });
});

test('a tsconfig.json that extends a missing package stops only a config that needs it, and is named', async () => {
  const folder = project({
    'tsconfig.json': JSON.stringify({ extends: '@tsconfig/node20/tsconfig.json', ...PATHS }),
    'src/words.ts': "export const word: string = 'found';",
    'plain.config.ts': configFrom('./src/words.js'),
    'paths.config.ts': configFrom('@/words'),
  });
  expect(await loadConfig(join(folder, 'plain.config.ts'))).toEqual({ version: 'found' });
  await expect(loadConfig(join(folder, 'paths.config.ts'))).rejects.toThrow(
    /@\/words.*tsconfig.json cannot be read.*@tsconfig\/node20/s,
  );
});
