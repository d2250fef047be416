import { calls, doing, plan } from '../crash/plan.js';
import type { Scene } from '../crash/scene.js';

export interface StoredScenario {
  /** Also the id of its Thread, and the tag of its effects. */
  name: string;
  /** Leaves its Runs settled, or waiting. The database is stored once every scenario has begun. */
  begin(scene: Scene): Promise<unknown>;
  /** Gives them what they wait for: when recording, and again on each stored database. */
  finish?(scene: Scene): Promise<unknown>;
  /** Every effect that follows `finish`. */
  effects?: string[];
}

const runs = (planFor, how?) => async (scene: Scene) =>
  scene.settled(await scene.submit(planFor(scene.tag), how));
const waits = (planFor) => (scene: Scene) => scene.submit(planFor(scene.tag)).then(scene.request);
const answer = (payload) => async (scene: Scene) => scene.client.respond((await scene.request()).id, payload);
const approve = answer({ approved: true });

/** Hangs in a tool until `interrupt` has been called with the Receipt. */
const interrupted = (interrupt) => async (scene: Scene) => {
  const receipt = await scene.submit(doing('look', { tag: scene.tag, hang: true }));
  await scene.untilEffect('look');
  await interrupt(scene, receipt);
  await scene.settled(receipt);
};

/** Add a kind of Run here, and run `npm run record-fixtures`. Stored releases need the old ones to stay. */
export const SCENARIOS: StoredScenario[] = [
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
  { name: 'aborted', begin: interrupted(({ client }, { submissionId }) => client.abort(submissionId)) },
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
  { name: 'question', begin: waits((tag) => doing('ask', { tag })), finish: answer('green'), effects: [] },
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
];
