import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { defineAgent, toolResult } from 'perdure';
import { fileTools, urlTools } from 'perdure/reader';
import { scriptedModel } from 'perdure/testing';
import { research } from '../../../examples/research/agent.js';
import { researchStandIn } from '../../../examples/research/stand-in.js';
import { calls, inOrder, serve, tool } from '../../shared/conversation/running.js';
import { file } from '../../shared/files/samples.js';
import { HANDBOOK, pdfOf, reachOnly, startServer } from './support.js';

const rows = Array.from({ length: 3000 }, (_, n) => `P-${n},${n % 97}`);
const CSV = ['part,stock', ...rows].join('\r\n');

let server;
beforeAll(async () => {
  let tries = 0;
  server = await startServer({
    '/terms': [
      'text/html',
      '<title>Terms</title><h1>Terms</h1><p>Be kind.<h2 id="rück gabe">Refunds</h2><p>They take 5 days.',
    ],
    '/handbook.pdf': ['application/pdf', HANDBOOK],
    '/stock': ['text/csv', CSV, { 'content-disposition': 'attachment' }],
    '/export': [
      'application/vnd.ms-excel',
      CSV,
      { 'content-disposition': 'attachment; filename="Q1 stock.csv"' },
    ],
    '/export2': [
      'application/octet-stream',
      CSV,
      { 'content-disposition': "attachment; filename=M_rz.csv; filename*=UTF-8''M%C3%A4rz.csv" },
    ],
    '/app': ['text/html', '<div id=root></div><script src=app.js></script>'],
    '/scan.pdf': ['application/pdf', pdfOf([])],
    '/flaky': (_request, response) => (tries++ === 0 ? response.destroy() : response.end('Back again.')),
  });
});
afterAll(() => server.stop());

const web = () => urlTools({ network: { mode: 'PublicWeb' }, ...reachOnly(server.port) });
const url = (path, more = {}) => ['url_read', { url: `http://docs.test${path}`, ...more }];
const outputs = (model) => model.requests.flatMap(({ results }) => results.map(({ output }) => output));
/** Cites the first passage of each result. */
const citeFirsts = ({ results }) =>
  results.map(({ output }) => `So ${/^\[\d+\](?= \w+_passage)/m.exec(output)?.[0] ?? ''}.`).join(' ');

test('a Citation has the title, the URL with its anchor or page, the section, and when it was read', async () => {
  const before = new Date().toISOString();
  const reads = calls(
    url('/terms', { query: 'refund', from: null, page: 0 }),
    url('/handbook.pdf', { query: 'How long are invoices kept?' }),
    url('/stock', { query: 'P-2500' }),
  );
  const { run } = await serve({ tools: [web()], citations: true }, inOrder(reads, citeFirsts));
  const { citations } = await run();
  expect(citations).toMatchObject([
    {
      title: 'Terms',
      url: 'http://docs.test/terms#r%C3%BCck%20gabe',
      document: 'http://docs.test/terms',
      section: 'Terms > Refunds',
      quote: '## Refunds\n\nThey take 5 days.',
    },
    { title: 'Handbook', url: 'http://docs.test/handbook.pdf#page=3', page: 3, section: 'Retention' },
    { title: 'stock', quote: expect.stringMatching(/^part,stock\n[^]*^P-2500,75$/m) },
  ]);
  expect(citations.filter(({ readAt }) => !(readAt >= before))).toEqual([]);
});

test('a download is read and cited under the name that its server gives it', async () => {
  const reads = calls(url('/export', { query: 'P-2500' }), url('/export2', { query: 'P-2500' }));
  const { run } = await serve({ tools: [web()], citations: true }, inOrder(reads, citeFirsts));
  const quote = expect.stringMatching(/^part,stock\n/);
  expect((await run()).citations).toMatchObject([
    { title: 'Q1 stock.csv', quote },
    { title: 'März.csv', quote },
  ]);
});

test('a reading starts at the anchor or the page that is asked for', async () => {
  const reads = calls(
    url('/terms#rück gabe'),
    url('/handbook.pdf#page=3'),
    url('/handbook.pdf', { page: 2 }),
  );
  const { run } = await serve({ tools: [web()], citations: true }, inOrder(reads, citeFirsts));
  expect((await run()).citations.map(({ section }) => section)).toEqual([
    'Terms > Refunds',
    'Retention',
    'Retention',
  ]);
});

test('reading on from `next` gives every row once, and no result is cut', async () => {
  const readOn = ({ results }) => {
    const from = results.length === 0 ? 0 : JSON.parse(results.at(-1).output.split('\n').at(-1)).next;
    return from === null ? 'Done.' : calls(url('/stock', { from }));
  };
  const { run, model } = await serve({ tools: [web()], policy: { maxResultBytes: 10_000 } }, readOn);
  await run();
  expect(outputs(model).length).toBeGreaterThan(3);
  expect(
    outputs(model)
      .join('\n')
      .match(/(?<=^> )P-.*/gm),
  ).toEqual(rows);
});

test('nothing to read is an error that says why, and a dropped connection is tried again', async () => {
  const reads = calls(url('/app'), url('/scan.pdf'), url('/terms', { query: 'zebra' }), url('/flaky'));
  const { run, model } = await serve({ tools: [web()] }, inOrder(reads, 'Done.'));
  await run();
  expect(model.requests[1].results).toMatchObject([
    { isError: true, output: expect.stringContaining('has no text. Its scripts were not run') },
    { isError: true, output: expect.stringContaining('may be scans: 1') },
    { output: expect.stringContaining('No passage has any of those words') },
    { output: expect.stringContaining('> Back again.') },
  ]);
});

test('uploads are named in the prompt, and are searched and cited in later Runs too', async () => {
  const reads = calls(
    ['file_read', { file: ' Handbook.PDF', query: 'invoices' }],
    ['file_read', { file: 'stock.csv', query: 'P-2500' }],
  );
  // The model takes no PDFs, and the CSV alone would pass the context.
  const model = scriptedModel(inOrder('Got them.', reads, citeFirsts), { modelId: 'gpt-oss-20b' });
  const { run, logged } = await serve(
    { tools: [fileTools()], citations: true, policy: { contextTokenLimit: 6000 } },
    model,
  );
  await run('Keep these.', { files: [file('handbook.pdf', HANDBOOK), file('stock.csv', CSV)] });
  const prompt = JSON.stringify(model.requests[0].messages);
  expect(prompt).toMatch(/handbook\.pdf.*3 pages.*file_read/);
  expect(prompt).not.toContain('P-1,');
  const [{ files }] = await logged('input');
  const { citations } = await run('And now?');
  expect(citations).toMatchObject([
    { title: 'handbook.pdf', file: files[0].id, page: 3, quote: expect.stringContaining('seven years') },
    { title: 'stock.csv', file: files[1].id, quote: expect.stringContaining('P-2500,75') },
  ]);
});

test('a CSV as Excel saves it on Windows is read, with a note on its encoding', async () => {
  const saved = Buffer.from('sep=;\r\nname;price\r\nCaf\xe9;5 \x80\r\n', 'latin1');
  const script = inOrder(calls(['file_read', { file: 'prices.csv', query: 'café' }]), citeFirsts);
  const { run, model } = await serve({ tools: [fileTools()], citations: true }, script);
  const { citations } = await run('Go', { files: [file('prices.csv', saved)] });
  expect(citations[0].quote).toContain('name;price\nCafé;5 €');
  expect(outputs(model)[0]).toContain('read as Windows-1252');
});

test("file_read tells files of one name apart, shows a scan, and reads no staff tool's file", async () => {
  const returning = (name) => () => toolResult({ files: [file(name, `Text of ${name}`)] });
  const tools = [
    fileTools(),
    tool('open', returning('open.txt')),
    tool('inner', returning('inner.txt'), { audience: 'staff' }),
  ];
  const read = (name) => ['file_read', { file: name }];
  const byCode = ({ results }) => calls(read(/\((\w+)\)$/.exec(results.at(-1).output)![1]));
  const script = inOrder(
    calls('open', 'inner'),
    calls(...['open.txt', 'inner.txt', 'scan.pdf', 'a.txt'].map(read)),
    byCode,
    'Done.',
  );
  const { run, model, logged } = await serve({ tools }, script);
  await run('Go', { files: [file('a.txt', 'Old.'), file('a.txt', 'New.'), file('scan.pdf', pdfOf([]))] });
  const results = (await logged('tool_output')).slice(2);
  expect(results).toMatchObject([
    { elements: [{}, { text: 'Text of open.txt' }] },
    { error: expect.stringContaining('There is no file "inner.txt"') },
    { files: [{ name: 'scan.pdf' }] },
    { error: expect.stringContaining('Several files have that name') },
    { elements: [{}, { text: 'New.' }] },
  ]);
  expect(model.requests).toHaveLength(4);
});

test('after a Hand-off to an agent without the tool, a file is shown whole', async () => {
  const clerk = defineAgent({ id: 'clerk', description: 'Files things.', instructions: 'File.' });
  const desk = defineAgent({ id: 'desk', instructions: 'Route.', tools: [fileTools()], handoffs: [clerk] });
  const handOff = ({ tools }) => calls(tools.find((name) => name.includes('clerk')));
  const { run, model } = await serve(desk, inOrder(handOff, 'Done.'));
  await run('Go', { files: [file('a.txt', 'The whole text.')] });
  expect(model.requests.map(({ messages }) => JSON.stringify(messages).includes('The whole text.'))).toEqual([
    false,
    true,
  ]);
});

test('the research example takes a PDF, and hands back a report with its sources', async () => {
  const { run, client } = await serve(research, researchStandIn);
  const { files } = await run('How long are invoices kept?', { files: [file('handbook.pdf', HANDBOOK)] });
  const report = await (await client.downloadFile('t', files[0].id)).text();
  expect(report).toMatch(
    /seven years.* \[1\]\n\n## Sources\n\n\[1\] handbook\.pdf, Retention, page 3, read \d{4}/,
  );
});
