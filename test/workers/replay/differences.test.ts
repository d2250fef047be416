import { beforeAll, describe, expect, test } from '@jest/globals';
import { clarificationTool, defineAgent, defineSubagent, GuardError, resultHandle, ToolError } from 'perdure';
import { decisionModel, estimate } from 'perdure/decisions';
import { judge, scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { calls, doing, plan, record, replayOne, replying, shop } from './support.js';

const { tool, tools, config } = shop();
const [LOOK, PAY, MAIL] = [
  ['look', { order: 1 }],
  ['pay', { items: [{ cents: 500, note: 'Sorry' }] }],
  ['mail', { to: 'a@example.com' }],
];
const OTHER_LOOK = ['look', { order: 2 }];

let exported;
beforeAll(async () => {
  const first = plan(calls(LOOK), calls(OTHER_LOOK), calls(PAY), calls(LOOK), calls(MAIL), 'Paid.');
  exported = await record(config(), [first]);
});

const live = (replies, options?, agent?) =>
  replayOne(config(agent, { model: replying(...replies) }), exported, options);
const each = (...list) => list.map((call) => calls(call));

describe('with a live model', () => {
  test.each([
    ['other wording', [...each(LOOK, OTHER_LOOK, PAY, LOOK, MAIL), 'Your money is on its way.']],
    ['another order of reads', each(OTHER_LOOK, LOOK, PAY, MAIL, LOOK)],
    ['fewer reads, and repeated ones', each(LOOK, LOOK, LOOK, PAY, MAIL)],
    ['two effects in one batch', [calls(MAIL, PAY)]],
    ['a call that is refused and then mended', each(['pya', {}], PAY, MAIL)],
  ])('%s: the same, unless strict', async (_, replies) => {
    expect((await live(replies)).status).toBe('same');
    expect((await live(replies, { strict: true })).difference.kind).toBe('wording');
  });

  test.each([
    [
      each(['pay', { items: [{ cents: 900, note: 'Sorry' }] }]),
      'arguments',
      'pay.items.0.cents was 500, and is now 900',
    ],
    [each(PAY), 'effect', 'mail({"to":"a@example.com"}) is no longer called'],
    [each(PAY, PAY), 'effect', 'is called more often than in the recording'],
    [each(PAY, MAIL, ['mail', { to: 'b' }]), 'effect', 'mail({"to":"b"}) is a new effect'],
    [each(MAIL, PAY), 'effect', 'mail({"to":"a@example.com"}) now comes before pay('],
    [each(['look', { order: 3 }]), 'unrecorded', 'The recording has no result for look({"order":3})'],
    [['', '', '', ''], 'outcome', 'The Run was completed, and is now failed with invalid_output'],
  ])('difference %#', async (replies, kind, message) => {
    const model = scriptedModel(replies as any);
    const today = config({}, { model: replies[0] === '' ? model : replying(...replies) });
    const { status, difference } = await replayOne(today, exported);
    expect([status, difference.kind, difference.message]).toEqual([
      'different',
      kind,
      expect.stringContaining(message),
    ]);
  });

  test('a read gets the result from the same side of an effect', async () => {
    const { conversation, usage } = await live(each(LOOK, LOOK, PAY, LOOK, LOOK, MAIL));
    const looks = conversation.after
      .flatMap((entry: any) => entry.toolCalls ?? [])
      .filter(({ name }) => name === 'look');
    expect(looks.map(({ result }) => result.data)).toEqual(['paid 0', 'paid 0', 'paid 1', 'paid 1']);
    expect([usage.before.turns, usage.after.turns]).toEqual([6, 7]);
  });

  test('`ignore` covers a field of every item, and nothing else', async () => {
    const paying = (item) => live(each(['pay', { items: [item] }], MAIL), { ignore: ['pay.items.note'] });
    expect((await paying({ cents: 500, note: 'Apologies' })).status).toBe('same');
    expect((await paying({ cents: 501, note: 'Apologies' })).difference).toMatchObject({
      before: 500,
      after: 501,
    });
  });

  test('an effect that comes before the customer has agreed is a difference', async () => {
    const asked = await record(config(), [plan('Shall I pay?'), doing('pay', {})]);
    const { difference, usage } = await replayOne(config({}, { model: replying(calls(['pay', {}])) }), asked);
    expect([difference.message, usage.before.turns]).toEqual(['pay({}) is a new effect', 1]);
  });

  test('a structured output is compared field by field', async () => {
    const agent = { output: z.object({ team: z.string(), why: z.string() }) };
    const triaged = await record(config(agent), [plan({ json: { team: 'billing', why: 'A charge' } })]);
    const answering = (json) =>
      replayOne(config(agent, { model: replying({ json }) }), triaged, { ignore: ['output.why'] });
    expect((await answering({ team: 'billing', why: 'Money' })).status).toBe('same');
    expect((await answering({ team: 'sales', why: 'Money' })).difference).toMatchObject({
      kind: 'output',
      path: 'output.team',
    });
  });

  test('a question, and the task of a Subagent that only read, may be reworded; that of one that paid may not', async () => {
    const helper = defineAgent({ id: 'helper', instructions: 'Help.', tools });
    const agent = {
      tools: [clarificationTool(), defineSubagent({ name: 'child', description: 'Helps.', agent: helper })],
    };
    const model = replying(
      ...each(['ask_user', { question: 'Which one?' }], ['child', { input: 'Reworded' }]),
    );
    const kinds = [];
    for (const name of ['look', 'pay']) {
      const delegated = await record(config(agent), async ({ submit, answer, settled }) => {
        const receipt = await submit(
          plan(...each(['ask_user', { question: 'Which?' }], ['child', { input: doing(name, {}) }])),
        );
        await answer('The first');
        await settled(receipt);
      });
      kinds.push((await replayOne(config(agent, { model }), delegated)).difference?.path);
    }
    expect(kinds).toEqual([undefined, 'child.input']);
  });

  test('a call that changed nothing need not be made, and a handle names the same result under another number', async () => {
    const refused = tool('try', { run: () => Promise.reject(new ToolError('No')) });
    const agent = {
      tools: [...tools, refused, tool('file', { input: z.object({ result: resultHandle() }) })],
    };
    const filed = await record(config(agent), [plan(...each(['try', {}], LOOK, ['file', { result: 'r2' }]))]);
    const model = replying(...each(LOOK, ['file', { result: 'r1' }]));
    expect((await replayOne(config(agent, { model }), filed)).status).toBe('same');
  });

  test("a user's check or a judge can fail a Thread that has no other difference", async () => {
    const replies = [...each(PAY, MAIL), 'Go away.'];
    const polite = ({ after }) => !after.some(({ text }) => text === 'Go away.');
    expect((await live(replies, { checks: { fine() {}, polite } })).difference.message).toBe(
      'The check "polite" failed: It returned false',
    );

    const model = scriptedModel(({ input }) => {
      const isRude = JSON.stringify(JSON.parse(input).replayed).includes('Go away.');
      return { json: { true: isRude ? 0.1 : 0.9, false: isRude ? 0.9 : 0.1 } };
    });
    const decision = estimate({ proposition: 'The replayed agent is polite.' });
    const checks = {
      tone: judge(
        decisionModel(model, { evidence: 'stated' }),
        decision,
        ({ probability }) => probability > 0.5,
      ),
    };
    expect((await live(each(PAY, MAIL), { checks })).status).toBe('same');
    expect((await live(replies, { checks })).difference.message).toMatch(
      /"tone" failed: .*"probability":0.1/,
    );
  });
});

describe('with recorded replies, and no model', () => {
  const recorded = (agent, options = {}) =>
    replayOne(config(agent, { model: undefined }), exported, { model: 'recorded', ...options });
  const withPay = (options) => ({ tools: [tools[0], tool('pay', options), tools[2]] });
  const blocks = () => Promise.reject(new GuardError('No plans'));

  test.each([
    [
      { instructions: 'Follow the map.' },
      'request',
      'request.instructions was "Follow the plan.", and is now "Follow the map."',
    ],
    [
      withPay({ description: 'Pays.' }),
      'request',
      'request.tools.pay.description was "pay", and is now "Pays."',
    ],
    [{ settings: { temperature: 1 } }, 'request', 'request.settings.temperature was absent'],
    [{ prompt: (input) => `Note: ${input}` }, 'request', 'request.messages.0.content'],
    [
      withPay({ input: z.looseObject({}).refine(() => false, 'Too much') }),
      'arguments',
      'pay is now refused: Invalid arguments for pay: Too much',
    ],
    [withPay({ approval: true }), 'approval', 'pay ran without approval, and would now wait for one'],
    [{ input: z.string().max(5) }, 'input', 'An input is now refused'],
    [{ guards: { input: blocks } }, 'input', 'No plans'],
    [
      { guards: { output: blocks } },
      'request',
      'asked for Turn 7, which the recording lacks, after this notice',
    ],
    [{ policy: { maxToolCalls: 2 } }, 'arguments', 'The Run has reached its limit of 2 Tool Calls'],
    [{ instructions: () => Promise.reject(new Error('No such tier')) }, 'outcome', 'No such tier'],
  ])('difference %#', async (agent, kind, message) => {
    const { difference } = await recorded(agent);
    expect([difference?.kind, difference?.message]).toEqual([kind, expect.stringContaining(message)]);
  });

  test('instructions can be left out of the comparison', async () => {
    expect(
      (await recorded({ instructions: 'Today is Friday.' }, { ignore: ['request.instructions'] })).status,
    ).toBe('same');
  });

  test('a schema that reads the same arguments another way, one that now accepts them, and a lost approval', async () => {
    const paying = (amount, approval = true) => ({
      tools: [tool('pay', { input: z.object({ amount }), approval })],
    });
    const inCents = z
      .number()
      .refine((amount) => amount < 10)
      .transform((amount) => amount * 100);
    const paid = await record(config(paying(inCents)), async ({ submit, answer, settled }) => {
      const receipt = await submit(plan(...each(['pay', { amount: 5 }], ['pay', { amount: 50 }])));
      await answer({ approved: true });
      await settled(receipt);
    });
    const messageUnder = async (agent) =>
      (await replayOne(config(agent), paid, { model: 'recorded' })).difference?.message;
    expect(await messageUnder(paying(inCents))).toBeUndefined();
    expect(await messageUnder(paying(z.number()))).toBe('pay.amount was 500, and is now 5');
    expect(await messageUnder(paying(z.number().transform((amount) => amount * 100)))).toMatch(
      /would run. In the recording it was refused/,
    );
    expect(await messageUnder(paying(inCents, false))).toBe(
      'pay waited for approval, and would now run without',
    );
  });
});
