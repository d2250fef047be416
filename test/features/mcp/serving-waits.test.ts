import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { mcpToolkit } from 'perdure/mcp';
import { apiKeys, bearer, clientsOf, desk, firstRequest, keyOf, model } from '../../api/auth/support.js';
import { eventually, startStack } from '../../support/stack.js';
import { afterwards, startWith } from './support.js';

let stack;
beforeAll(async () => {
  stack = await startStack(
    { model, agents: [desk], auth: { apiKeys }, mcp: { wait: '50s' } },
    { runtime: 'ephemeral' },
  );
});
afterAll(() => stack.stop());

/** The official client, pinned to revision 2026-07-28. */
async function connect(name, { onElicit, extensions }: any = {}) {
  const client = new Client(
    { name: 'test', version: '1' },
    { versionNegotiation: { mode: { pin: '2026-07-28' } }, capabilities: { elicitation: {} }, extensions },
  );
  client.setRequestHandler('elicitation/create', ({ params }) => onElicit(params));
  const requestInit = { headers: bearer(keyOf(name)) };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${stack.url}/mcp`), { requestInit }));
  afterwards(() => client.close());
  return async (input): Promise<any> =>
    (await client.callTool({ name: 'desk', arguments: { input } })).structuredContent;
}
async function tasksOf(name) {
  const tasks = new TasksClientExtension();
  await connect(name, { extensions: [tasks] });
  return tasks;
}
const accepting = (content) => ({ onElicit: () => ({ action: 'accept', content }) });

test("a clarification, a Subagent's too, is an elicitation, and the answer resumes the same Submission", async () => {
  const call = await connect('owner', accepting({ answer: 'blue' }));
  const { threadId, output } = await call('delegate ask colour');
  expect(output).toContain('blue');
  expect((await clientsOf(stack.url).owner.submissions(threadId)).submissions).toHaveLength(1);
  expect(
    await (
      await connect('owner', { onElicit: () => ({ action: 'decline' }) })
    )('ask colour'),
  ).toMatchObject({ outcome: 'aborted' });
  expect(
    await (
      await connect('owner', { onElicit: () => ({ action: 'cancel' }) })
    )('ask colour'),
  ).toMatchObject({ status: 'waiting' });
});

test('an approval is put only to a caller who may give it', async () => {
  const yes = accepting({ approved: true });
  expect(await (await connect('owner', yes))('refund')).toMatchObject({ status: 'waiting' });
  expect(await (await connect('both', yes))('wire')).toMatchObject({ status: 'waiting' });
  expect(await (await connect('both', yes))('refund')).toMatchObject({ output: 'Answer: done' });
});

test('work that waits is a task, which only its caller reads, answers and cancels', async () => {
  const [tasks, colleague, rival] = await Promise.all(['owner', 'colleague', 'rival'].map(tasksOf));
  const begin = async (input) =>
    ((await tasks.callTool({ name: 'desk', arguments: { input } })) as any).task.taskId;
  const asking = await begin('ask colour');
  const { inputRequests }: any = await eventually(async () => {
    const task = await tasks.get(asking);
    return task.status === 'input_required' && task;
  });
  const answer = (content) => ({ [Object.keys(inputRequests)[0]]: { action: 'accept', content } });
  for (const other of [colleague, rival])
    for (const act of [
      () => other.get(asking),
      () => other.cancel(asking),
      () => other.update(asking, answer({ answer: 'red' })),
    ])
      await expect(act()).rejects.toThrow('Task not found');
  await expect(tasks.update(asking, answer({ answer: 1 }))).rejects.toMatchObject({ code: -32602 });
  await tasks.update(asking, answer({ answer: 'blue' }));
  expect(await tasks.waitFor(asking, { pollIntervalMs: 20 })).toMatchObject({
    result: { structuredContent: { output: 'Answer: blue' } },
  });

  const held = await begin('refund');
  expect(await tasks.get(held)).toMatchObject({ status: 'working' });
  await tasks.cancel(held);
  expect(await tasks.waitFor(held, { pollIntervalMs: 20 })).toMatchObject({ status: 'cancelled' });
});

test("another deployment's agent waits for the task, and passes its question on", async () => {
  const near = await startWith(
    mcpToolkit({ name: 'far', url: `${stack.url}/mcp`, headers: bearer(keyOf('owner')) }),
  );
  const receipt = await near.submit([['far_desk', { input: 'ask colour' }]]);
  const { id } = await firstRequest(near.client, receipt);
  await near.client.respond(id, { action: 'accept', content: { answer: 'blue' } });
  expect((await near.seen(receipt)).results).toMatchObject([{ output: 'Answer: blue' }]);
});
