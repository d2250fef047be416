import { expect, test } from '@jest/globals';
import { defineSubagent } from 'perdure';
import { mcpToolkit } from 'perdure/mcp';
import { checkEndpoint } from '../../../features/mcp/oauth/authority.js';
import { seal, unseal } from '../../../features/mcp/oauth/seal.js';
import { ServerLink } from '../../../features/mcp/pool.js';
import { loadSdk } from '../../../features/mcp/transport.js';
import { apiKeys, bearer, clientsOf, firstRequest, keyOf, refusal } from '../../api/auth/support.js';
import { eventually, gate } from '../../support/stack.js';
import { everythingIn } from '../retention/support.js';
import { agentWith } from './caller.js';
import { serveModern } from './modern-server.js';
import { OAUTH, serveWithOAuth, visit } from './oauth-server.js';
import { afterwards, seenIn, startWith } from './support.js';

const [connect, whoami, pay] = [[['connect_bank']], [['bank_whoami']], [['bank_pay']]];
const error = (part) => ({ error: expect.stringContaining(part) });
const ALICE = 'alice with Bearer [redacted]';

async function start(oauth: any = true, config = {}) {
  const server = await serveWithOAuth();
  afterwards(server.close);
  const toolkit = mcpToolkit({ name: 'bank', url: server.url, oauth });
  const stack = await startWith(toolkit, { oauth: OAUTH, auth: { apiKeys }, ...config });
  const people = clientsOf(stack.url);
  const { owner } = people;
  const submit = (...turns) => owner.submit('caller', JSON.stringify(turns));
  const seen = async ({ submissionId }) => seenIn(await owner.settlement(submissionId));
  const consent = async (receipt) =>
    owner.completeConsent(await visit(await firstRequest(owner, receipt), 'alice'));
  async function connected() {
    const receipt = await submit(connect);
    await consent(receipt);
    await seen(receipt);
  }
  const run = async (...turns) => seen(await submit(...turns));
  return { ...stack, ...people, server, submit, seen, run, consent, connected };
}

test('only the principal who was asked completes a consent, once, and every Run of theirs goes on', async () => {
  const { server, submit, seen, run, owner, colleague, operator, rival, backend, logs, url } = await start();
  expect((await run()).tools).toEqual(['connect_bank']);
  const [first, second] = [await submit(connect, whoami), await submit(connect, whoami)];
  const request = await firstRequest(owner, first);
  await firstRequest(owner, second);
  expect(request).toMatchObject({ kind: 'consent', for: 'owner', about: expect.stringContaining('read') });
  expect(await refusal(owner.respond(request.id, { granted: true }))).toBe('invalid_input');

  const forwarded = await visit(request, 'bob');
  for (const other of [colleague, operator, rival])
    expect(await refusal(other.completeConsent(forwarded))).toBe('conflict');
  const cameBackTo = await visit(request, 'alice');
  await expect(owner.completeConsent(cameBackTo.replace('iss=http', 'iss=https'))).rejects.toThrow(
    'not from',
  );
  expect(server.redeemed).toBe(0);

  const clicks = await Promise.all([
    owner.completeConsent(cameBackTo),
    owner.completeConsent(` ${cameBackTo}\n`),
  ]);
  expect(clicks).toEqual(Array(2).fill({ granted: true, requestId: request.id, threadId: first.threadId }));
  expect(server.redeemed).toBe(1);
  for (const receipt of [first, second])
    expect(await seen(receipt)).toMatchObject({
      tools: ['bank_whoami', 'bank_pay'],
      results: [expect.any(String), ALICE],
    });
  expect(seenIn(await colleague.run('caller', '[]')).tools).toEqual(['connect_bank']);

  const exported = await fetch(`${url}/v1/threads/${first.threadId}/export`, {
    headers: bearer(keyOf('operator')),
  });
  const kept = JSON.stringify([await everythingIn(backend.store), logs, await exported.text()]);
  expect(kept).toContain('oauth_grants');
  expect(kept).not.toContain('mandrake');
  await owner.eraseThread(first.threadId);
  expect((await everythingIn(backend.store)).oauth_consents).toHaveLength(1);
});

test('a call that lacks a scope waits for a wider consent, and then runs once', async () => {
  const { server, connected, submit, seen, consent, owner, operator } = await start();
  await connected();
  const aborted = await submit(pay);
  await firstRequest(owner, aborted);
  await owner.abort(aborted.submissionId);
  await owner.settlement(aborted.submissionId);
  expect((await operator.requests()).requests).toEqual([]);

  const receipt = await submit(pay);
  await consent(receipt);
  expect([(await seen(receipt)).results, server.paid]).toEqual([['Payment 1'], ['alice']]);
  expect((await owner.grants()).grants).toMatchObject([{ server: 'bank', scope: 'read pay' }]);
});

test('a consent that is declined, here or at the server, is told to the model', async () => {
  const { submit, seen, owner } = await start();
  const [here, there] = [await submit(connect), await submit(connect)];
  const declined = await firstRequest(owner, here);
  await owner.respond(declined.id, { granted: false });
  await expect(owner.completeConsent(await visit(declined, 'alice'))).rejects.toThrow('no longer wanted');
  const cameBackTo = await visit(await firstRequest(owner, there), 'unwilling');
  expect(await owner.completeConsent(cameBackTo)).toMatchObject({ granted: false });
  for (const receipt of [here, there])
    expect((await seen(receipt)).results).toEqual([error('has not connected')]);
});

test('an expired token is refreshed once for all Runs, and an outage costs no grant', async () => {
  const { server, connected, run, submit, owner, logs, backend } = await start();
  await connected();
  server.expire('access');
  const release = gate();
  server.beforeRefresh = () => release.opened;
  const runs = [run(whoami), run(whoami), run(whoami, whoami)];
  await eventually(
    async () =>
      (await everythingIn(backend.store)).events.filter(({ type }) => type === 'effect_intent').length === 3,
  );
  release.open();
  expect((await Promise.all(runs)).flatMap(({ results }) => results)).toEqual(Array(4).fill(ALICE));
  expect(server.refreshes).toBe(1);

  server.expire('access');
  server.isDown = true;
  expect((await run(whoami)).results).toEqual([error('not sent')]);
  server.isDown = false;
  expect((await run(whoami)).results).toEqual([ALICE]);

  server.expire('access');
  server.expire('refresh');
  expect(await firstRequest(owner, await submit(whoami))).toMatchObject({
    kind: 'consent',
    tool: 'bank_whoami',
  });
  expect(JSON.stringify([await everythingIn(backend.store), logs])).not.toContain('mandrake');
});

test.each([
  [200, 'bad_refresh_token'],
  [400, 'invalid_request'],
  [401, 'token_revoked'],
])('a refresh token that is refused with HTTP %s and %s has the person asked again', async (status, code) => {
  const { server, connected, submit, consent, seen } = await start();
  await connected();
  server.expire('access');
  server.refreshReply = [status, { error: code }];
  const receipt = await submit(whoami);
  await consent(receipt);
  expect((await seen(receipt)).results).toEqual([ALICE]);
});

test("a rate limit or a proxy's refusal costs no grant", async () => {
  const { server, connected, run } = await start();
  await connected();
  server.expire('access');
  for (const reply of [
    [429, { error: 'rate_limited' }],
    [403, 'Blocked'],
  ]) {
    server.refreshReply = reply;
    expect((await run(whoami)).results).toEqual([error('not sent')]);
  }
  server.refreshReply = undefined;
  expect((await run(whoami)).results).toEqual([ALICE]);
});

test('a staff-only toolkit asks staff for their consent, and fails at once for a customer, who could not see it', async () => {
  const server = await serveWithOAuth();
  afterwards(server.close);
  const bank = mcpToolkit({ name: 'bank', url: server.url, oauth: true });
  const clerk = defineSubagent({
    name: 'clerk',
    description: '',
    audience: 'staff',
    agent: agentWith('clerk', bank),
  });
  const agents = [agentWith('caller', { ...bank, audience: 'staff' }, clerk)];
  const { url } = await startWith(bank, { agents, oauth: OAUTH, auth: { apiKeys } });
  const { owner, both: staff } = clientsOf(url);
  const delegate = [['clerk', { input: JSON.stringify([connect]) }]];
  for (const batch of [connect, delegate])
    expect((await owner.run('caller', JSON.stringify([batch]))).output).toContain('for staff only');

  const receipt = await staff.submit('caller', JSON.stringify([connect, whoami]));
  await staff.completeConsent(await visit(await firstRequest(staff, receipt), 'alice'));
  expect(seenIn(await staff.settlement(receipt.submissionId)).results[1]).toBe(ALICE);
});

test("a Run with a new token does not get the refusal of another Run's old one", async () => {
  const server = await serveModern({ whoami: () => {} });
  afterwards(server.close);
  const [arrived, release] = [gate(), gate()];
  server.intercept = async (_message, response, { headers }) => {
    if (headers.authorization === 'Bearer new') return false;
    arrived.open();
    await release.opened;
    return response.writeHead(401).end();
  };
  const lease: any = { target: { url: server.url, headers: {} }, grantedAt: 'once' };
  const link = new ServerLink(await loadSdk(), lease);
  afterwards(() => link.close());
  const listWith = (token) => {
    link.carry(token);
    return link.tools(new AbortController().signal);
  };
  const first = listWith('old');
  await arrived.opened;
  const second = listWith('new');
  release.open();
  for (const listing of await Promise.all([first, second])) expect([...listing.keys()]).toEqual(['whoami']);
});

test('the claim of a process that was lost while refreshing is waited out', async () => {
  const { server, connected, run, backend } = await start();
  await connected();
  const claimedUntil = new Date(Date.now() + 300).toISOString();
  await backend.store.db.updateTable('oauthGrants').set({ claimedUntil }).execute();
  server.expire('access');
  expect([(await run(whoami)).results, server.refreshes]).toEqual([[ALICE], 1]);
});

test('a token that is about to run out is refreshed before it is sent', async () => {
  const { server, submit, consent, seen } = await start();
  const receipt = await submit(connect, whoami);
  server.expiresIn = 0.001;
  server.beforeRefresh = () => Object.assign(server, { expiresIn: 3600 });
  await consent(receipt);
  expect([(await seen(receipt)).results[1], server.refreshes]).toEqual([ALICE, 1]);
});

test("a chat shows the link and goes on after it, and another principal's link is not shown", async () => {
  const { url, owner, operator } = await start();
  const message = {
    id: 'm1',
    role: 'user',
    parts: [{ type: 'text', text: JSON.stringify([connect, whoami]) }],
  };
  const body = JSON.stringify({ id: 'chat', messages: [message] });
  const reply = await fetch(`${url}/v1/agents/caller/chat`, {
    method: 'POST',
    headers: bearer(keyOf('owner')),
    body,
  });
  let streamed = '';
  let link;
  for await (const text of reply.body.pipeThrough(new TextDecoderStream())) {
    streamed += text;
    const part = /^data: (.*"data-request".*)\n/m.exec(streamed);
    if (!part || link) continue;
    link = JSON.parse(part[1]).data;
    await owner.completeConsent(await visit(link, 'alice'));
  }
  expect([link.kind, streamed]).toEqual(['consent', expect.stringContaining(ALICE)]);

  // The model's first reply calls nothing, so the next Submission in this Thread makes the second batch.
  const { threadId } = await owner.run('caller', JSON.stringify([null, connect]));
  const receipt = await operator.submit('caller', 'Again', { threadId });
  expect((await firstRequest(operator, receipt)).url).toContain('/authorize');
  expect((await firstRequest(owner, receipt)).url).toBeUndefined();
});

test("a grant is its principal's or an operator's to revoke, which erases it and tells the server", async () => {
  const { server, connected, run, owner, colleague, operator, rival, backend } = await start();
  await connected();
  const [{ id }] = (await operator.grants({ principal: 'owner' })).grants;
  for (const other of [colleague, rival])
    expect([(await other.grants()).grants, await other.revokeGrant(id)]).toEqual([[], { revoked: false }]);
  expect(await owner.revokeGrant(id)).toEqual({ revoked: true });
  expect((await run()).tools).toEqual(['connect_bank']);
  await eventually(() => server.revoked.length === 2);
  await eventually(async () => !(await everythingIn(backend.store)).outbox);
  expect((await everythingIn(backend.store)).oauth_grants).toBeUndefined();
});

test("a client's secret goes only to its issuer, and a config without `oauth` is told what to add", async () => {
  const pinned = await start({ clientId: 'a', clientSecret: 'b', issuer: 'http://127.0.0.1:1' });
  expect((await pinned.run(connect)).results).toEqual([error('not `oauth.issuer`')]);
  const unset = await start(true, { oauth: undefined });
  const { failure } = await unset.operator.run('caller', '[]');
  expect(failure.message).toContain('Add `oauth: { secret, redirectUrl }`');
  const toolkit = (options) => () => mcpToolkit({ name: 'bank', url: 'https://bank.invalid', ...options });
  expect(toolkit({ oauth: { clientId: 'a', clientSecret: 'b' } })).toThrow('Needs `clientId` and `issuer`');
  expect(toolkit({ url: 'http://bank.invalid', oauth: true })).toThrow('Must be https');
});

test.each(['http://auth.invalid/token', 'https://localhost/token', 'javascript:void(0)'])(
  "a remote server's metadata may not name %s",
  (endpoint) => expect(() => checkEndpoint('https://bank.invalid', endpoint)).toThrow('must be https'),
);

test('a sealed value opens under any listed secret, and only in its own row', async () => {
  const under = (...secret) => ({ ...OAUTH, clientName: '', secret });
  const sealed = await seal(under('old'), 'row', { token: 1 });
  expect(await unseal(under('new', 'old'), 'row', sealed)).toEqual({ token: 1 });
  expect(await unseal(under('new'), 'row', sealed)).toBeUndefined();
  expect(await unseal(under('old'), 'other row', sealed)).toBeUndefined();
});
