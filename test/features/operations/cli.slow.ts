import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { project, SHARED_TEMPORAL, SHOP } from '../../cli/project.js';
import { startStack } from '../../support/stack.js';
import { newShop } from './support.js';

const shop = newShop();
let stack, cli, runs;

beforeAll(async () => {
  stack = await startStack({ ...shop.config, auth: undefined });
  cli = project({ env: { ...SHOP, ...SHARED_TEMPORAL, PERDURE_DATABASE_URL: stack.databaseUrl } });
  runs = [];
  for (const input of ['pay quota', 'hello', 'quota']) runs.push(await stack.client.run('shop', input));
  shop.hasCredit = true;
});
afterAll(() => stack.stop());

test('`submissions` lists the failures, newest first', async () => {
  const { stdout } = await cli.run(['submissions', '--outcome', 'failed', '--since', '1h']);
  expect(stdout.trim().split('\n')).toEqual([
    expect.stringMatching(`^${runs[2].submissionId} .* failed, model_quota +quota$`),
    expect.stringMatching(`^${runs[0].submissionId} .* pay quota$`),
  ]);
});

test('`retry` starts them oldest first at its rate, and none twice', async () => {
  const { code, results } = await cli.json([
    'retry',
    '--since',
    '1h',
    '--code',
    'model_quota',
    '--rate',
    '4',
  ]);
  const ids = runs.map(({ submissionId }) => submissionId);
  expect([code, ...results.map(({ submissionId }) => submissionId)]).toEqual([0, ids[0], ids[2]]);
  const [first, second] = results.map(({ retry }) => Date.parse(retry.acceptedAt));
  expect(second - first).toBeGreaterThanOrEqual(245);
  for (const { retry } of results) expect((await stack.settled(retry)).output).toBe('Done.');
  expect(shop.paid).toHaveLength(1);

  expect(await cli.json(['retry', ids[0], ids[1]])).toMatchObject({
    code: 2,
    results: [results[0], { refused: expect.stringContaining('it is completed') }],
  });
});

test('`usage` prints CSV', async () => {
  const { stdout } = await cli.run(['usage', '--by', 'agent,principal', '--from', '2020-01-01', '--csv']);
  expect(stdout).toMatch(/^\uFEFFagent,principal,calls,.*\r\n"shop","local",\d,/);
});
