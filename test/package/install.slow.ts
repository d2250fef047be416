import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { readdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ROOT } from '../../scripts/mirror.js';
import { pages } from '../docs/pages.js';
import { followTutorial } from '../docs/tutorial.js';
import { spawnProgram } from '../support/cli.js';

const scratch = mkdtempSync(join(tmpdir(), 'perdure-install-'));
const repository = join(scratch, 'repository');
const prebuilds = join(scratch, 'prebuilds');

// What npm exports to a script would give the commands below the checkout's folder and settings.
const env = {
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((name) =>
      /^npm_(?!config_)|^npm_config_(local_prefix|ignore_scripts)$/.test(name) ? [[name, undefined]] : [],
    ),
  ),
  npm_config_better_sqlite3_local_prebuilds: prebuilds,
};

async function run(cwd, command, ...args) {
  const result = await spawnProgram(command, args, { cwd, env }).exited;
  if (result.code !== 0) throw new Error(`${command} ${args.join(' ')}:\n${result.stdout}${result.stderr}`);
  return result;
}

/** Offers the checkout's SQLite addon as the prebuilt one that its installer looks for, to spare a compile. */
async function offerCompiledSqlite() {
  const folder = join(ROOT, 'node_modules/better-sqlite3');
  const { version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}`;
  mkdirSync(prebuilds);
  await run(folder, 'tar', 'czf', join(prebuilds, `${name}.tar.gz`), 'build/Release/better_sqlite3.node');
}

/** A repository of the files as they are now, committed or not. */
async function copyCheckout() {
  const { stdout } = await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const path of stdout.split('\0').filter((path) => path && existsSync(join(ROOT, path)))) {
    cpSync(join(ROOT, path), join(repository, path));
  }
  const git = (...args) => run(repository, 'git', '-c', 'user.name=test', '-c', 'user.email=', ...args);
  await git('init');
  await git('add', '.');
  await git('commit', '--message=Copy');
}

beforeAll(() => Promise.all([offerCompiledSqlite(), copyCheckout()]));
afterAll(() => rmSync(scratch, { recursive: true }));

async function installAndRun(name, source) {
  const project = join(scratch, name);
  mkdirSync(project);
  await followTutorial(project, source, env);
  // The worker took the prebuilt bundle: one made on the spot would have been cached here.
  expect(existsSync(join(project, 'node_modules/perdure/dist/.cache'))).toBe(false);
  // Without React and esbuild, the console that was served can only be the prebuilt one.
  expect(existsSync(join(project, 'node_modules/react'))).toBe(false);
  for (const path of ['llms.txt', 'docs/tutorial.md'])
    expect(existsSync(join(project, 'node_modules/perdure', path))).toBe(true);
  return project;
}

test.concurrent('from npm pack, the tutorial works as written, and the types hold', async () => {
  const copy = join(scratch, 'packed');
  cpSync(repository, copy, { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  await run(copy, 'npm', 'pack');
  const { version } = JSON.parse(readFileSync(join(copy, 'package.json'), 'utf8'));
  const project = await installAndRun('from-tarball', join(copy, `perdure-${version}.tgz`));
  await run(project, 'npm', 'pkg', 'set', 'type=module');

  // No optional peer is installed, and none may be needed until it is used.
  const imports = readdirSync(join(ROOT, 'exports')).map(
    (file) => `import 'perdure/${file.replace('.ts', '')}';`,
  );
  await run(project, process.execPath, '--input-type=module', '--eval', imports.join(''));

  const [{ code }] = pages.find(({ path }) => path === 'docs/testing.md').blocks;
  writeFileSync(join(project, 'manual.ts'), code);
  expect((await run(project, 'npx', '--no', 'jiti', 'manual.ts')).stdout).toMatch(/pass 1/);

  writeFileSync(
    join(project, 'misuse.ts'),
    "import { defineAgent } from 'perdure';\n// @ts-expect-error\ndefineAgent({ id: 1, instructions: '' });\n",
  );
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext'];
  await run(project, join(ROOT, 'node_modules/.bin/tsc'), ...flags, 'starter.config.ts', 'misuse.ts');
});

test.concurrent('from a git URL, the tutorial works as written', async () => {
  await installAndRun('from-git', `git+${pathToFileURL(repository)}`);
});
