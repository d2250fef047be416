import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { defineAgent } from 'perdure';
import { Overtaken } from '../../../activities/attempt/overtaken.js';
import { getSubmission } from '../../../store/submissions/ledger.js';
import { suspicionOf, writeSuspicion } from '../../../store/workers/suspicion.js';
import { convict } from '../../../workers/load/convict.js';
import { MemoryBudget } from '../../../workers/load/memory-budget.js';
import { WorkerLoad } from '../../../workers/load/worker-load.js';
import { eventually, gate, startStack } from '../../support/stack.js';

// No worker runs here. Each test plays one, and reads what its successor would find if it were lost at that moment.
let stack;
beforeAll(async () => {
  stack = await startStack(
    { agents: [defineAgent({ id: 'idle', instructions: 'Wait.' })] },
    { worker: false },
  );
});
afterAll(() => stack.stop({ check: false }));

async function turnOfNewRun({ attempt = 2, before = undefined } = {}) {
  const { store } = stack.backend;
  const { submissionId } = await stack.client.submit('idle', 'Hello');
  const row = () => getSubmission(store.db, { tenant: 'default', runId: submissionId });
  if (before) await writeSuspicion(store, await row(), 'turn', before);
  const load = new WorkerLoad(stack.backend);
  const cancel = new AbortController();
  const place = load.placeFor({}, { attempt, signal: cancel.signal });
  const record = async () => suspicionOf(await row(), 'turn');
  return { load, place, cancel, row, record, start: async () => place.makeRoom(await row()) };
}

test('a first attempt writes nothing, and a retry removes its record as it ends', async () => {
  const first = await turnOfNewRun({ attempt: 1 });
  expect([await first.start(), await first.record()]).toEqual([false, undefined]);

  const retry = await turnOfNewRun();
  await retry.start();
  expect(await retry.record()).toEqual({ losses: 1, unexplained: 1, strikes: 0 });
  await retry.place.leave(false);
  expect((await retry.row()).suspicion).toBeNull();
});

test('a suspect risks a strike while its own code runs, and none while it waits for its model', async () => {
  const { start, record, place } = await turnOfNewRun({ before: { losses: 1, unexplained: 1, strikes: 0 } });
  await start();
  const reply = gate();
  const asking = place.awaitModel(() => reply.opened);
  await eventually(async () => (await record()).strikes === 0);
  expect(await record()).toEqual({ losses: 2, unexplained: 1, strikes: 0 });
  reply.open();
  await asking;
  expect(await record()).toEqual({ losses: 2, unexplained: 1, strikes: 1 });
  await place.leave(false);
});

test('a worker that is lost while it rests before a try clears the suspect', async () => {
  const before = { losses: 4, unexplained: 5, strikes: 2 };
  const { start, record, load, cancel } = await turnOfNewRun({ before });
  const started = start();
  await eventually(async () => (await record()).losses === 0);
  expect([await record(), load.quarantine.isClosed]).toEqual([
    { losses: 0, unexplained: 0, strikes: 0 },
    true,
  ]);
  cancel.abort();
  await expect(started).rejects.toThrow();
});

test("a deploy's drain counts against nobody, and the drain after an uncaught exception counts as a loss", async () => {
  const deployed = await turnOfNewRun();
  await deployed.start();
  await deployed.place.leave(true);
  expect(await deployed.record()).toBeUndefined();

  const crashed = await turnOfNewRun({ attempt: 1 });
  await crashed.start();
  crashed.load.noteCrash();
  await crashed.place.leave(true);
  expect(await crashed.record()).toEqual({ losses: 1, unexplained: 1, strikes: 0 });
});

test('a try whose worker was taken for lost counts as a loss, though that worker wakes', async () => {
  const { start, record, place, cancel } = await turnOfNewRun();
  await start();
  cancel.abort(new Overtaken());
  await place.leave(true);
  expect(await record()).toEqual({ losses: 1, unexplained: 1, strikes: 0 });
});

test("a worker that wakes does not write over its successor's record", async () => {
  const { start, record, place, row } = await turnOfNewRun();
  await start();
  const successors = { losses: 2, unexplained: 1, strikes: 1 };
  await writeSuspicion(stack.backend.store, await row(), 'turn', successors);
  await place.awaitModel(() => sleep(50));
  expect(await record()).toEqual(successors);
  await place.leave(false);
});

test('a Thread that has ended workers is refused for as long as it is too large for them', async () => {
  const submit = async () => {
    const { submissionId } = await stack.client.submit('idle', 'x'.repeat(1000), { threadId: 'large' });
    return getSubmission(stack.backend.store.db, { tenant: 'default', runId: submissionId });
  };
  async function failureWith(bytes, row) {
    const load = new WorkerLoad(stack.backend, new MemoryBudget(bytes));
    const place = load.placeFor({}, { attempt: 1, signal: new AbortController().signal });
    await place.makeRoom(row);
    await place.leave(false);
    return (await stack.client.submission(row.id)).settlement?.failure;
  }
  const first = await submit();
  expect(await failureWith(1000, first)).toBeUndefined();
  await convict(stack.backend, first, {});

  const refusal = { code: 'crashed_worker', message: expect.stringContaining('still too large') };
  expect(await failureWith(1000, await submit())).toEqual(refusal);
  expect(await failureWith(1000, await submit())).toEqual(refusal);
  expect(await failureWith(1e9, await submit())).toBeUndefined();
});
