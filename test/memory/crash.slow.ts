import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { startCluster } from '../support/crash.js';
import { eventually } from '../support/stack.js';
import { ended, found } from './support.js';

let cluster, memory;
beforeAll(async () => {
  cluster = await startCluster('test/memory/crash.config.ts');
  memory = cluster.client.memory('facts');
});
afterAll(() => cluster.stop());

const PHASES = ['before', 'after'];
const around = (...commits) => commits.flatMap((commit) => PHASES.map((phase) => [phase, commit]));

async function killed(phase, commit, work) {
  const [, result] = await Promise.all([cluster.crashAt({ commit, phase }), work()]);
  return result;
}

test.each(around('remembering_intent', 'remembering_proposal', 'remembering_prepare', 'remembering_write'))(
  'killed %s %s: written once, and a saved proposal is not extracted again',
  async (phase, commit) => {
    const id = `${phase} ${commit}`;
    const intent = await killed(phase, commit, () =>
      memory.remember({ source: { id, text: id }, target: id }),
    );
    expect(await ended(memory, intent)).toMatchObject({ status: 'saved', revision: 1 });
    expect(await memory.read(id)).toMatchObject({ revision: 1, text: id });
    expect(cluster.outside.count(`extract ${id}`)).toBe(id === 'before remembering_proposal' ? 2 : 1);
  },
);

/** Leaves an intent with its write prepared and no worker, does `meanwhile`, and lets it end. */
async function interrupted(id, meanwhile) {
  const crashed = cluster.crashAt({ commit: 'remembering_prepare', phase: 'after', restart: false });
  const intent = await memory.remember({ source: { id, text: id }, target: id });
  const worker = await crashed;
  await meanwhile();
  await worker.start();
  await cluster.backend.temporal.client.workflow.getHandle(intent.workflowId).result();
  return memory.intent(intent.id);
}

test('a write prepared before a crash does not overwrite what a person wrote since', async () => {
  const intent = await interrupted('raced', () => memory.write({ id: 'raced', text: 'by hand' }));
  expect(intent).toMatchObject({ status: 'saved', conflicts: 1, revision: 2 });
  expect([(await memory.read('raced')).text, cluster.outside.count('extract raced')]).toEqual([
    'by hand\nraced',
    1,
  ]);
});

test('a write prepared before a crash is not made once its source is suppressed', async () => {
  expect((await interrupted('fenced', () => memory.suppress({ id: 'fenced' }))).status).toBe('suppressed');
  expect(await found(memory, 'fenced')).toEqual([]);
});

test.each(PHASES)('killed %s a suppression commits: once it returns, the text is gone', async (phase) => {
  const id = `obsolete${phase}`;
  await ended(memory, await memory.remember({ source: { id, text: id }, target: id }));
  await killed(phase, 'memory_suppress', () => memory.suppress({ id }));
  expect(await memory.read(id)).toMatchObject({ revision: 2, text: '' });
});

test("killed after a tool's write commits: the retry writes no second document", async () => {
  const run = await killed('after', 'memory_write', () => cluster.client.run('saver', 'axolotl'));
  expect([run.outcome, await found(memory, 'axolotl')]).toEqual(['completed', ['axolotl']]);
});

test.each([
  ['before', 'processor_prepare', 2, 1],
  ['after', 'processor_prepare', 1, 1],
  ['before', 'processor_advance', 1, 2],
])(
  'killed %s %s: prepared %i time(s), applied %i, under one key',
  async (phase, commit, prepares, applies) => {
    const { threadId } = await killed(phase, commit, () => cluster.client.run('copied', 'Hi'));
    await eventually(async () =>
      (await cluster.client.processorProgress('copy')).progress.every(({ offset }) => offset > 0),
    );
    const applied = cluster.outside.effects().filter((each) => each.startsWith(`apply ${threadId}`));
    expect([cluster.outside.count(`prepare ${threadId}`), applied.length, new Set(applied).size]).toEqual([
      prepares,
      applies,
      1,
    ]);
  },
);
