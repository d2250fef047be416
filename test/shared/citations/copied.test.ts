import { expect, test } from '@jest/globals';
import { citationsCopied } from '../../../shared/citations/copied.js';

const cite = (at, source, path?): any => ({ at, source, path });

test('a Citation keeps its place in a copy, in code points and through JSON escapes', () => {
  const output = { claim: '"🌊" rises. More.' };
  const value = { plain: `🌬 ${output.claim}`, json: JSON.stringify(output), changed: 'It rises.' };
  expect(citationsCopied(output, [cite(9, 'a', 'claim')], value)).toEqual([
    cite(11, 'a', 'plain'),
    cite(21, 'a', 'json'),
  ]);
});

test('nothing is cited for a part of a word, or for a string that two claims share', () => {
  expect(citationsCopied('No', [cite(2, 'a')], 'Nobody')).toEqual([]);
  expect(citationsCopied(['Yes', 'Yes'], [cite(3, 'a', '0'), cite(3, 'b', '1')], 'Yes')).toEqual([]);
});
