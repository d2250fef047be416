import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { createClient } from 'perdure';
import { startCluster } from '../../support/crash.js';
import { eventually, gate } from '../../support/stack.js';
import { everythingIn } from '../retention/support.js';
import { serveModern } from './modern-server.js';
import { serveWithOAuth, visit } from './oauth-server.js';
import { seenIn, text } from './support.js';

const [connect, whoami] = [[['connect_bank']], [['bank_whoami']]];
const ALICE = 'alice with Bearer [redacted]';
let started = gate();
let cluster, bank, trips;

beforeAll(async () => {
  bank = await serveWithOAuth();
  trips = await serveModern({
    async book(_ctx, begin) {
      const { task, handle } = await begin();
      started.open(handle);
      return task;
    },
  });
  cluster = await startCluster('test/features/mcp/bank.config.ts', {
    env: { BANK_URL: bank.url, TRIPS_URL: trips.url },
  });
});
afterAll(() => Promise.all([cluster.stop(), bank.close(), trips.close()]));

const submit = (...turns) => cluster.client.submit('banker', JSON.stringify(turns));
const resultsOf = async (receipt) => seenIn(await cluster.settled(receipt)).results;

const textOf = (part) => {
  if (ArrayBuffer.isView(part)) return Buffer.from(part as any).toString();
  return Object(part) === part ? Object.values(part).map(textOf).join() : `${part}`;
};

test('a consent holds no worker, and outlives the processes that asked for it and completed it', async () => {
  const receipts = [
    await cluster.killed('after', 'request', () => submit(connect, whoami)),
    await submit(connect, whoami),
  ];
  const [[request]] = await Promise.all(receipts.map((receipt) => cluster.untilRequests(receipt)));
  await eventually(
    async () => (await cluster.workflow(receipts[0]).describe()).raw.pendingActivities.length === 0,
  );
  await cluster.worker.kill();
  const cameBackTo = await visit(request, 'alice');
  const impatient = createClient({ baseUrl: cluster.url, retries: 0 });
  const tryOnce = () => impatient.completeConsent(cameBackTo).catch(() => {});
  await cluster.killed('after', 'oauth_grant', tryOnce);
  await cluster.killed('before', 'oauth_close', tryOnce);
  expect(await cluster.client.completeConsent(cameBackTo)).toMatchObject({ granted: true });
  await cluster.worker.start();
  for (const receipt of receipts) expect((await resultsOf(receipt))[1]).toBe(ALICE);
  expect(bank.redeemed).toBe(1);
  const history = textOf(await cluster.workflow(receipts[0]).fetchHistory());
  expect(history).toContain('bank_whoami');
  expect(history + cluster.logs()).not.toContain('mandrake');
});

test('killed while a task is awaited: another worker gets its result, and the call is sent once', async () => {
  const receipt = await cluster.client.submit('traveller', JSON.stringify([[['trips_book']]]));
  const task = await started.opened;
  await eventually(() => trips.count('tasks/get') > 0);
  await cluster.worker.restart();
  await task.complete(text('Booked'));
  expect([await resultsOf(receipt), trips.count('tools/call')]).toEqual([['Booked'], 1]);
});

test('an abort cancels a task that waits for an answer, though no worker ran when it came', async () => {
  started = gate();
  const receipt = await cluster.client.submit('traveller', JSON.stringify([[['trips_book']]]));
  const task = await started.opened;
  const params = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };
  task.requireInput({ sure: { method: 'elicitation/create', params } }).catch(() => {});
  await cluster.untilRequests(receipt);
  await cluster.worker.kill();
  await cluster.client.abort(receipt.submissionId);
  await cluster.worker.start();
  expect([(await cluster.settled(receipt)).outcome, task.signal.aborted]).toEqual(['aborted', true]);
});

test('Runs on two workers refresh a token once, and a worker that is killed after it loses no grant', async () => {
  await cluster.addWorker();
  bank.expire('access');
  const release = gate();
  bank.beforeRefresh = () => release.opened;
  const receipts = await Promise.all(Array.from({ length: 8 }, () => submit(whoami)));
  await eventually(async () => (await everythingIn(cluster.backend.store)).oauth_grants[0].claimedUntil);
  release.open();
  expect([(await Promise.all(receipts.map(resultsOf))).flat(), bank.refreshes]).toEqual([
    Array(8).fill(ALICE),
    1,
  ]);

  bank.expire('access');
  const cutOff = await cluster.killed('after', 'oauth_refresh', () => submit(whoami));
  await cluster.client.abort(cutOff.submissionId);
  expect([await resultsOf(await submit(whoami)), bank.refreshes]).toEqual([[ALICE], 2]);
});

/** A lost process's claim lasts a minute, which this spares the test. */
async function endClaims(table) {
  const { numUpdatedRows } = await cluster.backend.store.db
    .updateTable(table)
    .set({ claimedUntil: new Date().toISOString() })
    .where('claimedUntil', 'is not', null)
    .executeTakeFirst();
  return Number(numUpdatedRows);
}

test.each([
  ['before', 0],
  ['after', 1],
])('killed %s a refresh token is claimed: it is spent once, and the grant is kept', async (phase, claims) => {
  bank.expire('access');
  const { refreshes } = bank;
  const cutOff = await cluster.killed(phase, 'oauth_claim', () => submit(whoami));
  expect(await endClaims('oauthGrants')).toBe(claims);
  expect([await resultsOf(await submit(whoami)), bank.refreshes]).toEqual([[ALICE], refreshes + 1]);
  await cluster.client.abort(cutOff.submissionId);
  await cluster.settled(cutOff);
});

test('killed after a revocation commits: the server is still told', async () => {
  const [{ id }] = (await cluster.client.grants()).grants;
  await cluster.killed('after', 'oauth_revoke', () => cluster.client.revokeGrant(id));
  await eventually(() => bank.revoked.includes('refresh_token'));
  expect((await cluster.client.grants()).grants).toEqual([]);
});

test('killed before and after a code is claimed: the same address still completes the consent', async () => {
  const { redeemed } = bank;
  const receipt = await submit(connect, whoami);
  const cameBackTo = await visit((await cluster.untilRequests(receipt))[0], 'alice');
  const impatient = createClient({ baseUrl: cluster.url, retries: 0 });
  for (const phase of ['before', 'after'])
    await cluster.killed(phase, 'oauth_claim', () => impatient.completeConsent(cameBackTo).catch(() => {}));
  expect(await endClaims('oauthConsents')).toBe(1);
  expect(await cluster.client.completeConsent(cameBackTo)).toMatchObject({ granted: true });
  expect([(await resultsOf(receipt))[1], bank.redeemed]).toEqual([ALICE, redeemed + 1]);
});
