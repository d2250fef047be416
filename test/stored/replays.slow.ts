import { expect, test } from '@jest/globals';
import { replay } from 'perdure/testing';
import { sourceOf } from '../workers/replay/support.js';
import { fullReleases, readJson } from './fixtures.js';
import { replayErrors } from './replay-errors.js';
import { storedConfig } from './stack.js';
import { usersBundle } from './users-bundle.js';

test.each(fullReleases())(
  "users' histories from release %s replay with today's perdure/workflow",
  async (release) => {
    const histories = readJson(release, 'users-histories.json');
    expect(histories).not.toEqual([]);
    expect(await replayErrors(await usersBundle(), histories)).toEqual([]);
  },
);

test.each(fullReleases())(
  'the exports of release %s replay with the same messages, calls and outcomes',
  async (release) => {
    const sources = Object.entries(readJson(release, 'exports.json')).map(([name, text]) =>
      sourceOf(text, name),
    );
    // Agents may have gained tools since.
    const { threads, counts } = await replay(storedConfig({ sandboxes: 'unused' }) as any, sources, {
      model: 'recorded',
      strict: true,
      ignore: ['request.tools'],
    });
    const problems = threads.flatMap(({ source, difference, reason }) =>
      difference || reason ? `${source}: ${(difference ?? reason).message}` : [],
    );
    expect(problems).toEqual([]);
    expect(counts.same).toBe(sources.length);
  },
);
