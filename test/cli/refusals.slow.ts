import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { ROOT } from '../../scripts/mirror.js';
import { project, SHOP, takenPort } from './project.js';

const config = (agent) => `import { defineAgent, defineConfig } from 'perdure';
export default defineConfig({ agents: [defineAgent(${agent})] });`;

function expectOneLine({ code, stdout, stderr }, expectedCode, pattern) {
  expect({ code, stdout, stderr }).toEqual({
    code: expectedCode,
    stdout: '',
    stderr: expect.stringMatching(/^perdure: .*\n$/),
  });
  expect(stderr).toMatch(pattern);
}

test('the manual has a row for every command in --help', async () => {
  const { code, stdout } = await project().run(['--help']);
  const commands = [...stdout.matchAll(/^ {2}(\w+) \[options\]/gm)].map(([, name]) => name);
  expect(code).toBe(0);
  expect(commands).toEqual(expect.arrayContaining(['dev', 'api', 'worker', 'run', 'verify', 'init']));
  const manual = readFileSync(join(ROOT, 'docs/cli.md'), 'utf8');
  expect(commands.filter((name) => !manual.includes(`| \`${name}`))).toEqual([]);
});

test.each([
  ['no config', {}, /no temporal.config.ts here. Run `perdure init`/],
  ['a syntax error', { 'temporal.config.ts': 'const a: = 1;' }, /did not load: .*temporal.config.ts:1:9/],
  [
    'a missing import',
    { 'temporal.config.ts': "import 'gone';" },
    /did not load: Cannot find module 'gone'\n/,
  ],
  ['a .env in UTF-16', { '.env': Buffer.from('\uFEFFA=b', 'utf16le') }, /.env is not UTF-8/],
  ['no default export', { 'temporal.config.mjs': 'export const a = 1;' }, /needs `export default/],
  ['a mistake in an agent', { 'temporal.config.js': config("{ id: 'a' }") }, /agent "a": instructions/],
  [
    'no model',
    { 'temporal.config.ts': config("{ id: 'a', instructions: '' }") },
    /agent "a": It has no model/,
  ],
])('a project with %s is refused in one line, before anything starts', async (_name, files, pattern) => {
  const { run, folder } = project({ files });
  expectOneLine(await run(['run', 'a', 'hello']), 2, pattern);
  expect(existsSync(join(folder, '.perdure'))).toBe(false);
});

test.each([
  [['runn'], /unknown command 'runn' \(Did you mean run\?\)/],
  [['run', 'shop', 'two', 'words'], /Put quotes around/],
  [['api', '--port', '70000'], /A port is a number/],
  [['run', 'shopp', 'hello'], /no agent "shopp". The agents are "shop", "typed"/],
  [['run', 'typed', 'hello'], /The input of "typed" must be a JSON object/],
])('perdure %j is refused in one line', async (args, pattern) => {
  expectOneLine(await project({ env: SHOP }).run(args), 2, pattern);
});

test('under --json a refusal is JSON that names the field', async () => {
  expect(await project({ env: SHOP }).json(['run', 'typed', '{"sku": "a"}'])).toEqual({
    code: 2,
    error: { code: 'invalid_input', message: expect.stringMatching(/^input.count: /) },
  });
});

test('a taken port is one line, and exit code 5', async () => {
  const port = await takenPort();
  const { run } = project({ env: { ...SHOP, TEMPORAL_ADDRESS: `127.0.0.1:${port}` } });
  expectOneLine(await run(['api', '--port', `${port}`]), 5, `Port ${port} is already in use`);
});

test('an unreachable Temporal is one line, and exit code 5', async () => {
  const address = `127.0.0.1:${await takenPort()}`;
  const files = { 'temporal.config.mjs': config("{ id: 'a', instructions: '' }") };
  const { run } = project({
    files,
    env: { TEMPORAL_ADDRESS: address, OPENAI_BASE_URL: `http://${address}` },
  });
  for (const result of await Promise.all([run(['worker']), run(['verify'])])) {
    expectOneLine(result, 5, `Cannot reach Temporal at ${address}`);
  }
});

test('.env is read as editors save it, and the environment wins', async () => {
  const files = {
    '.env':
      '\uFEFFFIRST=one\r\n# A comment\r\nexport SECOND="two words"\r\nTHIRD=file\r\nPERDURE_CONFIG=other.mjs\r\n',
    'other.mjs':
      'const { FIRST, SECOND, THIRD } = process.env; throw new Error([FIRST, SECOND, THIRD].join());',
  };
  const result = await project({ files, env: { THIRD: 'shell' } }).run(['requests']);
  expectOneLine(result, 2, 'other.mjs did not load: one,two words,shell\n');
});

test('a blank variable sets nothing', async () => {
  const files = { '.env': 'PORT=\nPERDURE_CONFIG=\nPERDURE_HOST= \n' };
  expectOneLine(await project({ files }).run(['api']), 2, 'There is no temporal.config.ts here');
});

test.each([
  [{ PERDURE_DATABASE_URL: 'file:' }, 'needs a path'],
  [
    { PERDURE_DATABASE_URL: 'postgres://127.0.0.1:1/a', PERDURE_DATABASE_POOL: 'ten' },
    'PERDURE_DATABASE_POOL: ',
  ],
])('%j is refused in one line', async (env, pattern) => {
  expectOneLine(await project({ env: { ...SHOP, ...env } }).run(['requests']), 2, pattern);
});
