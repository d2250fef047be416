import { expect, test } from '@jest/globals';
import { readGrant, signGrant } from '../../../features/links/token.js';
import { call } from '../../activities/runs/support.js';
import { LINK_SECRET, useDesk } from '../../activities/tools/claims-desk.js';
import { bearer, refusal } from '../../api/auth/support.js';
import { everythingIn } from '../retention/support.js';

const desk = useDesk('ephemeral');

async function send(path, token, body?) {
  const post = body && { method: 'POST', body: JSON.stringify(body) };
  const response = await fetch(desk.stack.url + path, { headers: bearer(token), ...post });
  return { ...((await response.json()) as any), http: response.status };
}
const read = (token) => send('/v1/request-link', token);
const answer = (token, payload) => send('/v1/request-link/response', token, { payload });

async function asking(name, input = { cents: 5 }, how?) {
  const run = await desk.start([call(name, input)], how);
  return { run, id: (await run.request()).id };
}

test('opening a link decides nothing, a double click decides once, and its token is kept nowhere', async () => {
  const { run, id } = await asking('pay_adjusted');
  const { url, token } = await desk.operator.createRequestLink(id, { for: 'ada@example.com' });
  expect(url).toBe(`${desk.stack.url}/#/answer/${token}`);
  expect((await fetch(url)).status).toBe(200);
  expect((await send('/v1/request-link/response', token)).http).toBe(404);
  expect(await read(token)).toMatchObject({
    for: 'ada@example.com',
    request: { id, status: 'open', about: 'Fraud?' },
  });
  expect((await answer(token, { approved: true, edits: { to: 'eve' } })).http).toBe(400);

  const payload = { approved: true, edits: { cents: 4 } };
  const clicks = await Promise.all([answer(token, payload), answer(token, payload)]);
  expect(clicks).toMatchObject([{ http: 200 }, { http: 200 }]);
  expect((await answer(token, { approved: false })).http).toBe(409);
  await run.output();
  expect(run.ran()).toMatchObject([{ cents: 4 }]);
  const { events } = await desk.operator.events(run.threadId);
  expect(events.filter((event) => event.type === 'input' && event.requestId)).toMatchObject([
    { principalId: 'ada@example.com', linkFrom: 'operator' },
  ]);
  const kept = [await everythingIn(desk.stack.backend.store, 'default'), desk.stack.logs];
  expect(JSON.stringify(kept)).not.toContain(token.split('.')[2]);
  expect(await refusal(desk.operator.createRequestLink(id))).toBe('conflict');
});

test('a link opens no other route, and one that is cut, altered or expired opens none', async () => {
  const [{ id }, other] = [await asking('pay'), await asking('pay')];
  const { token } = await desk.approver.createRequestLink(id);
  expect((await send(`/v1/requests/${id}`, token)).http).toBe(401);
  const [header, , signature] = token.split('.');
  const claims = (await desk.approver.createRequestLink(other.id)).token.split('.')[1];
  const links = { secret: [LINK_SECRET] };
  const expired = await signGrant(links, await readGrant(links, token), new Date(Date.now() - 1000));
  for (const [bad, why] of [
    [token.slice(0, -5), 'not valid'],
    [[header, claims, signature].join('.'), 'not valid'],
    [expired, 'has expired'],
  ])
    for (const reply of [await read(bad), await answer(bad, { approved: true })])
      expect(reply).toMatchObject({ http: 401, detail: expect.stringContaining(why) });
  expect((await readGrant({ secret: ['n'.repeat(32), LINK_SECRET] }, token)).requestId).toBe(id);
});

test('a link lasts three days, or as asked, up to thirty', async () => {
  const { id } = await asking('pay');
  const hours = async (options) =>
    Math.round(
      (Date.parse((await desk.approver.createRequestLink(id, options)).expiresAt) - Date.now()) / 3.6e6,
    );
  expect([await hours({}), await hours({ expiresIn: '2h' })]).toEqual([72, 2]);
  expect(await refusal(hours({ expiresIn: '31d' }))).toBe('invalid_input');
});

test('a link gives nothing that its maker lacks', async () => {
  const { customer, approver, adjuster, operator } = desk;
  const { id } = await asking('pay_adjusted');
  const tries = [
    customer.createRequestLink(id),
    approver.createRequestLink(id),
    adjuster.createRequestLink(id, { for: 'someone' }),
    adjuster.createRequestLink(id),
  ];
  expect(await Promise.all(tries.map(refusal))).toEqual(['forbidden', 'not_found', 'forbidden', 'allowed']);

  const own = await asking('pay_checked', undefined, { by: operator });
  expect(await refusal(operator.createRequestLink(own.id, { for: 'someone' }))).toBe('forbidden');
  const customers = await asking('pay_checked');
  expect(await refusal(operator.createRequestLink(customers.id, { for: 'customer' }))).toBe('forbidden');
  expect(await refusal(operator.createRequestLink((await asking('locate')).id))).toBe('conflict');
});

test('a clarification is answered by a link too', async () => {
  const { run, id } = await asking('ask_user', { question: 'Which day?' } as any);
  await answer((await desk.operator.createRequestLink(id, { for: 'customer' })).token, 'Monday');
  expect(await run.output()).toBe('Monday');
});
