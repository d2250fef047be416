// The exports that release 0.1.0's own code made of the Threads in its stored database (test/stored).
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { replay } from 'perdure/testing';
import puppets from '../../crash/puppets.config.js';
import { sourceOf } from './support.js';

const exported = JSON.parse(gunzipSync(readFileSync('test/workers/replay/exports-0.1.0.json.gz')).toString());
const sources = Object.entries(exported).map(([name, text]) => sourceOf(text, name));

const problemsOf = ({ threads }) =>
  threads.flatMap(({ source, difference, reason }) =>
    difference || reason ? `${source}: ${(difference ?? reason).message}` : [],
  );

test("0.1.0's exports replay with the same messages, calls and outcomes", async () => {
  // The puppets have gained tools since.
  const report = await replay(puppets, sources, {
    model: 'recorded',
    strict: true,
    ignore: ['request.tools'],
  });
  expect(problemsOf(report)).toEqual([]);
  expect(report.counts.same).toBe(34);
  for (const { usage } of report.threads) expect(usage.after.totalTokens).toBe(usage.before.totalTokens);
});
