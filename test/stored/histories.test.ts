import { expect, test } from '@jest/globals';
import { workflowBundle } from '../../workers/workflow-bundle.js';
import { readJson, releases } from './fixtures.js';
import { replayErrors } from './replay-errors.js';

const historiesOf = (release) => readJson(release, 'histories.json');

test.each(releases())(
  "the histories that release %s made replay on today's workflow code",
  async (release) => {
    expect(await replayErrors(await workflowBundle(), historiesOf(release))).toEqual([]);
  },
);

test('a history that other code made does not replay', async () => {
  const texts = historiesOf(releases().at(-1)).map((each) => JSON.stringify(each));
  const altered = JSON.parse(
    texts.find((text) => text.includes('"takeTurn"')).replace('"takeTurn"', '"other"'),
  );
  expect(await replayErrors(await workflowBundle(), [altered])).toMatchObject([
    { name: 'DeterminismViolationError' },
  ]);
});
