import { expect, test } from '@jest/globals';
import { project, SHARED_TEMPORAL, SHOP } from '../../cli/project.js';

test('the CLI lists failures, retries each once at a bounded rate, and prints usage', async () => {
  const { run, json } = project({ env: { ...SHOP, ...SHARED_TEMPORAL } });
  const ids = [];
  for (const input of ['fail', 'hello', 'fail']) ids.push((await json(['run', 'shop', input])).submissionId);
  const listed = await run(['submissions', '--outcome', 'failed', '--since', '1h']);
  expect(listed.stdout).toMatch(new RegExp(`^${ids[2]} .* failed, model_bad_request +fail\n${ids[0]} .*\n$`));

  expect(await run(['retry'])).toMatchObject({ code: 2, stderr: expect.stringContaining('--since 24h') });
  const { code, results } = await json([
    'retry',
    '--since',
    '1h',
    '--code',
    'model_bad_request',
    '--rate',
    '4',
  ]);
  expect([code, ...results.map(({ submissionId }) => submissionId)]).toEqual([0, ids[0], ids[2]]);
  const [first, second] = results.map(({ retry }) => Date.parse(retry.acceptedAt));
  expect(second - first).toBeGreaterThanOrEqual(245);
  expect(await json(['retry', '--since', '1h', '--dry-run'])).toEqual({ code: 0, submissionIds: [] });
  expect(await json(['retry', ids[0], ids[1]])).toMatchObject({
    code: 2,
    results: [results[0], { refused: expect.stringContaining('it is completed') }],
  });

  const usage = await run(['usage', '--by', 'agent,principal', '--from', '2020-01-01', '--csv']);
  expect(usage.stdout).toMatch(/^\uFEFFagent,principal,calls,.*\r\n"shop","local",1,/);
});
