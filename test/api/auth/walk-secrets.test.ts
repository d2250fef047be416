import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { EventTypes } from 'perdure/trace';
import { eventually } from '../../support/stack.js';
import { bearer, clientsOf, firstRequest, keyOf } from './support.js';
import { everyCall, readEverything, send } from './walk-calls.js';
import { keeper, model, PLANTED, REFUSAL } from './walk-secrets.js';
import { startWorld } from './walk-world.js';

let world, owner, operator, approver, threadId;
/** The world as the walk takes it, once for each Thread, Submission, Request and worker that holds a secret. */
const targets: any[] = [];

const plantedIn = (text) => PLANTED.filter((word) => text.includes(word));

beforeAll(async () => {
  world = await startWorld({ model, agents: [keeper] });
  ({ owner, operator, approver } = clientsOf(world.stack.url));
  ({ threadId } = world.ids);
  const run = (input) => owner.run('keeper', input, { threadId });
  const aim = (ids) => targets.push({ ...world, ids: { ...world.ids, ...ids } });

  await approver.respond(world.ids.request, { approved: false, reason: 'hush-reason' });
  for (const input of ['lookup', 'search_history thrown', 'cancel', 'score', 'steps', 'busy'])
    await run(input);
  for (const input of ['broke', 'crash', 'delegate broke', 'delegate crash']) await run(input);
  const { toThreadId: worker } = await owner.startWorker(threadId, 'dig', 'broke');
  await eventually(async () => (await owner.messages(worker)).messages[0]?.outcome);
  await run(`dig_inspect ${worker}`);
  const fork = await owner.fork(threadId);
  await firstRequest(owner, await owner.submit('keeper', 'flaky', { threadId }));
  await owner.submit('keeper', 'refund', { threadId });
  await eventually(async () => (await owner.requests({ threadId })).requests.length === 2);

  aim({ worker });
  for (const each of [fork, ...(await owner.children(threadId)).children]) aim({ threadId: each.threadId });
  for (const { submissionId } of (await owner.submissions(threadId)).submissions) aim({ submissionId });
  for (const { id } of (await owner.requests({ threadId })).requests) aim({ request: id });
});
afterAll(() => world.stop());

const leaksIn = (replies) =>
  [...replies].flatMap(([route, text]) => plantedIn(text).map((word) => `${route}: ${word}`));

test('an operator reads every planted word, on each route that could give one away', async () => {
  const replies = await readEverything(targets, 'operator');
  for (const route of ['events', 'live', 'trace', 'export'])
    expect(plantedIn(replies.get(`GET /v1/threads/{threadId}/${route}`))).toEqual(PLANTED);
  expect([...replies.values()].filter((text) => plantedIn(text).length > 0).length).toBeGreaterThanOrEqual(
    16,
  );
});

test("the owner reads none of them on any route, but reads a ToolError's message", async () => {
  const replies = await readEverything(targets, 'owner');
  expect(leaksIn(replies)).toEqual([]);
  for (const route of ['events', 'live', 'trace', 'export', 'transcript'])
    expect(replies.get(`GET /v1/threads/{threadId}/${route}`)).toContain(REFUSAL);
  expect(replies.get('GET /v1/agents/{agentId}/chat/{threadId}')).toContain(REFUSAL);
});

test('an approver reads the notes and reasons of approvals, and no more', async () => {
  const replies = await readEverything(targets, 'approver');
  expect(plantedIn([...replies.values()].join())).toEqual(['hush-note', 'hush-reason']);
});

test("the owner's log has every event in its place, and each decodes", async () => {
  const placesIn = ({ events }) => events.map(({ offset, stream, seq }) => [offset, stream, seq]);
  const log = await owner.events(threadId);
  expect(placesIn(log)).toEqual(placesIn(await operator.events(threadId)));
  expect(log.events.map((event) => new EventTypes().decode(event).type)).toContain('perdure.withheld');
});

test("a search does not tell the owner which words are in a worker's failure", async () => {
  expect((await owner.threads({ q: 'hush-provider' })).threads).toEqual([]);
});

test.each(['broke', 'crash', 'lookup'])('the chat, AG-UI and MCP answer "%s" without them', async (input) => {
  const post = async (name, url, body) =>
    (
      await send(
        world,
        { method: 'POST', url, body: JSON.stringify(body), accept: '*/*' },
        bearer(keyOf(name)),
        /\[DONE\]/,
      )
    ).text;
  const messages = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: input }] }];
  const params = { name: 'keeper', arguments: { input } };
  const both = async (name) => [
    await post(name, '/v1/agents/keeper/chat', { id: `${name}-${input}`, messages }),
    await post(name, '/v1/agents/keeper/ag-ui', {
      threadId: `${name}-${input}-2`,
      runId: 'r1',
      messages: [{ id: 'm1', role: 'user', content: input }],
    }),
    await post(name, '/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/call', params }),
  ];
  const replies = await both('owner');
  expect(replies).toEqual([
    expect.stringContaining('"outcome"'),
    expect.stringMatching(/RUN_(FINISHED|ERROR)/),
    expect.stringContaining('"outcome"'),
  ]);
  expect(plantedIn(replies.join())).toEqual([]);
  expect(plantedIn((await both('operator')).join())).not.toEqual([]);
});

test('nor does a route that changes something answer the owner with one', async () => {
  const { submissions } = await owner.submissions(threadId);
  const { submissionId } = submissions.find(({ settlement }) => settlement?.failure);
  const replies: string[][] = [];
  for (const call of await everyCall({ ...world, ids: { ...targets[0].ids, submissionId } }))
    if (call.method !== 'GET')
      replies.push([call.route, (await send(world, call, bearer(keyOf('owner')))).text]);
  expect(leaksIn(replies)).toEqual([]);
});
