import { existsSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { getMeta, setMeta } from '../../store/database/meta.js';
import { openReadOnly } from '../../store/read-only.js';
import { Store } from '../../store/store.js';
import { newDatabase } from '../support/stack.js';

test('a read-only store reads, and creates, migrates and writes nothing', async () => {
  const { url, remove } = await newDatabase();
  await expect(openReadOnly({ url })).rejects.toThrow(/Cannot open|none of Perdure's tables/);
  expect(existsSync(url.replace('file:', ''))).toBe(false);

  const store = await Store.open({ url });
  const reader = await openReadOnly({ url });
  try {
    expect(await reader.read((db) => getMeta(db, 'id'))).toBe(store.id);
    await expect(reader.read((db) => setMeta(db, 'id', 'other'))).rejects.toThrow(/read-?only/);
    await setMeta(store.db, 'version', '8');
    await expect(openReadOnly({ url })).rejects.toThrow('another version of Perdure');
    expect(await getMeta(store.db, 'version')).toBe('8');
  } finally {
    await Promise.all([reader.close(), store.close()]).finally(remove);
  }
});
