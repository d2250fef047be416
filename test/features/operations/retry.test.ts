import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { defineAgent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { failed, settle } from '../../../store/settlement/settle.js';
import { withThread } from '../../../store/threads/locked-thread.js';
import { bearer, clientsOf, firstRequest, keyOf, refusal } from '../../api/auth/support.js';
import { rebuildPrompts } from '../../support/rebuilt-prompts.js';
import { eventually, startStack } from '../../support/stack.js';
import { newShop } from './support.js';

const shop = newShop();
let stack, owner, operator, colleague;

beforeAll(async () => {
  stack = await startStack(shop.config, { runtime: 'ephemeral' });
  ({ owner, operator, colleague } = clientsOf(stack.url));
});
beforeEach(() => void Object.assign(shop, { hasCredit: false, instructionsFail: false, paid: [] }));
afterAll(async () => {
  const prompts = await rebuildPrompts(stack.backend.store.db);
  await stack.stop();
  expect(prompts.filter(({ matches }) => !matches)).toEqual([]);
});

const lastPrompt = () =>
  shop.model.requests.at(-1).messages.map(({ role, text }) => (role === 'user' ? text : role));

async function retried({ submissionId }, client = operator) {
  Object.assign(shop, { hasCredit: true, instructionsFail: false });
  const receipt = await client.retry(submissionId);
  return { ...receipt, ...(await owner.settlement(receipt.submissionId)) };
}

const whyNot = ({ submissionId }) => operator.retry(submissionId).catch(({ message }) => message);

test('a retry goes on after the last call, as the same principal, and repeats no input and no effect', async () => {
  const run = await owner.run('shop', 'pay look quota');
  expect(run.failure.code).toBe('model_quota');
  const retry = await retried(run);
  expect(retry).toMatchObject({ threadId: run.threadId, output: 'Done.', usage: { turns: 1, toolCalls: 0 } });
  expect(lastPrompt()).toEqual(['pay look quota', 'assistant', 'tool', 'assistant', 'tool']);
  expect(shop.paid).toHaveLength(1);
  expect((await operator.findSubmissions({ limit: 2 })).submissions).toMatchObject([
    { submissionId: retry.submissionId, retryOf: run.submissionId, principalId: 'owner' },
    { submissionId: run.submissionId, retriedBy: retry.submissionId },
  ]);

  const { entries } = await owner.transcript(run.threadId);
  expect(entries.filter(({ role }) => role === 'user')).toHaveLength(1);
  const headers = bearer(keyOf('owner'));
  const chat: any = await (
    await fetch(`${stack.url}/v1/agents/shop/chat/${run.threadId}`, { headers })
  ).json();
  expect(chat.messages).toMatchObject([{ role: 'user' }, { metadata: { outcome: 'completed' } }]);
});

test('a double click gives one retry, and so does asking again once it has ended', async () => {
  const run = await owner.run('shop', 'quota');
  const [first, second] = await Promise.all([retried(run), retried(run, owner)]);
  expect([second, await retried(run)]).toEqual([first, first]);
  expect((await owner.thread(run.threadId)).submissions).toBe(2);
});

test("a retry hands back the failed Run's files", async () => {
  expect((await retried(await owner.run('shop', 'draft quota'))).files).toMatchObject([{ name: 'a.txt' }]);
});

test('a retry that fails is retried in its turn', async () => {
  const run = await owner.run('shop', 'pay quota');
  const again = await operator.retry(run.submissionId);
  expect((await owner.settlement(again.submissionId)).outcome).toBe('failed');
  expect((await retried(again)).outcome).toBe('completed');
  expect(lastPrompt()).toEqual(['pay quota', 'assistant', 'tool']);
  expect(shop.paid).toHaveLength(1);
});

test('an answer that was no good, and calls that a limit refused, are taken back', async () => {
  expect((await retried(await owner.run('shop', 'pay mumble'))).output).toBe('Done.');
  expect(lastPrompt()).toEqual(['pay mumble', 'assistant', 'tool']);

  shop.paid = [];
  const spent = await owner.run('brief', 'look pay');
  expect([spent.failure.code, shop.paid]).toEqual(['budget_exhausted', []]);
  expect((await retried(spent)).output).toBe('Done.');
  expect(shop.paid).toMatchObject([{ principal: { id: 'owner', roles: ['submitter'] } }]);
});

test('inputs that never reached the log are each given once', async () => {
  shop.instructionsFail = true;
  const first = await owner.run('crm', 'one');
  const second = await owner.run('crm', 'two', { threadId: first.threadId });
  await retried(first);
  await retried(second);
  expect(lastPrompt()).toEqual(['one', 'assistant', 'two']);
  const headers = bearer(keyOf('owner'));
  const chat: any = await (
    await fetch(`${stack.url}/v1/agents/crm/chat/${first.threadId}`, { headers })
  ).json();
  expect(chat.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user', 'assistant']);
});

test('once the customer has written again, only the latest Run can be retried, and it reads both', async () => {
  const first = await owner.run('shop', 'quota');
  const second = await owner.run('shop', 'quota please', { threadId: first.threadId });
  expect(await whyNot(first)).toContain(`gone on since, with ${second.submissionId}`);
  await retried(second);
  expect(lastPrompt()).toEqual(['quota', 'quota please']);
});

test('a Run that failed after parking goes on from its own input, not from those that came meanwhile', async () => {
  const run = await owner.submit('shop', 'claim quota');
  const request = await firstRequest(owner, run);
  await owner.run('shop', 'hello', { threadId: run.threadId });
  await operator.respond(request.id, { approved: true });
  expect((await owner.settlement(run.submissionId)).outcome).toBe('failed');
  await retried(run);
  expect(lastPrompt()).toEqual(['hello', 'assistant', 'claim quota', 'assistant', 'tool']);
});

test('input that had joined the failed Run shares its retry', async () => {
  const host = await owner.submit('shop', 'ask');
  const request = await firstRequest(owner, host);
  const guest = await owner.submit('shop', 'quota', { threadId: host.threadId, delivery: 'steer' });
  await operator.respond(request.id, { approved: true });
  expect((await owner.settlement(guest.submissionId)).joinedTo).toBe(host.submissionId);
  const retry = await retried(guest);
  expect(await retried(host)).toEqual(retry);
  expect((await owner.submission(guest.submissionId)).retriedBy).toBe(retry.submissionId);
  expect(lastPrompt()).toEqual(['ask', 'assistant', 'tool', 'quota']);
});

test('a call in doubt must be resolved first', async () => {
  const run = await owner.run('shop', 'doubt');
  expect(await whyNot(run)).toContain('Unknown Outcome');
  await operator.respond((await firstRequest(operator, run)).id, { resolution: 'completed', result: 'sent' });
  await retried(run);
  expect(lastPrompt().at(-1)).toMatch(/whose outcome was unknown, succeeded/);
});

test('a Run that was cut off during a delegation tells its retry what the Subagent had done', async () => {
  const run = await owner.submit('shop', 'delegate');
  const request = await firstRequest(owner, run);
  const { store } = stack.backend;
  await withThread(store, 'settle', { tenant: 'acme', threadId: run.threadId }, (thread) =>
    settle(thread, run.submissionId, failed('terminated', 'Its workflow was terminated')),
  );
  await eventually(async () => (await owner.submission(request.submissionId)).settlement);
  await retried(run);
  expect(shop.model.requests.at(-1).messages.at(-1).text).toContain('had taken effect: pay(');
});

test('a completing call that took effect is not asked for again', async () => {
  const run = await owner.run('till', 'pay');
  expect(await whyNot(run)).toContain('Its call of "pay" has taken effect');
});

test('nor is a Completion Tool whose doubtful call turns out to have taken effect', async () => {
  async function resolvedAs(answer) {
    const run = await owner.run('wire', 'doubt');
    await operator.respond((await firstRequest(operator, run)).id, answer);
    return whyNot(run);
  }
  expect(await resolvedAs({ resolution: 'completed', result: 'sent' })).toContain('"doubt" has taken effect');
  const receipt = await resolvedAs({ resolution: 'never_happened' });
  expect(await owner.settlement(receipt.submissionId)).toHaveProperty('outcome');
});

test('nor is an answer for which the provider ran a tool', async () => {
  const ran = { toolCallId: 'p1', toolName: 'wire', providerExecuted: true, dynamic: true };
  const hosted = scriptedModel(['Not JSON.', 'Nor this.', 'Nor this.']);
  const { doStream } = hosted;
  hosted.doStream = async (options) => {
    const start = (controller) => {
      controller.enqueue({ type: 'tool-call', ...ran, input: '{}' });
      controller.enqueue({ type: 'tool-result', ...ran, result: 'sent' });
    };
    return { stream: (await doStream(options)).stream.pipeThrough(new TransformStream({ start })) };
  };
  const agents = [defineAgent({ id: 'bank', instructions: '', output: z.object({ id: z.string() }) })];
  const { client, stop } = await startStack({ model: hosted, agents }, { runtime: 'ephemeral' });
  try {
    const run = await client.run('bank', 'Pay.');
    expect(run.failure.code).toBe('invalid_output');
    await expect(client.retry(run.submissionId)).rejects.toThrow('The provider ran a tool');
  } finally {
    await stop();
  }
});

test('only a failure is retried, by its own principal or an operator', async () => {
  expect(await whyNot(await owner.run('shop', 'hello'))).toContain('it is completed');
  const run = await owner.run('shop', 'quota');
  expect(await refusal(colleague.retry(run.submissionId))).toBe('not_found');
  const operators = await operator.run('shop', 'quota', { threadId: run.threadId });
  expect(await refusal(owner.retry(operators.submissionId))).toBe('forbidden');
});
