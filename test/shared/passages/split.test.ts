import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { quoteOf, sectionOf, splitPassages } from '../../../shared/passages/split.js';

const split = (content, options?) => [...splitPassages(content, options)];
const bare = (text) => text.replace(/\s/g, '');

test('passages are within the limit, address their own bytes, and lose only white space', () => {
  const marks = fc.constantFrom(' ', '\n', '. ', '\uFEFF', '\n# ', '\n```\n', '|', '\n|-|\n', '\n---\n', '"');
  const unit = fc.oneof(marks, fc.string({ unit: 'binary', maxLength: 3 }));
  const anyText = fc.string({ unit, maxLength: 120, size: 'max' });
  const format = fc.constantFrom('markdown', 'csv', 'plain');
  const holds = fc.property(fc.array(anyText, { maxLength: 3 }), format, (texts, format) => {
    const parts = texts.map((text, index) => ({ text, page: index + 1 }));
    const whole = texts.join('\n\n');
    const passages = split(parts, { limit: 100, format });
    for (const { start, end, text, page } of passages) {
      expect(Buffer.from(whole).toString('utf8', start, end)).toBe(text);
      expect(end - start).toBeLessThanOrEqual(100);
      expect(texts[page! - 1]).toContain(text);
    }
    expect(bare(passages.map(({ text }) => text).join(''))).toBe(bare(whole));
  });
  fc.assert(holds, { seed: 7, numRuns: 200 });
});

test.each(['\n', '\r\n'])('a passage ends at a heading, and knows those above it (%j)', (lineEnd) => {
  const text =
    '\uFEFF# Guide\n\n## `Backups`\n\nDaily.\n\n```sh\n# no heading\n```\n\nAlerts\n------\nBy pager.';
  const passages = split(text.replaceAll('\n', lineEnd));
  expect(passages.map(sectionOf)).toEqual(['Guide > Backups', 'Guide > Alerts']);
  expect(passages[0].text).toMatch(/^# Guide[^]*no heading\s+```$/);
});

test('a section goes on over a page, and a heading with nothing under it takes the next anchor', () => {
  const pages = split([
    { page: 1, text: '# Limits\n\nOne.' },
    { page: 2, text: 'Two.' },
  ]);
  expect(pages.map((each) => [each.page, sectionOf(each)])).toEqual([
    [1, 'Limits'],
    [2, 'Limits'],
  ]);
  const anchored = split([
    { anchor: 'a', text: '# A' },
    { anchor: 'b', text: '## B\n\nText.' },
  ]);
  expect(anchored).toMatchObject([{ anchor: 'b', text: '# A\n\n## B\n\nText.' }]);
});

test.each([
  ['markdown', '| part | note |\n| --- | --- |', (n) => `| p${n} | ${'very '.repeat(n % 30)}good |`],
  ['csv', 'part,note', (n) => `p${n},"two\nlines, ${'very '.repeat(n % 30)}good"`],
])('each passage of a long %s table has its header, and whole rows', (format, header, row) => {
  const rows = Array.from({ length: 100 }, (_, n) => row(n));
  const quotes = split([header, ...rows].join('\n'), { format, limit: 220 }).map(quoteOf);
  expect(quotes.length).toBeGreaterThan(20);
  expect(quotes.filter((quote) => quote.lastIndexOf(header) !== 0)).toEqual([]);
  expect(rows.filter((each) => !quotes.some((quote) => quote.includes(each)))).toEqual([]);
});

test("an option's label stays with its own explanation", () => {
  const option = (name) => `--${name} [default: 5]\n\n${`It is about ${name}. `.repeat(4).trim()}`;
  const passages = [...splitPassages(['one', 'two', 'six'].map(option).join('\n\n'), { limit: 130 })];
  expect(passages.map(({ text }) => text)).toEqual(['one', 'two', 'six'].map(option));
});

test("a CSV's header is repeated, and not the line that names its separator", () => {
  const passages = [
    ...splitPassages(`sep=;\nname;price\n${'tea;3\n'.repeat(30)}`, { format: 'csv', limit: 100 }),
  ];
  expect(passages.at(-1)!.tableHeader).toBe('name;price');
});

test('JSON on one line is cut between records, and never inside a number', () => {
  const records = Array.from({ length: 200 }, (_, id) => ({ id, name: 'Green tea', cents: 123_456 }));
  const numbers = records.map(({ cents }) => cents);
  for (const values of [records, numbers]) {
    const passages = [...splitPassages(JSON.stringify(values), { format: 'plain' })];
    expect(passages.length).toBeGreaterThan(1);
    expect(passages.flatMap(({ text }) => JSON.parse(`[${text.replace(/^\[|[,\]]$/g, '')}]`))).toEqual(
      values,
    );
  }
});
