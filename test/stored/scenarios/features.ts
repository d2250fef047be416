import assert from 'node:assert/strict';
import { calls, doing, plan } from '../../crash/plan.js';
import type { Scene } from '../../crash/scene.js';
import { found } from '../../features/memory/support.js';
import { eventually } from '../../support/stack.js';
import { answer, endsWith, release, runs, settlementIn, waits, type StoredScenario } from './steps.js';

const CLERK = { agent: 'clerk' };

const says = (input, agent) => runs(() => input, { agent });
const inTurn = (...list) => plan(...list.map((call) => calls(call)));

const hasRow = ({ cluster }: Scene, table, where = {}) =>
  eventually(
    () =>
      (cluster.backend.store.db as any)
        .selectFrom(table)
        .selectAll()
        .where((eb) => eb.and(where))
        .executeTakeFirst(),
    `a row in ${table}`,
  );

async function leaveDraft(scene: Scene) {
  await scene.submit(scene.tag, { agent: 'hesitant' });
  await hasRow(scene, 'draftPieces', { threadId: scene.tag });
}

async function retryLast({ client, events, settled }: Scene) {
  return settled(await client.retry((await events('failure')).at(-1).runId));
}

async function editAndApprove(scene: Scene) {
  await waits(() => doing('adjust', { tag: 'mistaken' }))(scene);
  await answer({ approved: true, edits: { tag: scene.tag } })(scene);
  await settlementIn(scene);
}

export const FEATURES: StoredScenario[] = [
  {
    name: 'more-tools',
    begin: runs(
      () =>
        inTurn(
          ['count', {}],
          ['decline', {}],
          ['look_inside', {}],
          ['find_tools', { query: 'weather' }],
          ['weather', {}],
        ),
      CLERK,
    ),
  },
  { name: 'progress-and-meter', begin: runs((tag) => inTurn(['report', { tag }], ['consult', { tag }])) },
  {
    name: 'worker-update',
    async begin(scene) {
      const input = doing('send_update', { update: 'Halfway.' });
      await runs(() => doing('worker_start', { input }), CLERK)(scene);
      const hasReport = async () => (await scene.events('input')).some(({ from }) => from?.kind === 'report');
      await eventually(hasReport, "the worker's report");
    },
  },
  {
    name: 'guarded',
    async begin(scene) {
      await says(plan('Hello.'), 'clerk')(scene);
      await Promise.allSettled([says('Rude.', 'clerk')(scene)]);
    },
  },
  {
    name: 'summarized',
    async begin(scene) {
      for (const word of ['One. ', 'Two. ', 'Six. ']) await says(word.repeat(1500), 'brief')(scene);
    },
    finish: says('Go on.', 'brief'),
  },
  { name: 'rolled-over', begin: says('Start afresh.', 'afresh'), finish: says('Go on.', 'afresh') },
  {
    name: 'cited-and-withdrawn',
    async begin(scene) {
      const facts = scene.client.memory('facts');
      await facts.write({ id: 'drink', text: 'Likes rooibos' });
      const input = plan(
        calls(['facts_recall', { query: 'rooibos' }]),
        calls(['reopen', { items: [1] }], ['facts_remember', { text: 'Lives by the sea' }]),
        'Rooibos [1].',
      );
      assert.equal((await says(input, 'librarian')(scene)).citations.length, 1);
      await facts.withdraw('drink');
      await says(plan('Forgotten.'), 'librarian')(scene);
    },
    finish: says(plan('Still forgotten.'), 'librarian'),
  },
  {
    name: 'embedded',
    async begin(scene) {
      await scene.client.memory('pets').write({ id: 'pet', text: 'A newt' });
      await hasRow(scene, 'memoryVectors');
    },
    async finish({ client, cluster }: any) {
      const query = cluster.isSemantic ? 'amphibian' : 'newt';
      assert.deepEqual(await found(client.memory('pets'), query), ['A newt']);
    },
  },
  {
    name: 'files',
    begin: runs(() => doing('hand_back_file', { name: 'total.txt', text: 'Twelve' }), {
      ...CLERK,
      files: [{ name: 'bill.txt', data: Buffer.from('5 and 7') }],
    }),
    async finish(scene) {
      const read = async ({ files: [{ id }] }) => (await scene.client.downloadFile(scene.tag, id)).text();
      assert.equal(await read((await scene.events('input'))[0]), '5 and 7');
      assert.match(await read(await settlementIn(scene)), /^Twelve/);
    },
  },
  {
    name: 'imported',
    begin: ({ client, tag }) =>
      client.importThread(tag, {
        agent: 'clerk',
        messages: [
          { role: 'user', content: 'Where is my order?' },
          { role: 'assistant', content: 'It ships on Friday.' },
        ],
      }),
    finish: says(plan('Still Friday.'), 'clerk'),
  },
  {
    name: 'retried',
    begin: (scene) => says('Try.', 'broken')(scene).then(() => retryLast(scene)),
    async finish(scene) {
      scene.release();
      assert.equal((await retryLast(scene)).output, 'Mended.');
    },
  },
  {
    name: 'handed-off',
    begin: runs(() => doing('transfer_to_cashier', {}), { agent: 'front' }),
    // Only the specialist has this tool.
    finish: runs((tag) => doing('put', { tag }), { agent: 'front' }),
    effects: ['put'],
  },
  {
    name: 'taken-over',
    async begin(scene) {
      await leaveDraft(scene);
      await scene.client.takeOver(scene.tag);
      await scene.client.writeAsStaff(scene.tag, 'A person here.');
    },
    async finish(scene) {
      scene.release();
      await scene.client.endTakeover(scene.tag);
      assert.equal((await says(scene.tag, 'hesitant')(scene)).output, 'No plan.');
    },
  },
  { name: 'edited', begin: editAndApprove },
  {
    name: 'editable',
    begin: waits(() => doing('adjust', { tag: 'mistaken' })),
    finish: answer({ approved: true, edits: { tag: 'editable' } }),
    effects: ['adjust'],
  },
  {
    name: 'client-tool',
    begin: waits(() => doing('locate', {}), CLERK),
    finish: endsWith(/^Oslo$/, answer({ output: 'Oslo' })),
  },
  // A report counts the Runs before it, and leaves the later ones uncounted.
  { name: 'counted', begin: ({ client }) => client.usage(), finish: ({ client }) => client.usage() },
  { name: 'drafting', isTimed: true, begin: leaveDraft, finish: endsWith(/^No plan\.$/, release) },
  {
    name: 'rate-limited',
    isTimed: true,
    async begin({ cluster, submit, events }) {
      cluster.outside.release('limit');
      await submit('Go.', { agent: 'limited' });
      await eventually(async () => (await events('model_wait')).length > 0);
    },
    finish: endsWith(/^At last\.$/),
  },
  { name: 'expiring', isTimed: true, begin: waits(() => doing('sign', {}), CLERK), finish: settlementIn },
];
