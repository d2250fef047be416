import { expect, test } from '@jest/globals';
import { runChaos } from './chaos/chaos.js';

test('under kills, a zombie and restarts, nothing is lost or settled twice, and no ordinary effect repeats', async () => {
  const options = { seed: 1, submissions: 150, threads: 20, kills: 6, zombies: 1, restarts: 1 };
  const { problems, inflicted, outcomes, ordinaryEffects, verified } = await runChaos(options);
  expect(problems).toEqual([]);
  expect(inflicted['worker kills'] + inflicted['api kills']).toBe(6);
  expect(outcomes.completed + outcomes.aborted).toBe(150);
  expect(ordinaryEffects).toBeGreaterThan(30);
  expect(verified.historiesMissing).toBeLessThanOrEqual(outcomes.aborted);
});
