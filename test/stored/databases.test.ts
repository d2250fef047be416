import { expect, test } from '@jest/globals';
import { rebuildPrompts } from '../support/rebuilt-prompts.js';
import { plan } from '../crash/plan.js';
import { sceneOn, untilQuiet } from '../crash/scene.js';
import { eventually, newDatabase } from '../support/stack.js';
import { readFixture, releases, fullReleases, restore } from './fixtures.js';
import { emptyTablesOfPostgres, emptyTablesOfSqlite } from './gaps.js';
import { SCENARIOS } from './scenarios/all.js';
import { play } from './scenarios/steps.js';
import { startStoredStack } from './stack.js';

test.each(releases())(
  'the database that release %s left opens, its waiting Runs go on in a new Temporal and repeat nothing, and its prompts rebuild',
  async (release) => {
    const database = await newDatabase();
    await restore(release, database.url);
    const openedAt = new Date().toISOString();
    const stack = await startStoredStack({ databaseUrl: database.url });
    try {
      // In a database that was recorded minutes ago, the next check of waiting Runs is not yet due.
      await stack.backend.store.write('chore_round', ({ db }) =>
        db.deleteFrom('perdureMeta').where('name', '=', 'round:waiting runs').execute(),
      );
      const { summary } = await stack.client.thread('tools');
      const { threads: alike } = await stack.client.threads({ q: summary.slice(0, 20), order: 'active' });
      expect(alike.find(({ id }) => id === 'fork')).toMatchObject({ forkedFrom: 'tools', summary });

      const names = JSON.parse(readFixture(release, 'scenarios.json').toString());
      const stored = names.map((name) => SCENARIOS.find((scenario) => scenario.name === name));
      await play(stack, 'finish', stored);
      const expected = stored.flatMap(({ name, effects = [] }) => effects.map((what) => `${what} ${name}`));
      await eventually(() => expected.every((effect) => stack.outside.count(effect) > 0), 'every effect');
      await untilQuiet(stack);

      // As sets: on a busy machine a Step may be started twice. What must not recur is what the database knew of.
      const done = stack.outside.effects().filter((effect) => !effect.startsWith('key '));
      expect(new Set(done)).toEqual(new Set(expected));
      const { db } = stack.backend.store;
      const since = await db
        .selectFrom('submissions')
        .selectAll()
        .where('settledAt', '>', openedAt)
        .execute();
      expect(since.filter(({ settlement }) => JSON.parse(settlement).outcome !== 'completed')).toEqual([]);

      const old = sceneOn(stack, 'tools');
      expect((await old.settled(await old.submit(plan('Still here.')))).output).toBe('Still here.');

      const prompts = await rebuildPrompts(db);
      expect(prompts.length).toBeGreaterThan(stored.length);
      expect(prompts.filter(({ matches }) => !matches)).toEqual([]);
    } finally {
      await stack.stop().finally(database.remove);
    }
  },
  240_000,
);

test.each(fullReleases())('the databases of release %s have rows in every table', (release) => {
  expect(emptyTablesOfSqlite(readFixture(release, 'sqlite.db'))).toEqual([]);
  expect(emptyTablesOfPostgres(readFixture(release, 'postgres.sql').toString())).toEqual([]);
});

test('an empty table is noticed', () => {
  const empty = ['browser_sessions', 'draft_pieces', 'drafts', 'memory_vectors'];
  expect(emptyTablesOfSqlite(readFixture('0.1.0', 'sqlite.db'))).toEqual(empty);
  expect(emptyTablesOfPostgres(readFixture('0.1.0', 'postgres.sql').toString())).toEqual(empty);
});
