import { z } from 'zod';
import { defineEventSource } from '../../exports/index.js';
import { echo, model, outputOf, untilDelivered } from '../schedules/support.js';
import { eventually, gate, startStack } from '../support/stack.js';

test('erasing a Thread removes all that would reopen it, even a delivery that is under way', async () => {
  const [asked, erased] = [gate(), gate()];
  const source = defineEventSource({ name: 'pings', event: z.string() });
  let tries = 0;
  async function authorize({ threadId }) {
    if (threadId !== 'gone' || ++tries === 1) return true;
    asked.open();
    return erased.opened;
  }
  const config = { model, agents: [echo], eventSources: [source], deliveries: { authorize } };
  const stack = await startStack(config, { runtime: 'ephemeral' });
  const { client, backend } = stack;
  try {
    const subscribe = (threadId) => client.createSubscription({ source: 'pings', agent: 'echo', threadId });
    const [doomed, spared] = [await subscribe('gone'), await subscribe('stays')];
    await client.createSchedule({ agent: 'echo', input: 'tick', every: '1h', threadId: 'gone' });
    await client.publishEvent('pings', 'one');
    await outputOf(client, (await untilDelivered(client, doomed))[0]);
    await client.publishEvent('pings', 'two');
    await asked.opened;
    await client.eraseThread('gone');
    erased.open(true);
    await client.publishEvent('pings', 'three');
    await untilDelivered(client, spared, 3);
    await eventually(
      async () => !(await backend.store.db.selectFrom('outbox').select('id').executeTakeFirst()),
    );

    expect((await client.threads()).threads).toMatchObject([{ id: 'stays' }]);
    expect((await client.schedules()).schedules).toEqual([]);
    expect((await client.subscriptions()).subscriptions).toMatchObject([{ id: spared.id }]);
  } finally {
    await stack.stop();
  }
});
