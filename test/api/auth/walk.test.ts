import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { everythingIn } from '../../features/retention/support.js';
import { bearer, keyOf } from './support.js';
import { callsOf, everyCall, send } from './walk-calls.js';
import { ON_ANY_THREAD_ID, OPEN_TO_ANYONE } from './walk-requests.js';
import { SECRET, startWorld } from './walk-world.js';

const PRICE = { input: 1, output: 1 };

let world, calls;

const acmeRows = async () =>
  Object.entries(await everythingIn(world.stack.backend.store, 'acme'))
    .filter(([table]) => !['outbox', 'counted_threads'].includes(table))
    .flatMap(([table, rows]) => rows.map((row) => `${table} ${JSON.stringify(row)}`));

/** Makes every call, and returns what went wrong. `expected` gives a call's statuses, or nothing for any below 500. */
async function walk(headers, expected) {
  const marks = [SECRET, ...Object.values<string>(world.ids)];
  const ownersRows = async () =>
    (await acmeRows()).filter((row) => marks.some((mark) => row.includes(mark))).sort();
  const before = await ownersRows();
  const faults: string[] = [];
  const sent = new Set<string>();
  for (const call of calls) {
    const { status, text } = await send(world, call, headers);
    if (!(expected(call)?.includes(status) ?? (status < 500 && status !== 400)))
      faults.push(`${call.route} answered ${status}: ${text.slice(0, 200)}`);
    // A refusal may repeat an id that it was sent.
    for (const mark of marks.slice(1)) if (`${call.url}${call.body}`.includes(mark)) sent.add(mark);
    const isEcho = (mark) => sent.has(mark) && (status >= 400 || ON_ANY_THREAD_ID.includes(call.route));
    for (const mark of marks)
      if (text.includes(mark) && !isEcho(mark)) faults.push(`${call.route} gave away ${mark}`);
  }
  expect(await ownersRows()).toEqual(before);
  return faults;
}

beforeAll(async () => {
  world = await startWorld({ spendingCaps: {}, prices: { scripted: PRICE, small: PRICE } });
  calls = await everyCall(world);
});
afterAll(() => world.stop());

test.each([
  ['no credentials', {}],
  ['a key that is not valid', bearer(keyOf('unknown'))],
])('with %s, every route answers 401', async (_name, headers) => {
  expect(await walk(headers, () => [401])).toEqual([]);
});

test.each(['roleless', 'colleague'])(
  "the tenant's own %s gets nothing of the owner's, and no route beyond its role",
  async (name) => {
    const lacks = (role) => role && (name === 'roleless' || role !== 'submitter');
    const expected = ({ role, namesOwn }) => (lacks(role) ? [403] : namesOwn ? [403, 404] : undefined);
    expect(await walk(bearer(keyOf(name)), expected)).toEqual([]);
  },
);

test("another tenant's operator, with the owner's very id, gets nothing from any route", async () => {
  const expected = ({ route, namesOwn }) =>
    namesOwn && !ON_ANY_THREAD_ID.includes(route) ? [404] : undefined;
  expect(await walk(bearer(keyOf('rival')), expected)).toEqual([]);
});

test('the same calls get through for those who are entitled, so the refusals above were for who asked', async () => {
  const refused: string[] = [];
  const hasTarget = ({ route }) => world.hasIndex || !route.includes('/memories/{name}/index');
  for (const call of calls.filter(({ route }) => !OPEN_TO_ANYONE.includes(route)).filter(hasTarget)) {
    const name =
      call.role === 'operator' || call.route.startsWith('POST /v1/requests/') ? 'operator' : 'owner';
    const { status, text } = await send(world, call, bearer(keyOf(name)));
    // An earlier call may have left its target busy or closed.
    if (status >= 300 && (status !== 409 || call.method === 'GET')) refused.push(`${call.route}: ${text}`);
  }
  expect(refused).toEqual([]);
});

test('a route that the walk cannot call says what to add', () => {
  expect(() => callsOf(world, 'GET', '/v1/widgets/{id}', {})).toThrow("add 'widgets/{id}' to `parameters`");
  expect(() => callsOf(world, 'POST', '/v1/widgets', { requestBody: {} })).toThrow(
    "add 'POST /v1/widgets' to `bodies`",
  );
});
