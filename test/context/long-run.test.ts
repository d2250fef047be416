import { test } from '@jest/globals';
import { runFiveHundredTurns } from './long-run.js';

test('500 Turns fit in 8,000 tokens, and a Source from Turn 2 resolves at the end', async () => {
  await runFiveHundredTurns('ephemeral');
}, 240_000);
