import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { defineAgent, defineSubagent } from 'perdure';
import { startWorker } from 'perdure/server';
import { scriptedModel } from 'perdure/testing';
import { workflowOptionsOf } from '../../../shared/runs/run-labels.js';
import { eventually, gate, startStack } from '../../support/stack.js';
import { startTemporal } from '../../support/temporal.js';
import { apiKeys, clientsOf, tool } from './support.js';

const CHILDREN = 24;
const ACTIVITY_QUEUE = 2;
const order: string[] = [];
const backlogged = gate();

const take = (name) => {
  order.push(name);
  return backlogged.opened.then(() => true);
};
// It is asked in the first activity that a child runs after its approval.
let approving = false;
const authorize = () => !approving || take('child');

const model = scriptedModel(async ({ turn, messages }: any) => {
  const input = messages.find(({ role }) => role === 'user').text;
  if (input === 'fan out')
    return turn > 0
      ? 'All done.'
      : { toolCalls: Array(CHILDREN).fill({ name: 'delegate', input: { input: 'child' } }) };
  // The children wait here until all have started, so that they can come back as one backlog.
  if (input === 'child' && turn === 0) return { toolCalls: [{ name: 'start' }] };
  if (input === 'late') await take(input);
  return 'Done.';
});
const child = defineAgent({
  id: 'child',
  instructions: 'Work.',
  tools: [tool('start', { approval: true })],
});
const boss = defineAgent({
  id: 'boss',
  instructions: 'Delegate.',
  tools: [defineSubagent({ name: 'delegate', description: 'Hand over.', agent: child })],
  policy: { maxFanOut: CHILDREN, maxParallelTools: CHILDREN, maxTurns: 500, maxToolCalls: 500 },
});

// Temporal is fair within each partition of a queue, and a poll goes to any of them. With one, chance plays no part.
const ONE_PARTITION = ['Read', 'Write'].map(
  (side) => `--dynamic-config-value=matching.numTaskqueue${side}Partitions=1`,
);

let temporal, stack, worker;
beforeAll(async () => {
  temporal = await startTemporal(ONE_PARTITION);
  stack = await startStack(
    { model, agents: [boss], auth: { apiKeys }, authorize },
    { worker: false, address: temporal.address },
  );
  worker = await startWorker(stack.backend, { maxConcurrentActivities: 2 });
});
afterAll(async () => {
  backlogged.open();
  await worker.stop();
  await stack.stop();
  await temporal.teardown();
});

const hasActivityWaiting = async (submissionId) =>
  (
    await stack
      .workflow({ submissionId })
      .describe()
      .catch(() => undefined)
  )?.raw.pendingActivities.length > 0;

async function backlog() {
  const { client, taskQueue } = stack.backend.temporal;
  const queue = { namespace: 'default', taskQueue: { name: taskQueue }, taskQueueType: ACTIVITY_QUEUE };
  const { stats } = await client.workflowService.describeTaskQueue({ ...queue, reportStats: true });
  return Number(stats.approximateBacklogCount);
}

test("a tenant that comes after another's fan-out is served before most of it", async () => {
  const { operator: owner, rival } = clientsOf(stack.url);
  const fanOut = await owner.submit('boss', 'fan out');
  const requests = await eventually(async () => {
    const open = (await owner.requests()).requests;
    return open.length === CHILDREN && open;
  });
  approving = true;
  for (const { id } of requests) await owner.respond(id, { approved: true });
  await eventually(() => order.length === 2);
  for (const { submissionId } of requests) await eventually(() => hasActivityWaiting(submissionId));
  await eventually(async () => (await backlog()) >= CHILDREN - 2);
  const before = await backlog();
  const late = await rival.submit('boss', 'late');
  await eventually(async () => (await hasActivityWaiting(late.submissionId)) && (await backlog()) > before);
  backlogged.open();
  await Promise.all([owner.settlement(fanOut.submissionId), rival.settlement(late.submissionId)]);
  expect(order).toHaveLength(CHILDREN + 1);
  // First come, first served, it would be the last.
  expect(order.indexOf('late')).toBeLessThan(CHILDREN / 2);
  const { raw } = await stack.workflow(requests[0]).describe();
  expect(raw.workflowExecutionInfo.priority.fairnessKey).toBe('acme');
});

test.each(['x'.repeat(200), 'é'.repeat(40)])(
  'a long tenant name gets a key of its own that Temporal takes',
  (tenant) => {
    const keyOf = (name) =>
      workflowOptionsOf({ tenant: name, runId: 'r', threadId: 't', agentId: 'a', summary: '' }).priority
        .fairnessKey;
    expect(Buffer.byteLength(keyOf(tenant))).toBeLessThanOrEqual(64);
    expect(keyOf(`${tenant}1`)).not.toBe(keyOf(`${tenant}2`));
  },
);
