import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { everythingIn } from '../retention/support.js';
import { bearer, keyOf } from './support.js';
import { bodies, ON_ANY_THREAD_ID, OPEN_TO_ANYONE, parameters, queries } from './walk-requests.js';
import { SECRET, startWorld } from './walk-world.js';

const STREAM_READ_MS = 200;

let world, calls;

function missing(route, what): never {
  throw new Error(`The walk cannot call ${route}. In test/tenants/walk-requests.ts, add ${what}`);
}

/** The requests for one route: plain, as a stream if it is one, and with each filter that it has. */
function callsOf(method, path, operation) {
  const route = `${method} ${path}`;
  const url = path.replace(/([^/]+)\/\{\w+\}/g, (key, before) => {
    const value =
      parameters(world)[key] ?? missing(route, `'${key}' to \`parameters\`, made in walk-world.ts`);
    return `${before}/${encodeURIComponent(value)}`;
  });
  const body =
    operation.requestBody &&
    JSON.stringify(bodies(world)[route] ?? missing(route, `'${route}' to \`bodies\``));
  if (operation.security?.length === 0 && !OPEN_TO_ANYONE.includes(route))
    missing(route, 'it to `OPEN_TO_ANYONE`');
  const namesOwn = Object.values<string>(world.ids).some((id) => `${url}${body}`.includes(id));
  const plain = { route, method, url, body, namesOwn, role: operation['x-role'], accept: 'application/json' };
  const filters = operation.parameters.filter((each) => each.in === 'query' && each.name in queries(world));
  return [
    plain,
    ...(JSON.stringify(operation.responses).includes('text/event-stream')
      ? [{ ...plain, accept: 'text/event-stream' }]
      : []),
    ...filters.map(({ name }) => ({ ...plain, url: `${url}?${name}=${queries(world)[name]}` })),
  ];
}

async function send({ method, url, body, accept }, headers) {
  const response = await fetch(world.stack.url + url, { method, body, headers: { accept, ...headers } });
  const isStream = response.headers.get('content-type')?.includes('event-stream');
  let text = '';
  const into = new WritableStream({ write: (chunk) => void (text += Buffer.from(chunk).toString()) });
  await response.body
    ?.pipeTo(into, isStream ? { signal: AbortSignal.timeout(STREAM_READ_MS) } : {})
    .catch(() => {});
  return { status: response.status, text };
}

const acmeRows = async () =>
  Object.entries(await everythingIn(world.stack.backend.store, 'acme'))
    .filter(([table]) => table !== 'outbox')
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
    const { status, text } = await send(call, headers);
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
  world = await startWorld();
  const { paths }: any = await (await fetch(`${world.stack.url}/openapi.json`)).json();
  // Reads come first, and what opens a Thread or deletes something last, so that each call finds its target.
  const order = ({ method, route }) => {
    if (method === 'GET') return 0;
    if (method === 'DELETE') return route.includes('/threads/') ? 3 : 2;
    return ON_ANY_THREAD_ID.includes(route) ? 4 : 1;
  };
  calls = Object.entries<any>(paths)
    .flatMap(([path, methods]) =>
      Object.entries(methods).flatMap(([method, operation]) =>
        callsOf(method.toUpperCase(), path, operation),
      ),
    )
    .sort((a, b) => order(a) - order(b));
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
    const name = call.role === 'operator' || call.route.endsWith('/response') ? 'operator' : 'owner';
    const { status, text } = await send(call, bearer(keyOf(name)));
    // An earlier call may have left its target busy or closed.
    if (status >= 300 && (status !== 409 || call.method === 'GET')) refused.push(`${call.route}: ${text}`);
  }
  expect(refused).toEqual([]);
});

test('a route that the walk cannot call says what to add', () => {
  expect(() => callsOf('GET', '/v1/widgets/{id}', {})).toThrow("add 'widgets/{id}' to `parameters`");
  expect(() => callsOf('POST', '/v1/widgets', { requestBody: {} })).toThrow(
    "add 'POST /v1/widgets' to `bodies`",
  );
});
