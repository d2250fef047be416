import { writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import pg from 'pg';
import { plan } from '../crash/plan.js';
import { sceneOn, startPuppets, untilQuiet } from '../crash/scene.js';
import { newDatabase } from '../support/stack.js';
import { readFixture, releases } from './fixtures.js';
import { SCENARIOS } from './scenarios.js';

/** Into the store that this test run is on. */
async function restore(release, url) {
  if (url.startsWith('file:'))
    return writeFileSync(url.replace('file:', ''), readFixture(release, 'sqlite.db'));
  const client = new pg.Client(url);
  await client.connect();
  await client.query(readFixture(release, 'postgres.sql').toString()).finally(() => client.end());
}

test.each(releases())(
  'the database that release %s left opens, and its waiting Runs go on in a new Temporal and repeat nothing',
  async (release) => {
    const database = await newDatabase();
    await restore(release, database.url);
    const stack: any = await startPuppets({ databaseUrl: database.url });
    try {
      const { threads } = await stack.client.threads({ limit: 100 });
      const stored = SCENARIOS.filter(({ name }) => threads.some(({ threadId }) => threadId === name));
      const waiting = stored.filter(({ finish }) => finish);
      expect(waiting.length).toBeGreaterThan(0);
      for (const { name, finish } of waiting) await finish(sceneOn(stack, name));
      await untilQuiet(stack);

      const effects = waiting.flatMap(({ name, effects }) => effects.map((effect) => `${effect} ${name}`));
      const done = stack.outside.effects().filter((effect) => !effect.startsWith('key '));
      expect(done.sort()).toEqual(effects.sort());
      for (const { name } of waiting)
        for (const { settlement } of (await stack.client.submissions(name)).submissions)
          expect([name, settlement.outcome]).toEqual([name, 'completed']);

      const old = sceneOn(stack, 'tools');
      expect((await old.settled(await old.submit(plan('Still here.')))).output).toBe('Still here.');
    } finally {
      await stack.stop().finally(database.remove);
    }
  },
);
