import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { listen } from '../../api/auth/support.js';
import { project } from '../../cli/project.js';
import { startBrowser } from '../../support/browser.js';
import { mirrored } from '../../support/cli.js';
import { newDatabase, startStack } from '../../support/stack.js';
import config, { paid } from './refunds.config.js';

const HOSTILE = '<img src=x onerror=alert(1)> & "more"';

let database, cli;
beforeAll(async () => {
  database = await newDatabase();
  const stack = await startStack(config, { runtime: 'ephemeral', databaseUrl: database.url });
  for (const [agent, input, threadId] of [
    ['support', 'Long ago', 'old'],
    ['support', 'Please', 'a'],
    ['support', HOSTILE, 'b'],
    ['sales', 'Please', 'c'],
  ])
    await stack.client.run(agent, input, { threadId });
  const old = stack.backend.store.db.updateTable('threads').where('id', '=', 'old');
  await old.set({ createdAt: '2020-01-01T00:00:00.000Z' }).execute();
  const files = { 'cases/a.jsonl': await (await stack.client.exportThread('a')).text(), 'bad.jsonl': '{}' };
  await stack.stop();
  const env = {
    PERDURE_CONFIG: mirrored('test/workers/replay/refunds.config.ts'),
    PERDURE_DATABASE_URL: database.url,
    REPLAYING: '1',
  };
  cli = project({ files, env });
});
afterAll(() => database.remove());

const storedBytes = () =>
  database.url.startsWith('file:') ? readFileSync(database.url.slice(5)) : Buffer.of();

test('stored Threads are chosen by agent and age, the database stays as it was, and the reports show the difference', async () => {
  const before = storedBytes();
  const args = [
    'replay',
    '--agent',
    'support',
    '--since',
    '7d',
    '--html',
    'out/replay.html',
    '--junit',
    'out/junit.xml',
  ];
  const { code, stdout, stderr } = await cli.run(args, { env: { GENEROUS: HOSTILE } });
  expect([code, paid.length, storedBytes().equals(before)]).toEqual([1, 4, true]);
  expect(stderr).toMatch(/^\[1\/2, \$0\.\d+\] \w+: \w\n\[2\/2, /);
  expect(stdout).toMatch(
    /^same +a .*\ndifferent +b +\(Turns 2 → 1, .*\n +refund.cents was 4200, and is now 8400\n\n2 Threads/,
  );
  const [html, junit] = ['replay.html', 'junit.xml'].map((name) => join(cli.folder, 'out', name));
  expect(statSync(html).mode & 0o777).toBe(0o600);

  const server = await listen((_request, response) =>
    response.setHeader('content-type', 'text/html').end(readFileSync(html)),
  );
  const browser = await startBrowser();
  try {
    const { page, problems } = await browser.open(server.url);
    const [recorded, replayed] = await page.locator('details.thread[open] td').allInnerTexts();
    expect([recorded, replayed]).toEqual([
      expect.stringContaining(HOSTILE),
      expect.stringContaining(HOSTILE),
    ]);
    expect(await page.locator('.call.marked mark').allInnerTexts()).toEqual([
      expect.stringContaining('4200'),
      expect.stringContaining('8400'),
    ]);
    await page.setViewportSize({ width: 390, height: 800 });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);

    const parse = `new DOMParser().parseFromString(${JSON.stringify(readFileSync(junit, 'utf8'))}, 'text/xml')`;
    const failures = `[...${parse}.querySelectorAll('failure, parsererror')].map((each) => [each.parentNode.getAttribute('name'), each.textContent])`;
    expect(await page.evaluate(failures)).toEqual([['b', 'refund.cents was 4200, and is now 8400']]);
    expect(problems).toEqual([]);
  } finally {
    await Promise.all([browser.stop(), server.close()]);
  }
});

test.each([
  [['cases'], 0, { ok: true, counts: { same: 1 } }],
  [['cases', 'bad.jsonl'], 2, { counts: { same: 1, error: 1 } }],
  [['--limit', '3', '--parallel', '1', '--max-cost', '$0.001'], 4, { counts: { skipped: 3 } }],
  [[], 2, { error: { message: expect.stringContaining('Name export files') } }],
  [['--agent', 'suport'], 2, { error: { code: 'not_found' } }],
  [['--since', '2020-01-01', '--limit', '1'], 0, { counts: { same: 1 } }],
  [['--since', '2999-01-01T09:30Z'], 2, { error: { code: 'not_found' } }],
  [
    ['--since', 'Tuesday'],
    2,
    { error: { message: expect.stringContaining('Give an age, a day or a time') } },
  ],
])('replay %j exits with %i', async (args, code, report) => {
  expect(await cli.json(['replay', ...args])).toMatchObject({ code, ...report });
});
