// What reaches beyond Perdure's own process: sandboxes, browsers, MCP servers and users' workflows.
import assert from 'node:assert/strict';
import { calls, doing, plan } from '../../crash/plan.js';
import type { Scene } from '../../crash/scene.js';
import { eventually } from '../../support/stack.js';
import { USERS_QUEUE } from '../agents.js';
import { afterConsent } from '../bank.js';
import { abort, answer, endsWith, release, runs, waits, type StoredScenario } from './steps.js';

const connecting = (server) => plan(calls([`connect_${server}`, {}]), calls([`${server}_balance`, {}]));
const consent = async (scene: Scene) => scene.client.completeConsent(afterConsent(await scene.request()));

const replies = (output: RegExp, input, agent) => async (scene: Scene) =>
  assert.match((await runs(() => input, { agent })(scene)).output, output);

const temporalOf = ({ cluster }: Scene): any => cluster.backend.temporal;

function askFromWorkflow(scene: Scene, agent, input) {
  const { client, taskQueue } = temporalOf(scene);
  return client.workflow.start('askTwice', {
    taskQueue: USERS_QUEUE,
    workflowId: scene.tag,
    args: [agent, input, { taskQueue, threadId: scene.tag, idempotencyKey: scene.tag }],
  });
}

const usersWorkflow = (scene: Scene) => temporalOf(scene).client.workflow.getHandle(scene.tag);
const hasUsersWorkflow = (scene: Scene) =>
  usersWorkflow(scene)
    .describe()
    .then(Boolean, () => false);

async function waitForWorkflow(scene: Scene) {
  const receipt = await scene.submit(doing('deliver', { how: 'wait' }), { agent: 'clerk' });
  await eventually(() => hasUsersWorkflow(scene));
  return receipt;
}

export const INTEGRATIONS: StoredScenario[] = [
  {
    name: 'sandbox',
    begin: replies(/Written/, doing('sandbox_write', { path: 'notes.txt', text: 'One' }), 'coder'),
    finish: replies(/Written/, doing('sandbox_write', { path: 'notes.txt', text: 'Two' }), 'coder'),
  },
  {
    name: 'browser',
    begin: replies(/Still open/, plan(calls(['open', {}]), calls(['find_page', {}])), 'surfer'),
    // A stored database outlives its browser.
    finish: replies(/Still open|Open a URL to start again/, doing('find_page', {}), 'surfer'),
  },
  {
    name: 'oauth-grant',
    async begin(scene) {
      await scene.submit(connecting('savings'), { agent: 'saver' });
      await endsWith(/12 euros/, consent)(scene);
    },
    finish: replies(/12 euros/, doing('savings_balance', {}), 'saver'),
  },
  {
    name: 'oauth-consent',
    begin: waits(() => connecting('loans'), { agent: 'borrower' }),
    finish: endsWith(/12 euros/, consent),
  },
  {
    name: 'mcp-elicitation',
    begin: waits(() => doing('bank_visit', {}), { agent: 'visitor' }),
    finish: endsWith(/Expected in Bergen/, answer({ action: 'accept', content: { branch: 'Bergen' } })),
  },
  {
    name: 'mcp-task',
    async begin({ submit, events }) {
      await submit(doing('bank_audit', {}), { agent: 'visitor' });
      await eventually(async () => (await events('suspended')).length > 0);
    },
    finish: endsWith(/Audited/, release),
  },
  {
    name: 'run-agent',
    begin: async (scene) => (await askFromWorkflow(scene, 'clerk', plan('Done.'))).result(),
  },
  {
    name: 'run-agent-refused',
    begin: async (scene) => assert.rejects((await askFromWorkflow(scene, 'nobody', 'Hello.')).result()),
  },
  {
    name: 'run-agent-cancelled',
    async begin(scene) {
      const workflow = await askFromWorkflow(scene, 'puppet', doing('refund', { tag: scene.tag }));
      await scene.request();
      await workflow.cancel();
      await assert.rejects(workflow.result());
    },
  },
  { name: 'workflow-refuses', begin: replies(/Out of stock/, doing('deliver', { how: 'refuse' }), 'clerk') },
  {
    name: 'workflow-aborted',
    async begin(scene) {
      const receipt = await waitForWorkflow(scene);
      await abort(scene, receipt);
      await scene.settled(receipt);
      await assert.rejects(usersWorkflow(scene).result());
    },
  },
  {
    name: 'in-a-workflow',
    begin: waitForWorkflow,
    // An empty Temporal has lost the workflow. It may have acted, so a person is asked.
    finish: endsWith(/Delivered/, async (scene) =>
      (await hasUsersWorkflow(scene))
        ? usersWorkflow(scene).signal('arrived')
        : answer({ resolution: 'completed', result: 'Delivered.' })(scene),
    ),
  },
];
