import { expect, test } from '@jest/globals';
import { defineBackgroundWorker } from 'perdure';
import { metricsOf } from '../../../features/telemetry/metrics.js';
import { sendMessage } from '../../../store/messages/messages.js';
import { withThread } from '../../../store/threads/locked-thread.js';
import { echo, model, soon, untilDelivered } from '../../features/schedules/support.js';
import { skipToAttempt } from '../../support/outbox.js';
import { eventually, gate, startStack } from '../../support/stack.js';
import { callThenEcho, scripted } from '../subagents/support.js';

const MANY = 100_000;

test('a Worker Report outlasts a full queue, however long that takes', async () => {
  const stack = await startStack({ model, agents: [echo] }, { runtime: 'ephemeral' });
  const { store } = stack.backend;
  try {
    for (const threadId of ['worker', 'parent']) await stack.client.run('echo', 'Hi', { threadId });
    const settled = await store.db
      .selectFrom('submissions')
      .selectAll()
      .where('threadId', '=', 'parent')
      .executeTakeFirst();
    const waiting = Array.from({ length: 1000 }, (_, n) => ({
      ...settled,
      id: `waiting-${n}`,
      position: 10 + n,
      idempotencyKey: null,
      status: 'queued',
    }));
    // SQLite takes at most 32,766 values in a statement.
    while (waiting.length > 0)
      await store.db.insertInto('submissions').values(waiting.splice(0, 250)).execute();
    await withThread(store, 'send_message', { tenant: 'default', threadId: 'worker' }, (thread) =>
      sendMessage(thread, {
        key: 'report',
        kind: 'report',
        to: { threadId: 'parent', agentId: 'echo' },
        payload: { worker: 'helper' },
        principal: { id: 'local' },
        hops: 1,
      }),
    );
    const report = async () => (await stack.client.messages('worker')).messages[0];
    await skipToAttempt(store, MANY);
    await eventually(async () => (await report()).attempts === MANY);
    expect(await report()).toMatchObject({ status: 'pending', error: expect.stringContaining('queued') });

    await store.db.deleteFrom('submissions').where('status', '=', 'queued').execute();
    await skipToAttempt(store, MANY + 1);
    await eventually(async () => (await report()).receipt);
  } finally {
    await stack.stop();
  }
});

test('a `report` that hangs holds up neither the reports of another worker nor shutdown', async () => {
  const asked = gate();
  function hang() {
    asked.open();
    return gate().opened;
  }
  const worker = (name, report) => defineBackgroundWorker({ name, description: name, agent: echo, report });
  const script = callThenEcho(['stuck_start', { input: 'a' }], ['sound_start', { input: 'b' }]);
  const boss = scripted('boss', (request) => (request.input === 'go' ? script(request) : 'Noted.'), {
    tools: [worker('stuck', hang), worker('sound', () => 'Reported')],
  });
  const stack = await startStack({ model, agents: [boss] }, { runtime: 'ephemeral' });
  const { threadId } = await stack.client.run('boss', 'go');
  await asked.opened;
  const inputs = async () => (await stack.events(threadId, 'input')).map(({ payload }) => payload);
  await eventually(async () => (await inputs()).includes('Reported'));
  expect(await inputs()).toEqual(['go', 'Reported']);
  await stack.stop();
});

test('a firing outlasts an `authorize` that throws, and is counted meanwhile', async () => {
  let down = true;
  const authorize = () => (down ? Promise.reject(new Error('The directory is down')) : true);
  const stack = await startStack(
    { model, agents: [echo], deliveries: { authorize } },
    { runtime: 'ephemeral' },
  );
  const { store } = stack.backend;
  try {
    const schedule = await stack.client.createSchedule({ agent: 'echo', input: 'ring', at: soon() });
    await skipToAttempt(store, MANY);
    await eventually(
      async () => (await untilDelivered(stack.client, schedule, 1, 'pending'))[0].attempts === MANY,
    );
    const metrics = await metricsOf(store).scrape();
    expect(metrics).toContain('perdure_retrying_outbox_messages{kind="deliver_firing"} 1');
    expect(metrics).toContain('perdure_parked_deliveries{kind="schedule"} 0');

    down = false;
    await skipToAttempt(store, MANY + 1);
    await untilDelivered(stack.client, schedule);
  } finally {
    await stack.stop();
  }
});
