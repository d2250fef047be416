import { expect, test } from '@jest/globals';
import { FairSlots } from '../../../features/reader/extraction/fair-slots.js';

test('tenants take turns, whoever asked first, and a failure frees its slot', async () => {
  const slots = new FairSlots(1);
  let order = '';
  const ask = (tenant) =>
    slots.run(tenant, async () => {
      order += tenant;
      if (tenant === 'c') throw new Error('Unreadable');
    });
  await Promise.allSettled([...'aaaaabbc'].map(ask));
  await ask('d');
  expect(order).toBe('aabcabaad');
});
