import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Worker } from '@temporalio/worker';
import { bindAgent, createClient } from 'perdure';
import { returns } from '../../../examples/returns/agent.js';
import { returnsStandIn } from '../../../examples/returns/stand-in.js';
import { mirrored } from '../../support/cli.js';
import { around, startCluster } from '../../support/crash.js';
import { eventually, startStack } from '../../support/stack.js';
import shop from './shop.config.js';

const taskQueue = 'returns-agents';
const notes = [];
const noting = (what) => async (value) => void notes.push(`${what}${value}`);
const count = (note) => notes.filter((each) => each === note).length;

let stack, temporal, connection, worker, running, workflowBundle;
beforeAll(async () => {
  const agents = [...shop.agents, bindAgent(returns, returnsStandIn)];
  stack = await startStack({ ...shop, agents, temporal: { taskQueue } });
  temporal = stack.backend.temporal.client;
  const workflowsPath = mirrored('test/features/workflows/workflows.ts');
  workflowBundle = await bundleWorkflowCode({
    workflowsPath,
    workflowInterceptorModules: [workflowsPath],
    logger: new DefaultLogger('ERROR'),
  });
  connection = await NativeConnection.connect({ address: process.env.PERDURE_TEST_TEMPORAL_ADDRESS });
  const activities = {
    note: noting(''),
    bookCourier: noting('courier '),
    payBack: noting('paid '),
    emailCustomer: noting('email '),
  };
  // With no cache, every workflow task replays the whole history.
  worker = await Worker.create({
    connection,
    taskQueue: 'shop',
    workflowBundle,
    activities,
    maxCachedWorkflows: 0,
  });
  running = worker.run();
});
afterAll(async () => {
  worker.shutdown();
  await running;
  await connection.close();
  await stack.stop();
});

const start = (type, args, options?) =>
  temporal.workflow.start(type, { taskQueue: 'shop', workflowId: randomUUID(), args, ...options });
const ask = (input, options?, type = 'ask', how?) =>
  start(type, ['clerk', input, { taskQueue, ...options }], how);
const failureOf = (handle) => handle.result().then(Promise.reject.bind(Promise), ({ cause }) => cause);
const submissionsIn = (threadId) =>
  stack.backend.store.db.selectFrom('submissions').selectAll().where('threadId', '=', threadId).execute();

const reset = ({ workflowId }, how) =>
  temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId },
    requestId: randomUUID(),
    reason: 'test',
    ...how,
  });

/** Resets a workflow to before it had done anything. */
const resetToStart = (handle) => reset(handle, { workflowTaskFinishEventId: 3 });

/** Resets a caller to where it began to wait, and drops the signals that it has had since. */
async function resetToWait(handle) {
  const { events } = await handle.fetchHistory();
  const timer = events.find((event) => event.timerStartedEventAttributes).timerStartedEventAttributes;
  const SIGNALS = 1;
  await reset(handle, {
    workflowTaskFinishEventId: timer.workflowTaskCompletedEventId,
    resetReapplyExcludeTypes: [SIGNALS],
  });
  return temporal.workflow.getHandle(handle.workflowId);
}

/** Waits until a workflow has nothing under way and no timer under an hour, so that only a signal can move it. */
const untilIdle = (handle) =>
  eventually(async () => {
    const { raw } = await handle.describe();
    const { events } = await handle.fetchHistory();
    for (const { timerStartedEventAttributes: timer } of events)
      if (timer) expect(Number(timer.startToFireTimeout.seconds)).toBeGreaterThanOrEqual(3600);
    return raw.pendingActivities.length === 0 && !raw.pendingWorkflowTask;
  });

async function waitingCall(how?) {
  const threadId = randomUUID();
  const handle = await ask('whoami', { threadId }, 'ask', how);
  const [request] = await stack.untilRequests({ threadId });
  return { handle, request, threadId };
}

test('the example: a workflow runs an agent, whose approved tool runs another workflow', async () => {
  const handle = await start('handleComplaint', ['A-1001', 'The kettle leaks.']);
  const request = await eventually(async () =>
    (await stack.client.requests()).requests.find(({ tool }) => tool === 'take_back'),
  );
  await stack.client.respond(request.id, { approved: true });
  expect(await handle.result()).toBe('refunded');
  expect(notes).toEqual(['courier A-1001', 'paid A-1001', expect.stringMatching(/^email Your parcel/)]);
  expect(workflowBundle.code).not.toContain('ZodError');
});

describe('runAgent', () => {
  test.concurrent('waits with no activity, and a reset before or after the end repeats nothing', async () => {
    const { handle, request, threadId } = await waitingCall();
    await untilIdle(handle);
    await resetToStart(handle);
    const latest = temporal.workflow.getHandle(handle.workflowId);
    await untilIdle(latest);
    await stack.client.respond(request.id, { approved: true });
    const result = await latest.result();
    expect(result).toMatchObject({ output: 'default/local', threadId, submissionId: request.submissionId });
    await resetToStart(handle);
    expect(await latest.result()).toEqual(result);
    expect(await submissionsIn(threadId)).toHaveLength(1);
  });

  test.concurrent('a reset that drops the signal does not leave the call waiting', async () => {
    const { handle, request } = await waitingCall({ workflowId: `hurried-${randomUUID()}` });
    await eventually(async () =>
      (await handle.fetchHistory()).events.some((event) => event.timerFiredEventAttributes),
    );
    await stack.client.respond(request.id, { approved: true });
    const result = await handle.result();
    expect(await (await resetToWait(handle)).result()).toEqual(result);
  });

  test.concurrent(
    'a terminated workflow that is reset, and so gets no signal, can be cancelled',
    async () => {
      const { handle, request } = await waitingCall();
      await untilIdle(handle);
      await handle.terminate();
      await stack.settled(request);
      const revived = await resetToWait(handle);
      await revived.cancel();
      expect((await failureOf(revived)).name).toBe('CancelledFailure');
    },
  );

  test.concurrent("a workflow's retries share their Runs, and two equal calls in one do not", async () => {
    const threadId = randomUUID();
    const handle = await ask('hello', { threadId }, 'askThenFail', { retry: { initialInterval: 10 } });
    const ids = await handle.result();
    expect((await submissionsIn(threadId)).map(({ id }) => id).sort()).toEqual(ids);
  });

  test.concurrent(
    'a continue-as-new and a later workflow with the same id run anew, unless they share a key',
    async () => {
      const how = { workflowId: randomUUID() };
      const twice = async (options?) => (await ask('hello', options, 'askThenContinue', how)).result();
      expect(new Set([...(await twice()), ...(await twice())]).size).toBe(4);
      const keyed = { idempotencyKey: randomUUID() };
      expect(new Set([...(await twice(keyed)), ...(await twice(keyed))]).size).toBe(1);
    },
  );

  test.concurrent('cancelling the workflow aborts the Run before the workflow ends', async () => {
    const { handle, request } = await waitingCall();
    await handle.cancel();
    expect((await failureOf(handle)).name).toBe('CancelledFailure');
    expect((await stack.client.submission(request.submissionId)).settlement.outcome).toBe('aborted');
  });

  test.concurrent('terminating the workflow aborts the Run too', async () => {
    const { handle, request } = await waitingCall();
    await handle.terminate();
    expect((await stack.settled(request)).outcome).toBe('aborted');
  });

  test.concurrent('a workflow that is replaced under its id leaves no second approval open', async () => {
    const how = { workflowId: randomUUID(), workflowIdConflictPolicy: 'TERMINATE_EXISTING' };
    const replaced = await waitingCall(how);
    const { handle, request } = await waitingCall(how);
    expect((await stack.settled(replaced.request)).outcome).toBe('aborted');
    await stack.client.respond(request.id, { approved: true });
    expect((await handle.result()).output).toBe('default/local');
  });

  test.concurrent(
    'a workflow that was reset or retried keeps its Run when the callers are checked',
    async () => {
      const wasReset = await waitingCall();
      await resetToStart(wasReset.handle);
      const retried = await waitingCall({ workflowRunTimeout: '10s', retry: { initialInterval: 10 } });
      await eventually(
        async () => (await retried.handle.describe()).runId !== retried.handle.firstExecutionRunId,
      );
      // The round that finds this one has looked at the others.
      const terminated = await waitingCall();
      await terminated.handle.terminate();
      await stack.settled(terminated.request);
      for (const { request } of [wasReset, retried]) {
        await stack.client.respond(request.id, { approved: true });
        expect((await stack.settled(request)).outcome).toBe('completed');
      }
    },
  );

  test.concurrent(
    "every other ending is a typed failure, which holds none of a provider's words",
    async () => {
      const { handle, request } = await waitingCall();
      await stack.client.abort(request.submissionId);
      const handles = [
        handle,
        ask('break'),
        ask('huge'),
        ask(7),
        ask('hi', { taskQueue: '' }),
        ask('x'.repeat(2 ** 20)),
      ];
      const failures = await Promise.all(handles.map(async (each) => failureOf(await each)));
      expect(failures.map(({ type, details }) => `${type} ${details[0].code}`)).toEqual([
        'AgentAborted aborted',
        expect.stringMatching(/^AgentFailed model_/),
        'AgentFailed output_too_large',
        'AgentRefused invalid_input',
        'AgentRefused invalid_input',
        'AgentRefused too_large',
      ]);
      expect(failures[1].message).not.toContain('sk-secret');
      const { submissions } = await stack.client.findSubmissions({ code: failures[1].details[0].code });
      await expect(stack.client.retry(submissions[0].submissionId)).rejects.toThrow('A workflow ran it');
    },
  );

  test.concurrent(
    'with `auth`, a workflow runs only what `allowRunAgent` lets it, as the principal that it names',
    async () => {
      const key = 'the-key-of-an-operator';
      const auth = { apiKeys: [{ key, tenant: 'acme', principal: { id: 'boss', roles: ['operator'] } }] };
      const own = await startStack({ ...shop, auth });
      try {
        const as = (tenant, id) => ({
          taskQueue: own.backend.temporal.taskQueue,
          tenant,
          principal: { id },
          threadId: 't',
        });
        expect((await failureOf(await ask('hi', as('acme', 'ada')))).message).toContain('allowRunAgent');
        await own.stopWorkers();
        await own.startWorker({
          ...shop,
          auth,
          allowRunAgent: (call) => call.tenant === 'acme' && call.workflowType === 'ask',
        });
        expect((await failureOf(await ask('hi', as('other', 'ada')))).message).toContain('allowRunAgent');
        const handle = await ask('whoami', as('acme', 'ada'));
        const boss = createClient({ baseUrl: own.url, headers: { authorization: `Bearer ${key}` } });
        const request = await eventually(async () => (await boss.requests()).requests[0]);
        await boss.respond(request.id, { approved: true });
        expect((await handle.result()).output).toBe('acme/ada');
        expect((await failureOf(await ask('hi', as('acme', 'bob')))).message).toContain('another principal');
      } finally {
        await own.stop();
      }
    },
  );
});

describe('runWorkflow', () => {
  async function shipping(how) {
    const tag = randomUUID();
    const receipt = await stack.client.submit('clerk', `ship ${tag} ${how}`);
    await eventually(() => count(`began ${tag}`) === 1);
    return { tag, receipt, child: temporal.workflow.getHandle(`ship-${tag}`) };
  }

  test.concurrent('the Run waits with no activity, and its reset starts no second workflow', async () => {
    const { tag, receipt, child } = await shipping('wait');
    await untilIdle(stack.workflow(receipt));
    await resetToStart(stack.workflow(receipt));
    await untilIdle(stack.workflow(receipt));
    await child.signal('end', 'well');
    expect((await stack.settled(receipt)).output).toBe(`shipped ${tag}`);
    expect(count(`began ${tag}`)).toBe(1);
  });

  test.concurrent(
    'aborting the Run cancels the workflow, and erasing the Thread deletes its parent',
    async () => {
      const { tag, receipt, child } = await shipping('wait');
      await untilIdle(stack.workflow(receipt));
      await stack.client.abort(receipt.submissionId);
      expect((await stack.settled(receipt)).outcome).toBe('aborted');
      await eventually(() => count(`cancelled ${tag}`) === 1);
      const { parentExecution } = await child.describe();
      await stack.client.eraseThread(receipt.threadId);
      const parent = temporal.workflow.getHandle(parentExecution.workflowId);
      await eventually(() =>
        parent.describe().then(
          () => false,
          ({ name }) => name === 'WorkflowNotFoundError',
        ),
      );
    },
  );

  test.concurrent("the model reads a workflow's ToolError", async () => {
    expect((await stack.settled((await shipping('refuse')).receipt)).output).toMatch(/^Out of stock/);
  });

  test.concurrent(
    'any other failure is an Unknown Outcome, and only `retry` runs the workflow again',
    async () => {
      const { tag, receipt, child } = await shipping('wait');
      await child.signal('end', 'fail');
      const [request] = await stack.untilRequests(receipt);
      expect(request).toMatchObject({
        kind: 'unknown_outcome',
        about: expect.stringContaining('The courier hung up'),
      });
      await stack.client.respond(request.id, { resolution: 'retry' });
      await eventually(() => count(`began ${tag}`) === 2);
      await child.signal('end', 'well');
      expect((await stack.settled(receipt)).output).toBe(`shipped ${tag}`);
    },
  );

  test.concurrent('a terminated parent leaves no Run waiting for good', async () => {
    const { receipt, child } = await shipping('wait');
    await temporal.workflow.getHandle((await child.describe()).parentExecution.workflowId).terminate();
    expect((await stack.untilRequests(receipt))[0].about).toContain('was terminated');
  });
});

describe('with the worker killed', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster('test/features/workflows/shop.config.ts');
  });
  afterAll(() => cluster.stop());

  test.each(around('link_workflow', 'close_link'))(
    '%s %s, the tool runs its workflow once',
    async (phase, commit) => {
      const tag = randomUUID();
      const receipt = await cluster.killed(phase, commit, () =>
        cluster.client.submit('clerk', `ship ${tag} well`),
      );
      expect([(await cluster.settled(receipt)).output, count(`began ${tag}`)]).toEqual([`shipped ${tag}`, 1]);
    },
  );

  test('after admit, runAgent has one Run', async () => {
    const options = { taskQueue: cluster.backend.temporal.taskQueue, threadId: randomUUID() };
    const handle = await cluster.killed('after', 'admit', () => ask('hello', options));
    expect((await handle.result()).output).toBe('Heard hello');
    expect(await cluster.events(options.threadId, 'input')).toHaveLength(1);
  });
});
