// Reads manuals that Debian's packages install: bzip2-doc, distro-info-data, libtasn1-doc, shared-mime-info, and
// nodejs-doc unless Node came with its own.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { extract, LIMITS } from '../../../features/reader/extraction/extract.js';
import { FetchSettings, guardedFetch } from '../../../features/reader/index.js';
import { resultText } from '../../../shared/conversation/shown-result.js';
import { startCluster } from '../../support/crash.js';
import { eventually } from '../../support/stack.js';
import { HANDBOOK, pdfOfStreams, reachOnly, startServer } from './support.js';

const SELF_SIGNED =
  'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=docs.test -keyout - -out -';
const installed = (path) => readFileSync(`/usr/share/${path}`);

/** The path, the query, words that the quote must hold, and where the Citation must lead. */
const FACTS = [
  [
    '/fs.html',
    'default highWaterMark of fs.createReadStream',
    '`64 * 1024`',
    /#file\w*createreadstream|#fscreatereadstream/,
  ],
  ['/fs.html', 'fs.watchFile default interval', '`5007`', /#fswatchfile/],
  ['/fs.html', 'version in which fs.cp was added', 'Added in: v16.7.0', /#fs(promises)?cp/],
  ['/fs.html', 'how many characters does mkdtemp append', 'six random characters', /mkdtemp/],
  ['/bzip2.html', 'memory needed for decompression', '100k + ( 4 x block size )', /#memory-management$/],
  ['/bzip2.pdf', 'default value of workFactor', 'default value of 30', /#page=16$/],
  ['/bzip2.pdf', 'how many bits mark the boundary of a block', '48-bit pattern', /#page=(9|10)$/],
  ['/libtasn1.pdf', 'maximum length of identifier names', 'ASN1_MAX_NAME_SIZE', /#page=7$/],
  ['/mime.pdf', 'default priority of magic rules', 'default priority value is 50', /#page=[45]$/],
  ['/debian.csv', 'when was bookworm released', '12,Bookworm,bookworm,2021-08-14,2023-06-10', /debian\.csv$/],
] as const;

const taskFor = ([path, query, fact]: (typeof FACTS)[number]) => ({
  url: `https://docs.test${path}`,
  query,
  fact,
});
const oneLine = (text) => text.replace(/\s*\n\s*/g, ' ');

let server, cluster, folder;
let onDeadlyPage = () => false;
beforeAll(async () => {
  const pem = execFileSync(
    'openssl',
    [...SELF_SIGNED.split(' '), '-addext', 'subjectAltName=DNS:docs.test'],
    { stdio: 'pipe' },
  );
  folder = mkdtempSync(join(tmpdir(), 'perdure-reader-'));
  writeFileSync(join(folder, 'ca.pem'), pem);
  const routes = {
    '/fs.html': ['text/html', installed('doc/nodejs/api/fs.html')],
    '/bzip2.html': ['text/html', installed('doc/bzip2/manual.html')],
    '/bzip2.pdf': ['application/pdf', installed('doc/bzip2/manual.pdf.gz'), { 'content-encoding': 'gzip' }],
    '/libtasn1.pdf': ['application/octet-stream', installed('doc/libtasn1-doc/libtasn1.pdf')],
    '/mime.pdf': ['application/pdf', installed('doc/shared-mime-info/shared-mime-info-spec.pdf')],
    '/debian.csv': ['text/csv', installed('distro-info/debian.csv')],
    '/deadly': (_request, response) => onDeadlyPage() || response.end('All is well.'),
  };
  server = await startServer(routes, pem);
  const env = { SITE_PORT: `${server.port}`, NODE_EXTRA_CA_CERTS: join(folder, 'ca.pem') };
  cluster = await startCluster('test/features/reader/researcher.config.ts', { env });
});
afterAll(async () => {
  await cluster.stop().finally(server.stop);
  rmSync(folder, { recursive: true });
});

let bytesSoFar = 0;
test.each(FACTS)('%s: "%s" is cited with the right quote, in under 8,000 tokens', async (...row) => {
  const [, , fact, place] = row;
  const { output, citations, threadId } = await cluster.client.run(
    'researcher',
    JSON.stringify(taskFor(row)),
  );
  expect(output).toBe('Found.');
  expect(oneLine(citations[0].quote)).toContain(fact);
  expect(citations[0].url).toMatch(place);
  const [{ elements, data }] = await cluster.events(threadId, 'tool_output');
  const shown = elements.map((element) => ({ number: 1, partOf: 1, element }));
  const text = resultText({ elements: shown, data, handle: null, text: null, error: null, images: [] });
  const bytes = Buffer.byteLength(text);
  // No tokenizer makes more tokens than there are bytes.
  expect(bytes).toBeLessThan(6000);
  // These texts have over 3 bytes to a token, so all ten together stay under 8,000 too.
  bytesSoFar += bytes;
  expect(bytesSoFar).toBeLessThan(24_000);
});

test('killed in the middle of a fan-out: every fact is still cited, and no person is asked', async () => {
  const { worker } = cluster;
  const { pid } = worker.process;
  const tasks = [
    ...FACTS.slice(4, 8).map(taskFor),
    { url: 'https://docs.test/deadly', fact: 'All is well.' },
  ];
  onDeadlyPage = () => {
    onDeadlyPage = () => false;
    void worker.kill();
    return true;
  };
  const receipt = await cluster.client.submit('lead', JSON.stringify(tasks));
  await worker.process.exited;
  await worker.start();
  const { outcome, citations } = await cluster.settled(receipt);
  expect([outcome, worker.process.pid === pid]).toEqual(['completed', false]);
  expect(citations.map(({ quote, url }) => [oneLine(quote), url.split('#')[0]])).toEqual(
    tasks.map(({ fact, url }) => [expect.stringContaining(fact), url]),
  );
  expect(server.hits.filter((hit) => hit.endsWith('/deadly'))).toHaveLength(2);
  expect(await cluster.backend.store.db.selectFrom('requests').selectAll().execute()).toEqual([]);
});

test('a certificate that is not trusted is refused for good', () => {
  const settings = FetchSettings.parse({ network: { mode: 'PublicWeb' }, ...reachOnly(server.port) });
  return expect(guardedFetch(settings, 'https://docs.test/debian.csv')).rejects.toMatchObject({
    name: 'ToolError',
    message: expect.stringContaining('certificate'),
  });
});

test('a document that takes too much is refused, and the next one is read', async () => {
  const page = (html) =>
    ({ kind: 'html', html, url: 'http://docs.test/', whole: false, links: false }) as const;
  const twiceDeflated = deflateSync(deflateSync(Buffer.alloc(400 * 2 ** 20, ' '), { level: 1 }));
  const swelling = {
    kind: 'pdf',
    bytes: pdfOfStreams([twiceDeflated], '/Filter[/FlateDecode/FlateDecode]'),
  } as const;
  await expect(extract(swelling, undefined, { ...LIMITS, memoryBytes: 300 * 2 ** 20 })).rejects.toThrow(
    '300 MiB of memory',
  );
  await expect(
    extract(page('<ul><li>a'.repeat(100_000)), undefined, { ...LIMITS, cpuMs: 1000 }),
  ).rejects.toThrow('1 s of CPU');
  await expect(extract(page(`${'<span>'.repeat(30_000)}Deep`))).rejects.toThrow('nested too deeply');
  await expect(
    extract(page('<ul><li>a'.repeat(100_000)), { signal: AbortSignal.timeout(200) }),
  ).rejects.toThrow('aborted');
  const cut = await extract({ kind: 'pdf', bytes: HANDBOOK }, undefined, { ...LIMITS, characters: 10 });
  expect(cut).toMatchObject({
    parts: [{ text: '# Handbook' }],
    notes: ['Only the first 10 characters were read'],
  });
});

test('an extraction process ends with its worker', async () => {
  await cluster.client.run('researcher', JSON.stringify(taskFor(FACTS[8])));
  const children = execFileSync('pgrep', ['-P', `${cluster.worker.process.pid}`])
    .toString()
    .trim()
    .split('\n');
  await cluster.worker.kill();
  const isRunning = (pid) => /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid]).stdout.toString());
  await eventually(() => !children.some(isRunning));
});
