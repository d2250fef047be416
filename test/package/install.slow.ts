import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { readdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ROOT } from '../../scripts/mirror.js';
import { pages } from '../docs/pages.js';
import { followTutorial } from '../docs/tutorial.js';
import { spawnProgram } from '../support/cli.js';

const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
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

async function pack() {
  const copy = join(scratch, 'packed');
  cpSync(repository, copy, { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  await run(copy, 'npm', 'pack');
  return join(copy, `perdure-${manifest.version}.tgz`);
}

let packing;
function tarball() {
  packing ??= pack();
  return packing;
}

test.concurrent('from npm pack, the tutorial works as written, and the types hold', async () => {
  const project = await installAndRun('from-tarball', await tarball());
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

test.concurrent("in a pnpm workspace, an agent runs and a workflow of the user's bundles", async () => {
  const temporal = manifest.dependencies['@temporalio/workflow'];
  const dependencies = {
    perdure: `file:${await tarball()}`,
    '@shop/words': 'workspace:*',
    '@temporalio/worker': temporal,
    '@temporalio/workflow': temporal,
  };
  const files = {
    'package.json': { private: true },
    'pnpm-workspace.yaml': 'packages: [agent, words]\nonlyBuiltDependencies: [better-sqlite3]\n',
    'words/package.json': { name: '@shop/words', type: 'module', exports: './index.ts' },
    'words/index.ts': "export const word: string = 'From the workspace';",
    'agent/package.json': { type: 'module', dependencies },
    'agent/tsconfig.json': { compilerOptions: { paths: { '@/*': ['./src/*'] } } },
    'agent/src/words.ts': "export { word } from '@shop/words';",
    'agent/temporal.config.ts': `
      import { defineAgent, defineConfig } from 'perdure';
      import { scriptedModel } from 'perdure/testing';
      import { word } from '@/words';
      const agents = [defineAgent({ id: 'clerk', instructions: '' })];
      export default defineConfig({ agents, model: scriptedModel(() => word) });`,
    'agent/workflows.ts': "export { runAgent as ask } from 'perdure/workflow';",
    'agent/bundle.js': `
      import { resolve } from 'node:path';
      import { bundleWorkflowCode } from '@temporalio/worker';
      const { code } = await bundleWorkflowCode({ workflowsPath: resolve('workflows.ts') });
      console.log(code.includes('submitToAgent'), code.includes('ZodError'));`,
  };
  const workspace = join(scratch, 'workspace');
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(workspace, path)), { recursive: true });
    writeFileSync(join(workspace, path), typeof content === 'string' ? content : JSON.stringify(content));
  }
  // A store of its own, so that no earlier build of SQLite is reused.
  const store = `--store-dir=${join(scratch, 'pnpm-store')}`;
  await run(workspace, 'npx', '--yes', 'pnpm@10.34.10', 'install', '--no-frozen-lockfile', store);

  const agent = join(workspace, 'agent');
  const answer = await run(agent, join(agent, 'node_modules/.bin/perdure'), 'run', 'clerk', 'Hello');
  expect(answer.stdout).toContain('From the workspace');
  expect((await run(agent, process.execPath, 'bundle.js')).stdout).toBe('true false\n');
});
