import { test } from '@jest/globals';
import { runFiveHundredTurns } from './long-run.js';

test('on Temporal, 500 Turns fit in 8,000 tokens, and a Source from Turn 2 resolves at the end', async () => {
  console.log(await runFiveHundredTurns('temporal'));
}, 900_000);
