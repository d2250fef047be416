import assert from 'node:assert/strict';
import { sceneOn, type Scene } from '../../crash/scene.js';
import { eventually } from '../../support/stack.js';

export interface StoredScenario {
  /** Also the id of its Thread, and the tag of its effects. */
  name: string;
  /** Leaves its Runs settled, or waiting. The database is stored once every scenario has begun. */
  begin(scene: Scene): Promise<unknown>;
  /** Gives them what they wait for: when recording, and on each stored database, years later. Mind what expires. */
  finish?(scene: Scene): Promise<unknown>;
  /** Every effect that it has once its stored database is opened. Default: none. */
  effects?: string[];
  /** Its wait ends by itself, so it begins last. */
  isTimed?: boolean;
}

/** Takes one step of each scenario in turn. A failure names its scenario, and what that Thread has logged. */
export async function play(stack, step: 'begin' | 'finish', scenarios: StoredScenario[]) {
  for (const scenario of scenarios) {
    const scene = sceneOn(stack, scenario.name);
    try {
      await scenario[step]?.(scene);
    } catch (cause) {
      const events = await scene.events().catch(() => []);
      const log = events.map(({ type, step: name }) => (name ? `${type} (${name})` : type)).join(', ');
      throw new Error(`The scenario "${scenario.name}" did not ${step}. Its log: ${log}`, { cause });
    }
  }
}

export const runs = (planFor, how?) => async (scene: Scene) =>
  scene.settled(await scene.submit(planFor(scene.tag), how));
export const waits = (planFor, how?) => (scene: Scene) =>
  scene.submit(planFor(scene.tag), how).then(scene.request);
export const reaches = (effect, planFor, how?) => async (scene: Scene) => {
  const receipt = await scene.submit(planFor(scene.tag), how);
  await scene.untilEffect(effect);
  return receipt;
};
export const release = async (scene: Scene) => scene.release();
export const answer = (payload) => async (scene: Scene) =>
  scene.client.respond((await scene.request()).id, payload);
export const approve = answer({ approved: true });

export const abort = ({ client }: Scene, { submissionId }) => client.abort(submissionId);

export const settlementIn = ({ events }: Scene) =>
  eventually(async () => (await events('finished')).at(-1)?.settlement, 'a Settlement');

/** Does `first`, and then expects the Thread's one Run to complete with this output. */
export const endsWith = (output: RegExp, first?) => async (scene: Scene) => {
  await first?.(scene);
  assert.match((await settlementIn(scene)).output, output);
};
