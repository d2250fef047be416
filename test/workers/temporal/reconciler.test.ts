import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { reconcilerChores } from '../../../workers/temporal/reconciler.js';
import { plan } from '../../crash/plan.js';
import { startPuppets } from '../../crash/scene.js';
import { eventually } from '../../support/stack.js';

// No worker runs: each test makes the reconciler's rounds itself.
let stack, db, round;
beforeEach(async () => {
  stack = await startPuppets({ worker: false });
  db = stack.backend.store.db;
  round = () => makeDue().then(chore('running'));
});
afterEach(() => stack.stop({ check: false }));

const chore = (word) => reconcilerChores(stack.backend).find(({ name }) => name.includes(word)).run;
const makeDue = () => db.deleteFrom('perdureMeta').where('name', 'like', 'round:%').execute();
const outbox = () => db.selectFrom('outbox').select('kind').where('kind', '=', 'start_run').execute();

/** Receipts in the reconciler's order, old enough for it to look at. */
async function submitted(count) {
  const receipts = await Promise.all(
    Array.from({ length: count }, () => stack.client.submit('puppet', plan())),
  );
  await db
    .updateTable('submissions')
    .set({ acceptedAt: new Date(0).toISOString() })
    .execute();
  const rows = await db.selectFrom('submissions').select('id').orderBy('id').execute();
  return rows.map(({ id }) => receipts.find(({ submissionId }) => submissionId === id));
}
const allStarted = () => eventually(async () => (await outbox()).length === 0);
const statusOf = async ({ submissionId }) => (await stack.client.submission(submissionId)).status;

test('a start that has not been delivered is not asked for again', async () => {
  await stack.backend.courier.close();
  await submitted(1);
  await round();
  expect(await outbox()).toHaveLength(1);
  await db.deleteFrom('outbox').execute();
  await round();
  await round();
  expect(await outbox()).toHaveLength(1);
});

test('a Run that cannot be reconciled does not hide the next', async () => {
  const [broken, sound] = await submitted(2);
  await allStarted();
  for (const receipt of [broken, sound]) await stack.workflow(receipt).terminate();
  stack.backend.store.appendHooks.push(async ({ ref }) => {
    if (ref.threadId === broken.threadId) throw new Error('Broken');
  });
  await expect(round()).rejects.toThrow('Broken');
  expect([await statusOf(broken), await statusOf(sound)]).toEqual(['running', 'settled']);
});

test('an aborted Run whose workflow has lost its cancel is cancelled again', async () => {
  const [receipt] = await submitted(1);
  await allStarted();
  await db.updateTable('submissions').set({ abortedBy: 'someone' }).execute();
  await round();
  expect((await stack.workflow(receipt).describe()).raw.workflowExtendedInfo.cancelRequested).toBe(true);
});

test('a running Run is looked at in the first round, however many wait', async () => {
  await stack.backend.courier.close();
  const last = (await submitted(60)).at(-1);
  await db
    .updateTable('submissions')
    .set({ status: 'waiting' })
    .where('id', '!=', last.submissionId)
    .execute();
  await db.deleteFrom('outbox').execute();
  await round();
  expect(await db.selectFrom('outbox').select('message').execute()).toEqual([
    { message: expect.stringContaining(last.submissionId) },
  ]);
});

test('a Run that has written nothing for a minute, as in a sleep, is checked with those that wait', async () => {
  await submitted(1);
  await allStarted();
  await db
    .updateTable('threads')
    .set({ updatedAt: new Date(Date.now() - 61_000).toISOString() })
    .execute();
  const describe = jest.spyOn(stack.backend.temporal.client.workflowService, 'describeWorkflowExecution');
  await round();
  expect(describe).toHaveBeenCalledTimes(0);
  await chore('waiting')();
  expect(describe).toHaveBeenCalledTimes(1);
});

test('workers share a round, Runs that wait are then left alone, and a terminate is still noticed', async () => {
  const [terminated, spared] = await submitted(2);
  await allStarted();
  await db.updateTable('submissions').set({ status: 'waiting' }).execute();
  const describe = jest.spyOn(stack.backend.temporal.client.workflowService, 'describeWorkflowExecution');
  await Promise.all([1, 2, 3].map(() => chore('waiting')()));
  expect(describe).toHaveBeenCalledTimes(2);

  await stack.workflow(terminated).terminate();
  await eventually(async () => {
    await Promise.all([chore('waiting')(), chore('terminated')()]);
    return (await statusOf(terminated)) === 'settled';
  });
  expect(describe).toHaveBeenCalledTimes(3);
  expect(await statusOf(spared)).toBe('waiting');
});
