import { afterEach, expect, jest, test } from '@jest/globals';
import { fromNow } from '../../shared/identity.js';
import { SILENT } from '../../shared/logger.js';
import { LOSSES_TO_STOP } from '../../shared/policy/losses.js';
import { EndedWorkers, enqueue } from '../../store/outbox/outbox.js';
import { Courier } from '../../workers/courier.js';
import { useStores } from '../store/support.js';
import { eventually, gate } from '../support/stack.js';

const { stores } = useStores();
const racing = (count, work) => Promise.all([...Array(count).keys()].map((n) => work(stores[n % 3], n)));
const outbox = (kind) => stores[0].db.selectFrom('outbox').selectAll().where('kind', '=', kind).execute();

const running: Courier[] = [];
afterEach(() => Promise.all(running.splice(0).map((courier) => courier.close())));

/** Starts a courier in each of some processes, and gives a function that sweeps in all until a condition holds. */
function couriersFor(handlers, count = 1) {
  running.push(...stores.slice(0, count).map((store) => new Courier(store, handlers, SILENT)));
  return (holds) => eventually(() => Promise.all(running.map((courier) => courier.sweep())).then(holds));
}

const LEFT = { dueAt: new Date(0).toISOString() };
const AT_ONCE = { initialInterval: 0, backoffCoefficient: 1, maximumInterval: 0 };
const inQueue = (position) => ({ ...LEFT, queue: { key: 'q', position } });

const post = (kind, message, options?) =>
  stores[0].write('admit', (tx) => enqueue(tx, kind, { tenant: 'default', ...message }, options));

test('an outbox row is delivered as its transaction commits, and never if it does not', async () => {
  const got = [];
  const courier = new Courier(stores[0], { prompt: async ({ text }) => got.push(text) } as any, SILENT);
  const failing = stores[0].write('admit', async (tx) => {
    await enqueue(tx, 'prompt' as any, { tenant: 'default', text: 'lost' });
    throw new Error('Rolled back');
  });
  await expect(failing).rejects.toThrow('Rolled back');
  await post('prompt', { text: 'kept \0' });
  await courier.close();
  expect([got, await outbox('prompt')]).toEqual([['kept \0'], []]);
});

test('racing sweeps deliver each due row once, and leave those not due or not theirs', async () => {
  const [past, future] = [new Date(0).toISOString(), '2999-01-01T00:00:00.000Z'];
  await racing(30, (_, n) => post('left', { n }, { dueAt: past }));
  await Promise.all([post('left', { n: 'later' }, { dueAt: future }), post('unknown', {}, { dueAt: past })]);
  const got = [];
  const couriers = stores.map(
    (store) => new Courier(store, { left: async ({ n }) => got.push(n) } as any, SILENT),
  );
  await Promise.all(couriers.map((courier) => courier.sweep().then(() => courier.close())));
  expect(got.sort((a, b) => a - b)).toEqual([...Array(30).keys()]);
  expect([await outbox('left'), await outbox('unknown')]).toMatchObject([
    [{ dueAt: future }],
    [{ attempts: 0 }],
  ]);
});

test('a delivery that fails is made again', async () => {
  const attempts = [];
  const flaky = async ({ attempt }) => attempts.push(attempt) === 1 && Promise.reject(new Error('Down'));
  const courier = new Courier(stores[0], { flaky } as any, SILENT);
  await post('flaky', {});
  await eventually(() => courier.sweep().then(async () => (await outbox('flaky')).length === 0));
  await courier.close();
  expect(attempts).toEqual([1, 2]);
});

test('the jobs of a queue run one at a time and in order, across processes and failures', async () => {
  for (const n of [3, 0, 4, 1, 2]) await post('ordered', { n }, inQueue(n));
  const steps = [];
  async function run({ n, attempt }) {
    steps.push(`start ${n}`);
    await outbox('ordered');
    if (n === 1 && attempt === 1) throw new Error('Down');
    steps.push(`end ${n}`);
  }
  await couriersFor({ ordered: { run, backoff: AT_ONCE } }, 3)(() => steps.includes('end 4'));
  expect(steps.join()).toBe('start 0,end 0,start 1,start 1,end 1,start 2,end 2,start 3,end 3,start 4,end 4');
});

test('a job that steps aside holds up its queue only until it has failed', async () => {
  for (const n of [0, 1]) await post('aside', { n }, inQueue(n));
  const done = [];
  async function run({ n }) {
    if (n === 0 && done.length === 0) throw new Error('Not yet');
    done.push(n);
  }
  await couriersFor({ aside: { run, backoff: AT_ONCE, stepsAside: true } })(() => done.length === 2);
  expect(done).toEqual([1, 0]);
});

test('a job that passes its deadline is told so, and its failure can end it', async () => {
  const [signals, failures] = [[], []];
  const late = {
    deadlineMs: 1,
    backoff: AT_ONCE,
    run(_job, signal) {
      signals.push(signal);
      return gate().opened;
    },
    async onFailure(_tx, { attempt }, error) {
      failures.push(error.code);
      return attempt === 2 ? 'give up' : undefined;
    },
  };
  await post('late', {}, LEFT);
  await couriersFor({ late })(async () => (await outbox('late')).length === 0);
  expect(failures).toEqual(['unavailable', 'unavailable']);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
});

test('jobs that hang hold up no other tenant, no other kind and no shutdown, and use up no try', async () => {
  await stores[0].write('admit', async (tx) => {
    for (let n = 0; n < 300; n++) await enqueue(tx, 'hook' as any, { tenant: 'stuck' }, LEFT);
  });
  const later = { dueAt: new Date(1).toISOString() };
  await post('hook', {}, later);
  await post('other', { tenant: 'stuck' }, later);
  const [signals, done] = [[], []];
  async function run({ tenant }, signal) {
    if (tenant === 'default') return done.push('tenant');
    signals.push(signal);
    await gate().opened;
  }
  const handlers = {
    hook: { run, atOnce: 110, deadlineMs: 3_600_000 },
    other: async () => done.push('kind'),
  };
  await couriersFor(handlers)(() => done.length === 2 && signals.length >= 110);
  await running[0].close();
  expect(signals.map(({ aborted }) => aborted)).toEqual(Array(110).fill(true));
  expect((await outbox('hook')).map(({ attempts }) => attempts)).toEqual(Array(300).fill(0));
});

test('a slow job keeps its lease', async () => {
  await post('slow', {}, LEFT);
  const ending = gate();
  let tries = 0;
  function slow() {
    tries++;
    return ending.opened;
  }
  const sweepUntil = couriersFor({ slow }, 2);
  await sweepUntil(() => tries > 0);
  const [{ dueAt: firstLease }] = await outbox('slow');
  await sweepUntil(async () => (await outbox('slow'))[0].dueAt > firstLease);
  ending.open();
  await sweepUntil(async () => (await outbox('slow')).length === 0);
  expect(tries).toBe(1);
});

test('the leases of many slow jobs are renewed together', async () => {
  const ending = gate();
  couriersFor({ many: () => ending.opened });
  await stores[0].write('admit', async (tx) => {
    for (let n = 0; n < 200; n++) await enqueue(tx, 'many' as any, { tenant: `tenant ${n % 2}` });
  });
  const leases = async () => [...new Set((await outbox('many')).map(({ dueAt }) => dueAt))].sort();
  const lastHeadStart = (await leases()).at(-1);
  await eventually(async () => (await leases())[0] > lastHeadStart);
  const write = jest.spyOn(stores[0], 'write');
  const lastLease = (await leases()).at(-1);
  await eventually(async () => (await leases())[0] > lastLease);
  expect(write.mock.calls.length).toBeLessThan(100);
  write.mockRestore();
  ending.open();
});

const setLosses = (kind, losses) =>
  stores[0].db.updateTable('outbox').set({ losses }).where('kind', '=', kind).execute();

test('jobs that were lost with two processes run one at a time, beside other jobs', async () => {
  for (const n of [0, 1]) await post('suspect', { n }, LEFT);
  await setLosses('suspect', 2);
  await post('suspect', { n: 'fresh' }, { dueAt: new Date(1).toISOString() });
  const [started, held] = [[], gate()];
  async function run({ n }) {
    started.push(n);
    await held.opened;
  }
  const until = couriersFor({ suspect: { run, runsUserCode: true } });
  await until(() => started.includes('fresh'));
  expect((await outbox('suspect')).map(({ losses }) => losses).sort()).toEqual([1, 2, 3]);
  held.open();
  await until(() => started.length === 3);
});

test('a try that fails, or that a deploy cuts off, is no loss', async () => {
  for (const kind of ['throws', 'drained']) {
    await post(kind, {}, LEFT);
    await setLosses(kind, 1);
  }
  await couriersFor({
    throws: { run: () => Promise.reject(new Error('Down')), runsUserCode: true },
    drained: { run: () => gate().opened, runsUserCode: true },
  })(async () => (await outbox('throws'))[0].attempts > 0);
  await running[0].close();
  expect([await outbox('throws'), await outbox('drained')]).toMatchObject([[{ losses: 0 }], [{ losses: 1 }]]);
});

test('a job that keeps ending processes fails without running, and has one more try hours later', async () => {
  await post('poison', {}, LEFT);
  await setLosses('poison', LOSSES_TO_STOP);
  const [run, onFailure] = [jest.fn(), jest.fn()];
  await couriersFor({ poison: { run, onFailure, runsUserCode: true } })(
    async () => (await outbox('poison'))[0].attempts > 0,
  );
  expect(run).not.toHaveBeenCalled();
  expect(onFailure.mock.calls[0][2]).toBeInstanceOf(EndedWorkers);
  const [row] = await outbox('poison');
  expect([row.losses, row.dueAt > fromNow(3_600_000)]).toEqual([LOSSES_TO_STOP - 1, true]);
});
