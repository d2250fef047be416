import { expect, test } from '@jest/globals';
import { defineBackgroundWorker, defineTool } from 'perdure';
import { z } from 'zod';
import { reportParked } from '../../../store/subagents/worker-parked.js';
import { eventually, startStack } from '../../support/stack.js';
import { calls, scripted } from './support.js';

const pay = defineTool({
  name: 'pay',
  description: 'Pay.',
  input: z.object({}),
  run() {
    throw new Error('The connection was reset');
  },
});

test('a parent hears once of each parking of its worker, and then gets the report', async () => {
  const payer = scripted('payer', [calls(['pay']), 'Paid.'], { tools: [pay] });
  const worker = defineBackgroundWorker({ name: 'w', description: '', agent: payer });
  const script = ({ input, turn }) =>
    input === 'go' && turn === 0 ? calls(['w_start', { input: 'x' }]) : 'Noted.';
  const parent = scripted('parent', script, { tools: [worker] });
  const stack = await startStack({ agents: [parent] }, { runtime: 'ephemeral' });
  const { client, backend } = stack;
  try {
    const { threadId } = await client.run('parent', 'go');
    const heard = async () => (await stack.events(threadId, 'input')).slice(1);
    const untilHeard = (count) => eventually(async () => (await heard()).length >= count);
    const open = async () => (await client.requests({ threadId })).requests[0];

    await untilHeard(1);
    const [{ text, payload }] = await heard();
    expect(text).toMatch(/worker "w" is parked until a person answers/);
    const {
      tenant,
      id: runId,
      epoch,
    } = await backend.store.db
      .selectFrom('submissions')
      .selectAll()
      .where('threadId', '=', payload.workerId)
      .executeTakeFirstOrThrow();
    // As after a crash that kept the job.
    const again = () => reportParked(backend.store, { tenant, runId, epoch, attempt: 2 });
    await again();
    await client.respond((await open()).id, { resolution: 'retry' });
    await untilHeard(2);
    await client.respond((await open()).id, { resolution: 'completed', result: 'ok' });
    await untilHeard(3);
    await again();
    expect((await client.messages(payload.workerId)).messages).toHaveLength(3);
    expect((await heard()).map(({ payload }) => payload.status ?? payload.output)).toEqual([
      'parked',
      'parked',
      'Paid.',
    ]);
  } finally {
    await stack.stop();
  }
});

test('a parent hears of each approval that its worker waits for', async () => {
  const ship = defineTool({
    name: 'ship',
    description: 'Ship.',
    input: z.object({}),
    approval: true,
    run: () => 'ok',
  });
  const shipper = scripted('shipper', [calls(['ship']), calls(['ship']), 'Shipped.'], { tools: [ship] });
  const worker = defineBackgroundWorker({ name: 'w', description: '', agent: shipper });
  const script = ({ input, turn }) =>
    input === 'go' && turn === 0 ? calls(['w_start', { input: 'x' }]) : 'Noted.';
  const stack = await startStack(
    { agents: [scripted('parent', script, { tools: [worker] })] },
    { runtime: 'ephemeral' },
  );
  try {
    const { threadId } = await stack.client.run('parent', 'go');
    const heard = async () => (await stack.events(threadId, 'input')).slice(1).map(({ payload }) => payload);
    for (const count of [1, 2]) {
      await eventually(async () => (await heard()).length === count);
      const { requests } = await stack.client.requests({ threadId });
      await stack.client.respond(requests[0].id, { approved: true });
    }
    await eventually(async () => (await heard()).length === 3);
    expect((await heard()).map(({ status, output }) => status ?? output)).toEqual([
      'waiting',
      'waiting',
      'Shipped.',
    ]);
  } finally {
    await stack.stop();
  }
});
