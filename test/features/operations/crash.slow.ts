import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { around, startCluster } from '../../support/crash.js';

let cluster;
let runs = 0;
beforeAll(async () => {
  cluster = await startCluster('test/features/operations/crash.config.ts');
});
afterAll(() => cluster.stop());

test.each(around('count_runs'))(
  'killed %s %s: each Run and model call is counted once',
  async (phase, commit) => {
    const { client } = cluster;
    async function runAndReport() {
      await client.run('shop', 'look');
      await client.usage();
    }
    await cluster.killed(phase, commit, runAndReport);
    runs += 1;
    const { days } = await client.overview({ days: 2 });
    const total = (name) => days[0][name] + days[1][name];
    expect([total('completed'), total('costMicrousd')]).toEqual([runs, 200 * runs]);
  },
);

test.each(around('anonymize_usage'))('killed %s %s: the amounts move once', async (phase, commit) => {
  const { client } = cluster;
  await client.run('shop', 'look');
  runs += 1;
  await cluster.killed(phase, commit, () => client.anonymizeUsage('local'));
  const { rows } = await client.usage({ by: 'principal', from: '2020-01-01' });
  expect(rows).toMatchObject([{ principal: 'perdure.erased', costMicrousd: 200 * runs }]);
});
