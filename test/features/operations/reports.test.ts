import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { countAllTenants } from '../../../features/operations/count.js';
import { textCell } from '../../../features/operations/csv.js';
import { clientsOf, firstRequest, refusal } from '../../api/auth/support.js';
import { startStack } from '../../support/stack.js';
import { newShop } from './support.js';

let stack, owner, colleague, operator, rival, runs;

beforeAll(async () => {
  stack = await startStack(newShop().config, { runtime: 'ephemeral' });
  ({ owner, colleague, operator, rival } = clientsOf(stack.url));
  runs = {
    plain: await owner.run('shop', 'look'),
    broken: await colleague.run('crm', 'broken broken'),
    quota: await owner.run('shop', 'look quota'),
    waiting: await owner.submit('shop', 'delegate'),
  };
  runs.child = await firstRequest(owner, runs.waiting);
  await rival.run('shop', 'quota');
});
afterAll(() => stack.stop());

async function found(query) {
  const { submissions } = await operator.findSubmissions(query);
  const nameOf = ({ submissionId }) =>
    Object.keys(runs).find((name) => runs[name].submissionId === submissionId);
  return submissions.map(nameOf);
}

const costs = async (query) => (await operator.usage(query)).rows.map((row) => row.costMicrousd);
const total = async () => (await costs({ by: 'model', from: '2020-01-01' }))[0];

test.each([
  [{}, ['child', 'waiting', 'quota', 'broken', 'plain']],
  [{ status: 'waiting' }, ['child', 'waiting']],
  [{ status: 'settled', agent: 'shop' }, ['quota', 'plain']],
  [{ outcome: 'completed' }, ['broken', 'plain']],
  [{ outcome: 'failed', code: 'model_quota', agent: 'shop' }, ['quota']],
  [{ code: 'model_quota', agent: 'crm' }, []],
  [{ failedTool: 'broken', outcome: 'completed' }, ['broken']],
  [{ until: '2020-01-01' }, []],
  [{ since: '2020-01-01T09:30+02:00', minDurationMs: 3_600_000 }, []],
])('the list with %j has %j', async (query, names) => expect(await found(query)).toEqual(names));

test('pages follow each other, and times include `since` and exclude `until`', async () => {
  const { next } = await operator.findSubmissions({ limit: 3 });
  expect(await found({ after: next })).toEqual(['broken', 'plain']);
  expect(await found({ since: runs.broken.acceptedAt, until: runs.quota.acceptedAt })).toEqual(['broken']);
});

test('bad queries say what is wrong, and only operators may ask', async () => {
  await expect(found({ since: 'yesterday' })).rejects.toThrow('such as 2026-03-14');
  await expect(operator.usage({ by: 'day,colour' })).rejects.toThrow('day, agent, model, principal');
  await expect(operator.usage({ from: '2026-02-02', to: '2026-02-01' })).rejects.toThrow(
    'after the last day',
  );
  for (const method of ['findSubmissions', 'usage', 'usageCsv', 'overview'])
    expect(await refusal(owner[method]())).toBe('forbidden');
});

test('usage has each model call once, with those of Runs that still wait, however many count at once', async () => {
  const chore = countAllTenants(stack.backend.store);
  async function runChore() {
    for (let hasMore = true; hasMore;) hasMore = await chore();
  }
  await Promise.all([total(), total(), runChore()]);
  expect((await operator.usage({ by: 'agent, principal', from: '2020-01-01' })).rows).toMatchObject([
    {
      agent: 'crm',
      principal: 'colleague',
      calls: 3,
      promptTokens: 180,
      completionTokens: 30,
      costMicrousd: 300,
    },
    { agent: 'helper', principal: 'owner', calls: 2, costMicrousd: 200 },
    { agent: 'shop', principal: 'owner', calls: 4, costMicrousd: 400 },
  ]);
  expect(await costs({ by: 'model', principal: 'owner', from: '2020-01-01' })).toEqual([600]);
  expect((await rival.usage()).rows).toEqual([]);
});

test('the overview counts outcomes, failures, failing tools and what waits', async () => {
  const { days, ...rest } = await operator.overview({ days: 2 });
  const sum = (name) => days[0][name] + days[1][name];
  expect(['completed', 'failed', 'aborted', 'costMicrousd'].map(sum)).toEqual([2, 1, 0, 900]);
  expect(rest).toEqual({
    failures: [{ code: 'model_quota', runs: 1 }],
    failingTools: [{ tool: 'broken', calls: 2, runs: 1 }],
    unsettled: [{ status: 'waiting', runs: 2, oldest: runs.waiting.acceptedAt }],
  });
  const { day, p95Ms } = days.findLast(({ completed }) => completed > 0);
  expect(await found({ since: day, outcome: 'completed', minDurationMs: p95Ms })).not.toEqual([]);
  expect(await operator.overview({ agent: 'crm' })).toMatchObject({ failures: [], unsettled: [] });
});

test('the CSV has the same figures', async () => {
  const response = await operator.usageCsv({ by: 'principal', from: '2020-01-01' });
  expect(response.headers.get('content-type')).toBe('text/csv; charset=utf-8');
  expect(Buffer.from(await response.arrayBuffer()).toString()).toBe(
    '\uFEFFprincipal,calls,promptTokens,completionTokens,cachedTokens,cacheWriteTokens,costMicrousd,costUsd\r\n' +
      '"colleague",3,180,30,0,0,300,0.000300\r\n"owner",6,360,60,0,0,600,0.000600\r\n',
  );
});

test.each([
  ['=1+1', `"'=1+1"`],
  [' @SUM(A1)', `"' @SUM(A1)"`],
  ['＝1', `"'＝1"`],
  ['007', `"'007"`],
  ['MAR1', `"'MAR1"`],
  ['a;=1', `"a;'=1"`],
  ['Zoë "Z", Ltd', `"Zoë ""Z"", Ltd"`],
])('in a spreadsheet, %s stays text', (text, cell) => expect(textCell(text)).toBe(cell));

test('a Run that goes on adds the rest, a fork adds nothing, and erasing takes nothing back', async () => {
  await operator.respond(runs.child.id, { approved: true });
  await owner.settlement(runs.waiting.submissionId);
  expect(await total()).toBe(1100);
  const { threadId } = await owner.fork(runs.plain.threadId);
  await owner.run('shop', 'broken', { threadId });
  await owner.eraseThread(threadId);
  await colleague.eraseThread(runs.broken.threadId);
  expect(await total()).toBe(1300);
  expect((await operator.overview()).failingTools).toEqual([]);
  await owner.run('shop', 'hello', { threadId });
  expect(await total()).toBe(1400);
});

test("an operator can take a principal's id out of the totals, and every sum stays", async () => {
  const byPrincipal = async (client) => (await client.usage({ by: 'principal', from: '2020-01-01' })).rows;
  await rival.run('shop', 'hello');
  const others = await byPrincipal(rival);
  await owner.run('shop', 'hello');
  expect(await refusal(owner.anonymizeUsage('owner'))).toBe('forbidden');
  expect(await refusal(operator.anonymizeUsage(''))).toBe('invalid_input');
  for (const id of ['owner', 'colleague', others[0].principal]) await operator.anonymizeUsage(id);
  expect(await operator.anonymizeUsage('owner')).toEqual({ anonymized: false });
  expect(await byPrincipal(operator)).toMatchObject([
    { principal: 'perdure.erased', calls: 15, costMicrousd: 1500 },
  ]);
  expect([await total(), await byPrincipal(rival)]).toEqual([1500, others]);
});

test.each([
  ['doubt', 'failed'],
  ['drop', 'parked'],
])('a call of %s, whose error may hide an effect, counts as failing once', async (tool, state) => {
  const receipt = await owner.submit('shop', tool);
  const { id } = await firstRequest(operator, receipt);
  const { status, settlement } = await owner.submission(receipt.submissionId);
  expect(settlement?.outcome ?? status).toBe(state);
  const counts = async () => (await operator.overview()).failingTools.filter((row) => row.tool === tool);
  expect(await counts()).toEqual([{ tool, calls: 1, runs: 1 }]);
  expect((await operator.findSubmissions({ failedTool: tool })).submissions).toMatchObject([
    { submissionId: receipt.submissionId },
  ]);

  await operator.respond(id, { resolution: 'never_happened' });
  await owner.run('shop', 'hello', { threadId: receipt.threadId });
  expect(await counts()).toEqual([{ tool, calls: 1, runs: 1 }]);
});
