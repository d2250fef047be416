import { expect, test } from '@jest/globals';
import { newId } from '../../shared/identity.js';

test('ids sort in the order they were made, within one millisecond too', () => {
  const ids = Array.from({ length: 2000 }, () => newId('whd'));
  expect(ids.toSorted()).toEqual(ids);
});
