import { expect } from '@jest/globals';
import { doing, plan } from './plan.js';
import type { Scenario } from './run-scenarios.js';

/** Takes a Thread while its model is at work, writes in it and hands it back, with a crash in one of these. */
const once = (commit): Scenario => ({
  commit,
  outcome: "the client's retry does it once, and the Run that was cut off has one Settlement",
  async run({ crash, submit, settled, tag, client, events, untilEffect, release }) {
    const receipt = await submit(plan({ until: tag, text: 'Too late.' }));
    await untilEffect('model');
    const steps = {
      take_over: () => client.takeOver(tag),
      staff_message: () => client.writeAsStaff(tag, 'Hello.'),
      hand_back: () => client.endTakeover(tag),
    };
    for (const [name, step] of Object.entries(steps)) await (name === commit ? crash(step) : step());
    release();
    expect((await settled(receipt)).finishReason).toBe('taken-over');
    expect(await events('takeover')).toMatchObject([{ status: 'taken' }, { status: 'ended' }]);
    expect([(await events('staff_message')).length, await events('model_output')]).toEqual([1, []]);
  },
});

export const TAKEOVER_SCENARIOS: Scenario[] = [
  ...['take_over', 'staff_message', 'hand_back'].map(once),
  {
    commit: 'ask_for_person',
    outcome: 'staff are asked once',
    async run({ crash, submit, settled, events }) {
      const input = doing('ask_for_person', { reason: 'Upset' });
      await settled(await crash(() => submit(input, { agent: 'front' })));
      expect(await events('takeover')).toMatchObject([{ status: 'requested' }]);
    },
  },
];
