import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { contributed, NO_CONTENT, rewritten, textOf, without } from '../../../features/memory/entries.js';
import { passagesOf } from '../../../features/memory/passages.js';
import { queryTermsOf, termsOf } from '../../../features/memory/terms.js';

const check = (...args) => fc.assert((fc.property as any)(...args), { seed: 7, numRuns: 300 });
const anyText = fc.string({
  unit: fc.oneof(fc.constantFrom(' ', '\n', '. ', '\uFEFF'), fc.string({ unit: 'binary', maxLength: 3 })),
  maxLength: 200,
  size: 'max',
});
const bare = (text) => text.replace(/\s/g, '');

test('passages are within the limit, address their own bytes, and lose only white space', () =>
  check(anyText, (text) => {
    const passages = passagesOf(text, { limit: 100 });
    for (const { start, end, text: passage } of passages) {
      expect(Buffer.from(text).toString('utf8', start, end)).toBe(passage);
      expect(end - start).toBeLessThanOrEqual(100);
    }
    expect(bare(passages.map((each) => each.text).join(''))).toBe(bare(text));
  }));

test("no term holds a character that is syntax to either database, and a text's own query finds it", () =>
  check(anyText, (text) => {
    const terms = termsOf(text);
    expect(terms.filter((term) => !/^[a-z0-9\u{80}-\u{10FFFF}]+$/u.test(term))).toEqual([]);
    expect(queryTermsOf(text).filter((term) => !terms.includes(term))).toEqual([]);
  }));

test("removing a source leaves exactly the person's lines and the other source's", () => {
  const lines = fc.uniqueArray(fc.constantFrom(...'abcdefgh'));
  const by = (id) => ({ principalId: 'p', at: '', source: id && { id, revision: 1 } });
  check(lines, lines, lines, (own, one, two) => {
    const written = rewritten(NO_CONTENT, own.join('\n'), by(undefined));
    const all = contributed(contributed(written, one, by('one')), two, by('two'));
    const left = textOf(without(all, ({ source }) => source?.id === 'one'));
    expect(left.split('\n').filter(Boolean).sort()).toEqual([...new Set([...own, ...two])].sort());
  });
});

test('a text of headings alone has no more passages than its size gives', () => {
  expect(passagesOf('# a\nb\n'.repeat(30_000)).length).toBeLessThan(200);
});
