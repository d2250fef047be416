import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { calls, doing, plan } from '../../crash/plan.js';
import { sceneOn } from '../../crash/scene.js';
import { startCluster } from '../../support/crash.js';
import { startOwnTemporal } from '../../support/temporal.js';
import { startGateway } from './gateway.js';
import { payloadCodecs } from './sealed.config.js';

const namespace = 'shop';
let temporal, gateway, cluster;

beforeAll(async () => {
  temporal = await startOwnTemporal({ namespace });
  gateway = await startGateway(temporal.address);
  cluster = await startCluster('test/workers/temporal/sealed.config.ts', {
    address: temporal.address,
    temporal: { namespace },
    payloadCodecs,
    env: { ...gateway.env, TEMPORAL_NAMESPACE: namespace },
  });
});
afterAll(async () => {
  try {
    await cluster?.stop();
  } finally {
    gateway?.stop();
    await temporal?.stop();
  }
});

/** Every string and every payload of a closed workflow's history. */
async function textOfHistory(receipt) {
  const workflow = cluster.workflow(receipt);
  await workflow.result().catch(() => undefined);
  const textOf = (value) =>
    value instanceof Uint8Array
      ? Buffer.from(value).toString('latin1')
      : typeof value === 'object' && value
        ? Object.values(value).map(textOf).join(' ')
        : String(value);
  return textOf(await workflow.fetchHistory());
}

test('a Run and its child work in a namespace behind mutual TLS and an API key, with no search attributes', async () => {
  const { submit, settled, request, client, tag, count } = sceneOn(cluster);
  const receipt = await submit(doing('child', { input: doing('refund', { tag }) }));
  await client.respond((await request()).id, { approved: true });
  expect([(await settled(receipt)).outcome, count('refund')]).toEqual(['completed', 1]);
  expect(await cluster.check({ threadId: tag })).toMatchObject({ histories: 1 });

  // A managed Temporal routes by this header.
  const routed = gateway.calls.filter(({ method }) => method !== 'GetSystemInfo');
  expect(routed.map(({ method }) => method)).toContain('StartWorkflowExecution');
  expect(routed.filter((call) => call.namespace !== namespace)).toEqual([]);
  expect(cluster.logs()).not.toContain(gateway.env.TEMPORAL_API_KEY);
});

test.each([
  ['completed', plan(calls(['ship', { tag: 'PRIVATE' }], ['child', { input: plan('PRIVATE') }]), 'PRIVATE')],
  ['failed', plan({ PRIVATE: 'is no field of a reply' })],
])(
  'with a payload codec, the history of a %s Run shows no text of its conversation',
  async (outcome, input) => {
    const { submit, settled, tag } = sceneOn(cluster);
    const receipt = await submit(`PRIVATE ${input}`);
    const settlement = await settled(receipt);
    expect([settlement.outcome, JSON.stringify(settlement)]).toEqual([
      outcome,
      expect.stringContaining('PRIVATE'),
    ]);
    const text = await textOfHistory(receipt);
    expect(text).toContain('takeTurn');
    expect(text.match(/.{0,60}PRIVATE/g)).toBeNull();
    await cluster.check({ threadId: tag });
  },
);

test.each([
  ['API key', { TEMPORAL_API_KEY: 'wrong-key' }, /unauthorized/i],
  ['namespace', { TEMPORAL_NAMESPACE: 'other' }, /Namespace other is not found/],
  ['server name', { TEMPORAL_TLS_SERVER_NAME: 'other.test' }, /certificate/i],
])('a worker with the wrong %s does not start, and says why', async (_what, env, why) => {
  const { message } = await cluster.addWorker(env).catch((error) => error);
  const line = /^perdure: Cannot reach Temporal.*/m.exec(message)?.[0];
  expect(line).toMatch(why);
  expect(message).not.toContain('wrong-key');
});
