import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { sql } from 'kysely';
import { defineEventSource } from 'perdure';
import { z } from 'zod';
import { enterSchema } from '../../../store/database/schema.js';
import { trimmedPartitions } from '../../../store/migrations/025-trimmed-partitions.js';
import { desk, model } from '../../api/auth/support.js';
import { startStack } from '../../support/stack.js';
import { untilDelivered } from '../schedules/support.js';

const tickets = defineEventSource({
  name: 'tickets',
  event: z.object({ queue: z.string() }),
  partition: ({ queue }) => queue,
});

let stack;
beforeAll(async () => {
  stack = await startStack({ model, agents: [desk], eventSources: [tickets] }, { runtime: 'ephemeral' });
});
afterAll(() => stack.stop());

const subscribe = (partition) =>
  stack.client.createSubscription({ agent: 'desk', source: 'tickets', partition });
const publish = (queue, id) => stack.client.publishEvent('tickets', { queue }, { id });
const heardBy = async (subscription, count = 1) =>
  (await untilDelivered(stack.client, subscription, count)).map(({ eventId }) => eventId).sort();

/** Renames a partition's rows, as if release 0.1.0 had been given the name with its spaces. */
async function storeAs(name) {
  const { db } = stack.backend.store;
  for (const table of ['subscriptions', 'subscriptionRevisions', 'sourcePartitions', 'sourceEvents'])
    await db.updateTable(table).set({ partition: name }).where('partition', '=', name.trim()).execute();
}

async function upgrade() {
  const { db, engine, schema } = stack.backend.store;
  await db.transaction().execute(async (tx) => {
    if (schema) await enterSchema(tx, schema);
    for (const statement of trimmedPartitions(engine)) await sql.raw(statement).execute(tx);
  });
}

test('events and Subscriptions meet, whichever of them has spaces around its partition', async () => {
  const subscriptions = [await subscribe('eu'), await subscribe('eu  ')];
  await publish('eu', 'clean');
  await publish('eu  ', 'padded');
  for (const subscription of subscriptions)
    expect(await heardBy(subscription, 2)).toEqual(['clean', 'padded']);
});

test('a stored Subscription with spaces hears the events after the upgrade, and none from before', async () => {
  const stray = await subscribe('us');
  await storeAs('\u00a0us ');
  await publish('us', 'before');
  await upgrade();
  await publish('us', 'after');
  expect(await heardBy(stray)).toEqual(['after']);
  expect(await stack.client.subscription(stray.id)).toMatchObject({ partition: 'us', status: 'active' });
});

test('one that its owner has replaced is paused, so that no event starts two Runs', async () => {
  const stray = await subscribe('uk');
  await storeAs('uk ');
  const replacement = await subscribe('uk');
  await upgrade();
  await publish('uk', 'first');
  expect(await heardBy(replacement)).toEqual(['first']);
  expect(await stack.client.subscription(stray.id)).toMatchObject({ partition: 'uk', status: 'paused' });
  await stack.client.resumeSubscription(stray.id);
  await publish('uk', 'second');
  expect(await heardBy(stray)).toEqual(['second']);
});

test('a partition that has had events with spaces keeps its name and its Subscriptions', async () => {
  const earlier = await subscribe('jp');
  await publish('jp', 'old');
  await heardBy(earlier);
  await storeAs('jp ');
  await upgrade();
  const later = await subscribe('jp ');
  expect(await publish('jp ', 'new')).toMatchObject({ partition: 'jp ' });
  expect([await heardBy(earlier, 2), await heardBy(later)]).toEqual([['new', 'old'], ['new']]);
});
