import assert from 'node:assert/strict';
import { calls, doing, plan } from '../../crash/plan.js';
import type { Scene } from '../../crash/scene.js';
import { ended, found } from '../../features/memory/support.js';
import { eventually } from '../../support/stack.js';
import { LATER_MS } from '../agents.js';
import { abort, answer, approve, reaches, release, runs, waits, type StoredScenario } from './steps.js';

const QUICK = { agent: 'quick-puppet' };

const scheduleIn = (ms, { client, tag }: Scene) =>
  client.createSchedule({
    agent: 'puppet',
    threadId: tag,
    input: doing('put', { tag }),
    at: new Date(Date.now() + ms).toISOString(),
  });

const publish = ({ client, tag, untilEffect }: Scene, tool) =>
  client.publishEvent('plans', { plan: doing(tool, { tag }) }).then(() => untilEffect(tool));

const remember = ({ client, tag }: Scene) =>
  client.memory('facts').remember({ source: { id: tag, text: tag }, target: tag });

const failedWebhook = ({ client }: Scene) =>
  eventually(async () =>
    (await client.webhookDeliveries()).deliveries.find(({ status }) => status === 'failed'),
  );

/** Hangs in a tool until `interrupt` has been called with the Receipt. */
const interrupted = (interrupt, how?) => async (scene: Scene) => {
  const receipt = await reaches('look', (tag) => doing('look', { tag, hang: true }), how)(scene);
  await interrupt(scene, receipt);
  await scene.settled(receipt);
};

export const RUNS: StoredScenario[] = [
  {
    name: 'tools',
    begin: runs((tag) => plan(calls(...['look', 'put', 'pay', 'flaky'].map((tool) => [tool, { tag }])))),
  },
  { name: 'steps-and-sleep', begin: runs((tag) => doing('remind', { tag, ms: 300 })) },
  { name: 'model-retry', begin: runs((tag) => plan({ failOnce: tag, text: 'Done.' })) },
  { name: 'failed', begin: runs(() => plan('Not', 'JSON', 'at all'), { agent: 'typed' }) },
  {
    name: 'compacted',
    begin: runs((tag) => plan(...Array(3).fill(calls(['dump', { tag }])), 'Done.'), { agent: 'cramped' }),
  },
  { name: 'continued-as-new', begin: runs((tag) => plan(...Array(9).fill(calls(['look', { tag }])))) },
  { name: 'checkpointed', begin: runs((tag) => `${'Long. '.repeat(40_000)}\n${doing('look', { tag })}`) },
  { name: 'oversized-result', begin: runs((tag) => doing('flood', { tag })) },
  {
    name: 'over-budget',
    begin: runs((tag) => plan(calls(['look', { tag }], ['look', { tag }]), 'Done.'), { agent: 'frugal' }),
  },
  { name: 'peer', begin: runs(() => doing('tell', { input: plan('Heard.') })) },
  {
    name: 'low-latency-retry',
    begin: runs((tag) => plan({ failOnce: tag, ...calls(['look', { tag }]) }), QUICK),
  },
  {
    name: 'low-latency-child',
    begin: runs((tag) => doing('child', { input: doing('look', { tag }) }), QUICK),
  },
  { name: 'low-latency-aborted', begin: interrupted(abort, QUICK) },
  { name: 'aborted', begin: interrupted(abort) },
  { name: 'cancelled', begin: interrupted(({ cluster }, receipt) => cluster.workflow(receipt).cancel()) },
  {
    name: 'steered',
    begin: interrupted(({ submit, release }) =>
      submit(plan('Steered.'), { delivery: 'steer' }).then(release),
    ),
  },
  {
    name: 'approval-and-queue',
    async begin(scene) {
      await waits((tag) => doing('refund', { tag }))(scene);
      await scene.submit(doing('put', { tag: scene.tag }));
    },
    finish: approve,
    effects: ['refund', 'put'],
  },
  { name: 'question', begin: waits((tag) => doing('ask', { tag })), finish: answer('green') },
  {
    name: 'parked',
    begin: waits((tag) => plan(calls(['pay_in_doubt', { tag }]), calls(['put', { tag }]))),
    finish: answer({ resolution: 'completed' }),
    effects: ['put'],
  },
  {
    name: 'child',
    begin: waits((tag) =>
      plan(calls(['pay', { tag }]), calls(['child', { input: doing('refund', { tag }) }])),
    ),
    finish: approve,
    effects: ['refund'],
  },
  {
    name: 'background-worker',
    async begin(scene) {
      await runs((tag) => doing('worker_start', { input: doing('refund', { tag }) }))(scene);
      await scene.request();
    },
    finish: approve,
    effects: ['refund'],
  },
  {
    name: 'low-latency-approval',
    begin: waits((tag) => plan(calls(['look', { tag }]), calls(['refund', { tag }])), QUICK),
    finish: approve,
    effects: ['refund'],
  },
  {
    name: 'in-a-model-call',
    begin: reaches('model', (tag) => plan({ until: tag, text: 'Done.' })),
    finish: release,
    effects: ['model'],
  },
  {
    name: 'in-a-step',
    begin: reaches('post', (tag) => doing('ship', { tag, hang: true })),
    finish: release,
    effects: ['post'],
  },
  {
    name: 'in-an-ordinary-tool',
    begin: reaches('pay_patiently', (tag) => doing('pay_patiently', { tag, hang: true })),
    // The handler is still there while recording. In a stored database, only its intent is.
    finish: (scene) =>
      (scene.count('pay_patiently') > 0 ? release : answer({ resolution: 'completed' }))(scene),
  },
  {
    name: 'business-key',
    begin: runs((tag) => doing('pay_keyed', { tag })),
    async finish(scene) {
      assert.match((await runs((tag) => doing('pay_keyed', { tag }))(scene)).output, /pay_keyed done/);
    },
  },
  {
    name: 'fork',
    begin: ({ client, tag }) => client.fork('tools', { threadId: tag }),
    finish: runs((tag) => doing('put', { tag })),
    effects: ['put'],
  },
  { name: 'schedule-fired', begin: (scene) => scheduleIn(1000, scene).then(() => scene.untilEffect('put')) },
  {
    name: 'subscription',
    async begin(scene) {
      const target = { agent: 'puppet', threadId: scene.tag };
      await scene.client.createSubscription({ ...target, source: 'plans', partition: 'all' });
      await publish(scene, 'look');
    },
    finish: (scene) => publish(scene, 'put'),
    effects: ['put'],
  },
  {
    name: 'memory',
    begin: ({ client }) => client.memory('facts').write({ id: 'pet', text: 'An axolotl' }),
    async finish({ client }) {
      assert.equal((await found(client.memory('facts'), 'axolotls')).join(), 'An axolotl');
    },
  },
  {
    name: 'remembered',
    async begin(scene) {
      scene.release();
      await ended(scene.client.memory('facts'), await remember(scene));
      await scene.client.memory('facts').suppress({ id: 'another source' });
    },
    async finish({ client, tag }) {
      await client.memory('facts').suppress({ id: tag });
      assert.equal((await client.memory('facts').read(tag)).text, '');
    },
  },
  {
    name: 'remembering',
    begin: remember,
    async finish(scene) {
      scene.release();
      const intent = await ended(scene.client.memory('facts'), await remember(scene));
      assert.deepEqual([intent.status, intent.revision], ['saved', 1]);
    },
  },
  {
    name: 'processor',
    begin: (scene) =>
      runs(() => plan('One.'), { agent: 'frugal' })(scene).then(() => scene.untilEffect('counted-1')),
    finish: runs(() => plan('Two.'), { agent: 'frugal' }),
    effects: ['counted-1'],
  },
  {
    name: 'webhook',
    begin: (scene) => runs(() => plan('Done.'))(scene).then(() => failedWebhook(scene)),
    async finish(scene) {
      scene.release();
      await scene.client.redriveWebhook((await failedWebhook(scene)).id);
    },
    effects: ['received'],
  },
  {
    name: 'deferred-resolution',
    isTimed: true,
    async begin(scene) {
      await abort(scene, await reaches('pay', (tag) => doing('pay', { tag, hang: true }))(scene));
      await answer({ resolution: 'never_happened' })(scene);
    },
    finish: ({ events }) => eventually(async () => (await events('effect_result')).length > 0),
  },
  {
    name: 'asleep',
    isTimed: true,
    async begin({ submit, tag, events }) {
      await submit(doing('remind', { tag, ms: LATER_MS }));
      // The first Step's, then the sleep's.
      await eventually(async () => (await events('effect_intent')).length === 2);
    },
    finish: ({ untilEffect }) => untilEffect('remind'),
    effects: ['remind'],
  },
  {
    name: 'schedule-due',
    isTimed: true,
    begin: (scene) => scheduleIn(LATER_MS, scene),
    finish: ({ untilEffect }) => untilEffect('put'),
    effects: ['put'],
  },
];
