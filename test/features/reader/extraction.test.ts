import { expect, test } from '@jest/globals';
import { textOf } from '../../../features/reader/index.js';
import { HANDBOOK } from './support.js';

const read = (body, contentType = 'text/html', extent = {}) =>
  textOf(
    { bytes: Buffer.from(body), contentType, name: 'a', url: 'http://docs.test/guide/' },
    { whole: false, links: false, ...extent },
  );
const textIn = async (...args: [any, any?, any?]) =>
  (await read(...args)).parts.map(({ text }) => text).join('\n\n');

const prose = (subject) => `<p>${`All about ${subject}, at some length, and with care. `.repeat(8)}</p>`;
const menu = Array.from({ length: 40 }, (_, n) => `<li><a href="/p${n}">Menu entry ${n}</a>`).join('');
const sections = `<h1>Guide</h1><ul>${'<li><a href="#a">Contents entry</a>'.repeat(5)}</ul>${prose('use')}
  <section id=request-headers><h2>Headers<a href="#request-headers">¶</a></h2>${prose('headers')}
  <details><summary>More</summary><p>Folded away.</details><p hidden>Unseen.</p></section>
  <h2><a name=related></a>Related</h2>${prose('others')}<p>See <a href="../faq">the FAQ</a>.`;

test.each([
  ['marked as main', `<div><ul>${menu}</ul></div><main>${sections}</main>`],
  ['not marked', `<div class=sidebar><ul>${menu}</ul></div><div>${sections}</div>`],
])('of a page, the main content is read with its anchors and folded parts: %s', async (_, html) => {
  const { parts, isExcerpt } = await read(html);
  expect(parts.slice(-2).map(({ anchor, text }) => [anchor, text.split('\n')[0]])).toEqual([
    ['request-headers', '## Headers'],
    ['related', '## Related'],
  ]);
  expect(isExcerpt).toBe(true);
  expect(await textIn(html)).toMatch(/Folded away\.[^]*See the FAQ\.$/);
  expect(await textIn(html)).not.toMatch(/entry|Unseen/);
  expect(await textIn(html, 'text/html', { whole: true, links: true })).toMatch(
    /Menu entry 39[^]*\[the FAQ\]\(http:\/\/docs\.test\/faq\)/,
  );
});

test('a page that is all menu, or has no tags at all, is still read', async () => {
  expect(await textIn(`<nav><ul>${menu}</ul></nav>`)).toContain('- Menu entry 39');
  expect(await textIn('Just words')).toBe('Just words');
});

test('tables keep their columns, and code its lines', async () => {
  const html = `<main><table><tr><th>Plan<th>Zone<th>Price<tr><td rowspan=2>A|B<td>EU<td><s>9</s> 5
    <tr><td>US<td>10<sup>3</sup><tr><td colspan=2>All<td>7</table><pre>a\n  # b<button>copy</button></pre>`;
  expect((await textIn(html)).split('\n')).toEqual([
    '| Plan | Zone | Price |',
    '| --- | --- | --- |',
    '| A\\|B | EU | ~~9~~ 5 |',
    '| A\\|B | US | 10^3 |',
    '| All | All | 7 |',
    '',
    '```',
    'a',
    '  # b',
    '```',
  ]);
});

test('a header of two rows is one, so that each column says all that it is', async () => {
  const html = `<table><tr><th rowspan=2>Region<th colspan=2>2023<th colspan=2>2024<tr><th>H1<th>H2<th>H1<th>H2
    <tr><th colspan=5>Europe<tr><th>North<td>1<td>2<td>3<td>4</table>`;
  expect((await textIn(html)).split('\n')).toEqual([
    '| Region | 2023 / H1 | 2023 / H2 | 2024 / H1 | 2024 / H2 |',
    '| --- | --- | --- | --- | --- |',
    '| Europe | | | | |',
    '| North | 1 | 2 | 3 | 4 |',
  ]);
});

test('a table of plans keeps its icons, and a cell that holds for several plans', async () => {
  const html = `<main><table><tr><td><th><h3>Free</h3><th><h3>Pro</h3>
    <tr><th>SSO<td><i aria-label=No></i><td><svg><title>Yes</title></svg>
    <tr><th>Logs<td><td><span><svg></svg></span><tr><th>Seats<td colspan=2>Unlimited<svg></svg></table>`;
  expect((await textIn(html)).split('\n')).toEqual([
    '| | ### Free | ### Pro |',
    '| --- | --- | --- |',
    '| SSO | (image: No) | (image: Yes) |',
    '| Logs | | (image) |',
    '| Seats | Unlimited | Unlimited |',
  ]);
});

test.each([
  ['text/html', Buffer.from('<meta charset="windows-1252"><p>5 \x80 caf\xe9', 'latin1')],
  ['text/plain; charset=ISO-8859-15', Buffer.from('5 \xa4 caf\xe9', 'latin1')],
  ['text/csv', Buffer.from('5 \x80 caf\xe9', 'latin1')],
  ['text/csv; charset=latin1', Buffer.from('\uFEFF5 € café', 'utf16le')],
  ['application/json', Buffer.from('\uFEFF5 € café')],
])('text is decoded as a browser would: %s', async (type, bytes) =>
  expect(await textIn(bytes, type)).toBe('5 € café'),
);

test('a PDF is read by its bytes, a page at a time, and says which pages have no text', async () => {
  expect(await read(HANDBOOK, 'text/html')).toMatchObject({
    title: 'Handbook',
    notes: ['Pages with no text, which may be scans: 2'],
    parts: [
      { page: 1 },
      { page: 2, text: '' },
      {
        page: 3,
        text: '# Retention\n\nInvoices are kept for seven years, and then the invoices are shredded.',
      },
    ],
  });
});

test.each([
  ['application/zip', 'PK\x03\x04\0\0', 'is application/zip. Only web pages, PDFs and text'],
  ['application/pdf', '%PDF-1.7\nand nothing more', 'cannot be read: Invalid PDF'],
])('what cannot be read is a clear error: %s', (type, body, message) =>
  expect(read(body, type)).rejects.toMatchObject({
    name: 'ToolError',
    message: expect.stringContaining(message),
  }),
);
