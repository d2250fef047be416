import { beforeAll, expect, test } from '@jest/globals';
import { defineAgent, GuardError, handBackTool, registerAgent } from 'perdure';
import { replay } from 'perdure/testing';
import { calls, NONE, plan, problemsIn, record, replayOne, shop, sourceOf } from './support.js';

const { ran, noted, tool } = shop();
const above = (most) => ({ when: ({ cents }) => cents > most });
const hideCards = (value) => (typeof value === 'string' ? value.replace(/\d{16}/, 'a card') : value);

function configWith({ approval = above(100), authorize, guard = hideCards, attempt } = {} as any) {
  const tools = [
    tool('refund', { approval }),
    tool('wipe'),
    tool('card', { execution: 'readonly', run: () => '4242424242424242' }),
  ];
  const agent = defineAgent({
    id: 'shop',
    instructions: 'Follow.',
    tools,
    guards: guard ? { result: guard } : {},
  });
  const agents = [attempt ? registerAgent(agent as any, { attempt }) : agent];
  return shop().config({}, { agents, authorize: authorize ?? (({ tool }) => tool !== 'wipe') });
}

let exported;
beforeAll(async () => {
  exported = await record(configWith(), async ({ submit, answer, settled }) => {
    const made = [
      ['refund', { cents: 50 }],
      ['refund', { cents: 500 }],
      ['wipe', {}],
      ['card', {}],
    ];
    const receipt = await submit(plan(...made.map((call) => calls(call))));
    await answer({ approved: true });
    await settled(receipt);
  });
  ran.length = 0;
});

const fails = (error) => () => Promise.reject(error);

test.each([
  [{}, undefined, undefined],
  [{ approval: above(1000) }, 'approval', 'refund waited for approval, and would now run without'],
  [{ approval: above(10) }, 'approval', 'refund ran without approval, and would now wait for one'],
  [
    { approval: { ...above(100), role: 'finance' } },
    'approval',
    'refund was for any approver to approve, and is now for the role "finance"',
  ],
  [{ authorize: () => true }, 'authorization', 'wipe was not authorized, and now is'],
  [{ authorize: () => 'Closed' }, 'authorization', 'refund was authorized, and now is not: Closed'],
  [{ authorize: () => undefined }, 'authorization', 'refund was authorized, and now is not'],
  [
    { authorize: fails(new Error('No rules')) },
    'authorization',
    'refund would not run, as checking whether it may now throws: No rules',
  ],
  [{ guard: null }, 'guard', 'A guard had changed the result of card, and there is none now'],
  [{ guard: () => 'Hidden' }, 'guard', 'The result guard now changes the result of refund'],
  [{ guard: fails(new GuardError('No')) }, 'guard', 'The result guard now blocks the result of refund: No'],
])("today's hooks are compared with the recorded decisions: %#", async (change, kind, message) => {
  const { status, difference } = await replayOne(configWith(change), exported, { model: 'recorded' });
  expect([status, difference?.kind, difference?.message]).toEqual([
    kind ? 'different' : 'same',
    kind,
    message,
  ]);
  expect(ran).toEqual([]);
});

test('a hook that is ignored is not run', async () => {
  const hooks = { authorize: noted('authorize'), approval: noted('when'), guard: noted('guard') };
  const ignore = ['authorize', 'approval', 'guards.result'];
  expect([(await replayOne(configWith(hooks), exported, { ignore })).status, ran]).toEqual(['same', []]);
});

test('a hook that needs services is asked only with live reads, and else the report says so', async () => {
  const approval = { when: ({ cents }, { services }) => cents > services.most };
  const today = configWith({ approval, attempt: noted('attempt', { most: 1000 }) });
  const { ok, notes } = await replay(today, [sourceOf(exported)]);
  expect([ok, notes[0], ran]).toEqual([true, expect.stringMatching(/"refund" uses `ctx.services`/), []]);
  expect((await replayOne(today, exported, { liveReads: true })).difference.kind).toBe('approval');
});

test('roles that an export lacks are not taken for none', async () => {
  const today = configWith({ authorize: (_, { principal }) => principal.roles?.includes('operator') });
  const { ok, notes } = await replay(today, [sourceOf(exported.replace('"principal":', '"other":'))]);
  expect([ok, notes[0]]).toEqual([true, expect.stringContaining('roles or claims that the export lacks')]);
});

test('an `approval.when` that throws is named as such, also where `authorize` is ignored', async () => {
  const today = configWith({ approval: { when: fails(new Error('No rates')) } });
  expect((await replayOne(today, exported, { ignore: ['authorize'] })).difference.path).toBe('approval');
});

test('a tool that a replay runs is still refused by `authorize`', async () => {
  const today = shop().config({ tools: [handBackTool()] }, { authorize: () => 'No files' });
  const refused = await record(today, [plan(calls(['hand_back_file', { name: 'a.md', text: 'Hello.' }]))]);
  expect(await problemsIn(today, refused)).toEqual(NONE);
});

test('an answer that gives way to `blockedReply` is not just other wording, nor is the reverse', async () => {
  const open = shop().config();
  const closed = shop().config({ guards: { output: fails(new GuardError('Rude')), blockedReply: 'Sorry.' } });
  const [answered, blocked] = [await record(open, ['Hello']), await record(closed, ['Hello'])];
  expect((await replayOne(closed, answered)).difference.message).toBe(
    'The output guard now stops the answer: Rude',
  );
  expect((await replayOne(open, blocked)).difference.kind).toBe('guard');
  expect(await problemsIn(closed, blocked)).toEqual(NONE);
});
