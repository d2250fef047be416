import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ENDED_WORKERS, LOSSES_TO_STOP } from '../../shared/policy/losses.js';
import { soon } from '../features/schedules/support.js';
import { startCluster } from '../support/crash.js';
import { eventually } from '../support/stack.js';

const BOTH = ['poison', 'innocent'];
const PATIENCE_MS = 240_000;

let cluster, client;
beforeAll(async () => {
  cluster = await startCluster('test/crash/background-poison.config.ts');
  client = cluster.client;
});
afterAll(() => cluster.stop());

/** The three first deaths and the last are real. */
const DEATHS = 4;

/** Spares the test the deaths between, which are all alike. An intent's first try leaves no count. */
async function skipDeaths() {
  const { db } = cluster.backend.store;
  await db
    .updateTable('outbox')
    .set({ losses: LOSSES_TO_STOP - 1 })
    .where('losses', '=', 3)
    .execute();
  await db
    .updateTable('memoryIntents')
    .set({ losses: LOSSES_TO_STOP - 2 })
    .where('losses', '=', 2)
    .execute();
}

/** Starts the worker again each time that it ends, until `read` gives something. */
async function supervisedUntil(read) {
  for (;;) {
    const { worker } = cluster;
    let isDead = false;
    void worker.process.exited.then(() => {
      isDead = true;
    });
    const result = await eventually(async () => (await read()) || isDead);
    if (result !== true) return result;
    await skipDeaths();
    // It may die again before it has said that it is ready.
    await worker.start().catch(() => undefined);
  }
}

test(
  'Remembering that ends each worker fails, and the intent beside it is saved',
  async () => {
    const memory = client.memory('facts');
    const intents = await Promise.all(
      BOTH.map((id) => memory.remember({ source: { id, text: id }, target: id })),
    );
    const ended = await supervisedUntil(async () => {
      const views = await Promise.all<any>(intents.map(({ id }) => memory.intent(id)));
      return views.every(({ status }) => ['failed', 'saved'].includes(status)) && views;
    });
    expect(ended).toMatchObject([{ status: 'failed', error: ENDED_WORKERS }, { status: 'saved' }]);
    expect(cluster.outside.count('extract poison')).toBe(DEATHS);
  },
  PATIENCE_MS,
);

test(
  'a firing that ends each worker is parked, and the one beside it is accepted',
  async () => {
    const at = soon();
    const schedules = await Promise.all(
      BOTH.map((name) =>
        client.createSchedule({ agent: 'woken', input: name, at, threadId: `woken ${name}` }),
      ),
    );
    const ended = await supervisedUntil(async () => {
      const pages = await Promise.all<any>(schedules.map(({ id }) => client.firings(id)));
      const firings = pages.flatMap((page) => page.firings).filter(({ status }) => status !== 'pending');
      return firings.length === 2 && firings;
    });
    expect(ended).toMatchObject([{ status: 'parked', error: ENDED_WORKERS }, { status: 'accepted' }]);
    expect(cluster.outside.count('authorize poison')).toBe(DEATHS);
  },
  PATIENCE_MS,
);

test(
  'a page whose uncaught exception ends each worker is put off, and the one beside it is processed',
  async () => {
    await Promise.all(BOTH.map((threadId) => client.submit('read', 'Hi', { threadId })));
    const [poison, innocent] = await supervisedUntil(async () => {
      const { progress } = await client.processorProgress('copy');
      const rows = BOTH.map((name) => progress.find(({ threadId }) => threadId === name));
      return rows.every((row) => row?.error || row?.offset > 0) && rows;
    });
    expect(poison).toMatchObject({ offset: 0, error: ENDED_WORKERS });
    expect(innocent.offset).toBeGreaterThan(0);
    expect(cluster.outside.count('prepare poison')).toBe(DEATHS);
  },
  PATIENCE_MS,
);
