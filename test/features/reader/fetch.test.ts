import { brotliCompressSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { FetchSettings, guardedFetch } from '../../../features/reader/index.js';
import { PUBLIC, reachOnly, startServer } from './support.js';

let server;
const dialled: string[] = [];
beforeAll(async () => {
  server = await startServer({
    '/ok': ['text/plain', 'Fine.'],
    '/gzip': ['text/plain', gzipSync('Fine.'), { 'content-encoding': 'gzip' }],
    '/br': ['text/plain', brotliCompressSync('Fine.'), { 'content-encoding': 'br' }],
    '/packed': ['text/plain', gzipSync(Buffer.alloc(2 ** 21)), { 'content-encoding': 'gzip' }],
    '/loop': (_request, response) => response.writeHead(301, { location: '/loop' }).end(),
    '/busy': (_request, response) => response.writeHead(503).end(),
    '/stalls': (_request, response) => response.write('Half'),
    '/cut': (_request, response) =>
      response.writeHead(200, { 'content-length': 100 }).write('Half', () => response.destroy()),
    '/cut-gzip': [
      'text/plain',
      gzipSync('Fine. '.repeat(100)).subarray(0, 22),
      { 'content-encoding': 'gzip' },
    ],
  });
});
afterAll(() => server.stop());
beforeEach(() => {
  dialled.length = 0;
  server.hits.length = 0;
});

function get(url, options = {}, signal?) {
  const settings = { network: { mode: 'PublicWeb' }, ...reachOnly(server.port, dialled), ...options };
  return guardedFetch(FetchSettings.parse(settings), url, signal);
}
const failure = (...args: [any, any?, any?]) =>
  get(...args).then(
    () => 'It was fetched',
    ({ name, message }) => `${name}: ${message}`,
  );

test.each(['/ok', '/gzip', '/br', '/redirect?to=/ok'])(
  '%s is read from the address that was checked',
  async (path) => {
    const { bytes, url } = await get(`http://docs.test${path}#part`);
    expect([bytes.toString(), url.hash]).toEqual(['Fine.', '#part']);
    expect(new Set(dialled)).toEqual(new Set([PUBLIC]));
  },
);

test.each(['inner.test', 'mixed.test', 'localhost', '127.0.0.1', '0x7f.1', '[::1]', '[::ffff:127.0.0.1]'])(
  'PublicWeb refuses %s, also behind a redirect',
  async (host) => {
    expect(await failure(`http://${host}/ok`)).toMatch(/^ToolError: .*not a public address/);
    expect(dialled).toEqual([]);
    expect(await failure(`http://docs.test/redirect?to=http://${host}/ok`)).toMatch(/not a public address/);
    expect(server.hits).toEqual(['docs.test/redirect']);
  },
);

test('a name that turns private between two requests is refused the second time', async () => {
  const answers = [[PUBLIC], ['10.0.0.7']];
  const resolve = async () => answers.shift();
  expect(await failure('http://docs.test/redirect?to=/ok', { resolve })).toMatch(/not a public address/);
  expect(dialled).toEqual([PUBLIC]);
});

test('ExactHosts refuses other hosts and plain HTTP, and Unrestricted refuses no address', async () => {
  const network = { mode: 'ExactHosts', hosts: ['docs.test'] };
  for (const url of ['https://other.test/ok', 'http://docs.test/ok', 'https://docs.test:8443/ok'])
    expect(await failure(url, { network })).toMatch(/^ToolError: .*is not allowed/);
  expect(dialled).toEqual([]);
  expect(await failure('http://inner.test/ok', { network: { mode: 'Unrestricted' } })).toBe('It was fetched');
});

test('an address that never answers does not keep the next from being used', async () => {
  const { dial } = reachOnly(server.port);
  const options = {
    resolve: async () => ['2606:2800::1', PUBLIC],
    dial: (address) => (address === PUBLIC ? dial(address) : new Promise(() => {})),
  };
  expect(await failure('http://docs.test/ok', options)).toBe('It was fetched');
});

test.each([
  ['/gone', {}, /^ToolError: The server answered 404/],
  ['/loop', {}, /^ToolError: It redirects more than 10 times/],
  ['/redirect?to=ftp://docs.test/a', {}, /^ToolError: It redirects to "ftp:.*Only an http: or https: URL/],
  ['/redirect?to=http://u:p@docs.test/ok', {}, /^ToolError: .*no user name or password/],
  ['/packed', { limits: { maxBytes: 2 ** 20 } }, /^ToolError: .*larger than the limit of 1 MiB/],
  ['/stalls', { limits: { timeout: 50 } }, /^ToolError: The download took more than 0.05 s/],
  ['/ok', { limits: { timeout: 50 }, resolve: () => new Promise(() => {}) }, /took more than/],
  ['/cut-gzip', {}, /could not be read/],
  // These may pass, so they are no ToolErrors.
  ['/busy', {}, /^Error: .*503/],
  ['/cut', {}, /^Error: docs.test could not be read/],
])('%s is an error, and never part of a document', async (path, options, error) =>
  expect(await failure(`http://docs.test${path}`, options)).toMatch(error),
);
