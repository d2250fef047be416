import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import Sqlite from 'better-sqlite3';
import { mirrored } from '../support/cli.js';
import { startMockProvider } from '../support/mock-provider.js';
import { project, SHARED_TEMPORAL } from './project.js';

test('init then run works with no key and nothing else up; verify passes, until the log is changed', async () => {
  const { folder, run, json } = project({ files: { '.gitignore': '.env' } });
  expect((await run(['init'])).code).toBe(0);
  expect(readFileSync(join(folder, '.gitignore'), 'utf8')).toBe('.env\n.perdure/\n');

  // Two at once take turns with the data directory.
  const results = await Promise.all(['one two three', 'one'].map((text) => run(['run', 'assistant', text])));
  expect(results).toMatchObject([
    { code: 0, stdout: 'Words in your message: 3.\n' },
    { code: 0, stdout: 'Words in your message: 1.\n' },
  ]);
  expect(results[0].stderr).toMatch(
    /scripted model[^]*→ count_words[^]*← count_words 3\n[^]*Completed: 2 Turns/,
  );
  expect(await json(['verify'])).toMatchObject({ code: 0, submissions: 2, histories: 2, violations: [] });

  const database = new Sqlite(join(folder, '.perdure/perdure.db'));
  database.exec("update events set body = replace(body, 'message: 3', 'message: 4')").close();
  const tampered = await run(['verify', '--log-only']);
  expect(tampered).toMatchObject({ code: 1, stdout: expect.stringMatching(/^thr_\w+ {2}\w+: /) });
}, 120_000);

test('init leaves a config that exists as it is', async () => {
  const { folder, run } = project({ files: { 'temporal.config.mjs': 'mine' } });
  expect(await run(['init'])).toMatchObject({ code: 2, stderr: expect.stringContaining('already exists') });
  expect(readFileSync(join(folder, 'temporal.config.mjs'), 'utf8')).toBe('mine');
});

test("with OPENAI_BASE_URL in .env, init's config asks that server and announces no script", async () => {
  const provider = await startMockProvider(['From the provider.']);
  try {
    const { folder, run } = project({ env: SHARED_TEMPORAL });
    await run(['init']);
    writeFileSync(join(folder, '.env'), `OPENAI_BASE_URL=${provider.url}\n`);
    const { code, stdout, stderr } = await run(['run', 'assistant', 'Hello']);
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'From the provider.\n' });
    expect(stderr).not.toContain('scripted');
  } finally {
    await provider.close();
  }
});

test("init's config loads where nothing is installed, as under npx", async () => {
  const { run, folder } = project();
  rmSync(join(folder, 'node_modules'), { recursive: true });
  await run(['init']);
  expect(await run(['requests'])).toMatchObject({ code: 0, stderr: '' });
});

test('run counts the elements of a result, and lists the Sources of the answer', async () => {
  const documents = { RESEARCH_FOLDER: resolve('examples/research/documents') };
  const { run } = project({
    env: { ...SHARED_TEMPORAL, ...documents, PERDURE_CONFIG: mirrored('temporal.config.ts') },
  });
  const { stdout, stderr } = await run(['run', 'survey', 'When is a release rolled back?']);
  expect(stdout).toContain('the rate of failed payments doubles');
  expect(stderr).toMatch(/← ask_researcher .*\n[^]*Source: releases\.md: "A release is rolled back/);
  expect((await run(['run', 'research', 'Backups?'])).stderr).toMatch(/← search \(\d+ elements\)\n/);
});
