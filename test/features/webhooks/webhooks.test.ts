import { randomBytes } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { afterEach, expect, test } from '@jest/globals';
import { Webhook } from 'standardwebhooks';
import { everythingIn } from '../retention/support.js';
import { eventually, gate, startStack } from '../../support/stack.js';
import { apiKeys, clientsOf, desk, firstRequest, listen, model } from '../../api/auth/support.js';

const newSecret = () => `whsec_${randomBytes(32).toString('base64')}`;
const secret = newSecret();

const stops: any[] = [];
afterEach(async () => {
  for (const stop of stops.splice(0).reverse()) await stop();
});

/** An endpoint that answers its nth request with the status that `answer(n)` gives. */
async function endpoint(answer: any = () => 204) {
  const got: any[] = [];
  const { url, close } = await listen(async (request, response) => {
    const body = await text(request);
    got.push({ body, headers: request.headers, path: request.url, event: JSON.parse(body) });
    response.writeHead(await answer(got.length), { location: '/elsewhere' }).end('private reply');
  });
  stops.push(close);
  return {
    url: `${url}/hook?token=in-the-url`,
    got,
    close,
    until: (count) => eventually(() => got.length >= count && got),
  };
}

async function serve(webhooks, options: any = { runtime: 'ephemeral' }) {
  const stack = await startStack({ model, agents: [desk], auth: { apiKeys }, webhooks }, options);
  stops.push(stack.stop);
  const as = clientsOf(stack.url);
  const deliveries = async () => (await as.operator.webhookDeliveries()).deliveries;
  const untilFailed = () =>
    eventually(async () => (await deliveries()).find(({ status }) => status === 'failed'));
  return {
    ...stack,
    ...as,
    deliveries,
    untilFailed,
    drained: () => eventually(async () => (await deliveries()).length === 0),
  };
}

test("a descendant's Request and each Settlement are sent, signed with every secret, even for work that never ran", async () => {
  const { url, got, until } = await endpoint();
  const next = newSecret();
  const { owner, approver, drained } = await serve([{ url, secret: [secret, next] }], {});
  const receipt = await owner.submit('desk', 'delegate refund');
  const [{ event: opened }] = await until(1);
  const { mayAnswer: _forTheCaller, ...request } = await firstRequest(approver, receipt);
  expect(opened).toMatchObject({
    type: 'request.opened',
    tenant: 'acme',
    data: request,
  });

  const queued = await owner.submit('desk', 'never', { threadId: receipt.threadId });
  await owner.abort(queued.submissionId);
  await until(2);
  await approver.respond(opened.data.id, { approved: true });
  await until(3);
  const failed = await owner.run('desk', 'crash');
  await drained();
  expect(got.map(({ event }) => event).filter(({ type }) => type === 'submission.settled')).toMatchObject(
    [
      [queued, 'aborted'],
      [receipt, 'completed'],
      [failed, 'failed'],
    ].map(([{ submissionId }, outcome]) => ({
      type: 'submission.settled',
      data: { submissionId, settlement: { outcome } },
    })),
  );
  for (const { body, headers, event } of got) {
    for (const each of [secret, next]) expect(new Webhook(each).verify(body, headers)).toEqual(event);
    expect(() => new Webhook(newSecret()).verify(body, headers)).toThrow();
  }
});

test('an endpoint gets only its own tenant and its own events', async () => {
  const { url, got } = await endpoint();
  const { owner, rival, drained } = await serve([
    { url, secret, tenant: 'acme', events: ['submission.settled'] },
  ]);
  await rival.run('desk', 'hello');
  await firstRequest(owner, await owner.submit('desk', 'refund'));
  const { submissionId } = await owner.run('desk', 'hello');
  await drained();
  expect(got.map(({ event }) => event.data.submissionId)).toEqual([submissionId]);
});

test('retries keep the id and the body, follow no redirect, and end; a redrive starts them again', async () => {
  const { url, got } = await endpoint((nth) => [500, 307, 503][nth - 1] ?? 200);
  const { owner, operator, untilFailed, drained, logs, backend } = await serve([
    { url, secret, retryAfter: [20, 40] },
  ]);
  await owner.run('desk', 'hello');
  const failed = await untilFailed();
  expect([failed.tries, failed.error, got.length]).toEqual([3, 'It answered 503', 3]);
  expect(logs).toContainEqual(expect.objectContaining({ level: 'warn', id: failed.id }));
  const kept = JSON.stringify([logs, await everythingIn(backend.store)]);
  for (const never of [secret.slice(6), 'in-the-url', 'private reply']) expect(kept).not.toContain(never);

  await operator.redriveWebhook(failed.id);
  await drained();
  expect(got.map(({ headers, body, path }) => [headers['webhook-id'], body, path])).toEqual(
    Array(4).fill([failed.id, got[0].body, '/hook?token=in-the-url']),
  );
});

test('a retry waits for its pause', async () => {
  const { url, got } = await endpoint(() => 500);
  const { owner, deliveries, backend } = await serve([{ url, secret, retryAfter: [20, '1h'] }]);
  await owner.run('desk', 'hello');
  await eventually(
    async () => (await deliveries()).find(({ tries, error }) => tries === 2 && error) && got.length === 2,
  );
  const jobs = backend.store.db.selectFrom('outbox').selectAll().where('kind', '=', 'post_webhook');
  const { dueAt } = await eventually(() => jobs.where('attempts', '=', 2).executeTakeFirst());
  expect(Date.parse(dueAt)).toBeGreaterThan(Date.now() + 3_000_000);
});

test.each([
  ['410 ends the tries at once', () => 410, { retryAfter: ['1h'] }, 'It answered 410'],
  [
    'silence is a failure',
    () => gate().opened,
    { retryAfter: [], timeout: 50 },
    'It did not answer within 50 ms',
  ],
])('%s', async (_name, answer, options, error) => {
  const { owner, untilFailed } = await serve([{ url: (await endpoint(answer)).url, secret, ...options }]);
  await owner.run('desk', 'hello');
  expect(await untilFailed()).toMatchObject({ tries: 1, error });
});

test('an endpoint that hangs holds up neither Runs nor another endpoint, and later gets each event once', async () => {
  const back = gate();
  const hanging = await endpoint(() => back.opened);
  const healthy = await endpoint();
  const { owner, drained } = await serve(
    [hanging, healthy].map(({ url }) => ({ url, secret, timeout: '1m' })),
  );
  for (let run = 0; run < 40; run++) await owner.run('desk', 'hello');
  await healthy.until(40);
  expect((await hanging.until(32)).length).toBe(32);
  back.open(200);
  await drained();
  expect(new Set(hanging.got.map(({ headers }) => headers['webhook-id'])).size).toBe(40);
  expect([hanging.got.length, healthy.got.length]).toEqual([40, 40]);
});

test('a try whose process went away is made again by a worker', async () => {
  const { url, until } = await endpoint((nth) => (nth === 1 ? gate().opened : 200));
  const { owner, stopWorkers, startWorker, drained } = await serve(
    [{ url, secret, timeout: '2s', retryAfter: [1] }],
    {},
  );
  await owner.submit('desk', 'hello');
  await until(1);
  await stopWorkers();
  await startWorker();
  const [first, second] = await until(2);
  expect(second.headers['webhook-id']).toBe(first.headers['webhook-id']);
  await drained();
});

test.each([
  [{ url: 'hooks' }, 'webhooks.0.url: Must be an http or https URL'],
  [{ url: 'http://user:hunter2@127.0.0.1/' }, 'Must not hold a user name'],
  [{ secret: 'hunter2' }, 'at least 24 bytes in base64'],
])('the endpoint %j is refused without its secret being repeated', async (wrong, message) => {
  const error = await serve([{ url: 'http://127.0.0.1/', secret, ...wrong }]).catch((thrown) => thrown);
  expect(error.message).toContain(message);
  expect(error.message).not.toContain('hunter2');
});
