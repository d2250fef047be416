import { afterAll, beforeAll, expect } from '@jest/globals';
import { defineAgent } from 'perdure';
import { z } from 'zod';
import { resolveConfig } from '../../features/config.js';
import { LOCAL_CALLER } from '../../shared/identity.js';
import { indexText, searchText } from '../../features/memory/full-text.js';
import { passagesOf, withTerms } from '../../features/memory/passages.js';
import { Store } from '../../store/store.js';
import { submit } from '../../store/submissions/admit.js';
import { withThread } from '../../store/threads/locked-thread.js';
import { readEvents } from '../../store/log/thread-log.js';
import { newDatabase } from '../support/stack.js';

const registry = resolveConfig({
  agents: [defineAgent({ id: 'any', input: z.unknown(), instructions: '' })],
});

export const note = (data, stream = 'root') => ({ type: 'progress', callId: 'call', stream, data });

/** Writes and reads back through the query builder, and searches through raw SQL. */
export async function expectWorking(store) {
  const ref = { tenant: 'default', threadId: 'working' };
  await submit(store, registry, { agent: 'any', input: 'Hi' }, { ...LOCAL_CALLER, ...ref });
  expect(await readEvents(store.db, ref)).toMatchObject([{ type: 'opened' }]);
  const document = { tenant: 'default', namespace: 'working', id: 'pets', scope: 'all', revision: 1 };
  const passages = await withTerms(passagesOf('A dog'));
  await store.write('progress', ({ db }) => indexText(db, { ...document, metadata: '{}' }, passages));
  const found = await searchText(store, { ...document, scopes: ['all'] } as any, 'dog', 5);
  expect(found).toMatchObject([{ documentId: 'pets' }]);
}

/** One new database, opened three times as by three processes. It is PostgreSQL under `npm run test:postgres`. */
export function useStores() {
  const stores: Store[] = [];
  let database;
  beforeAll(async () => {
    database = await newDatabase();
    stores.push(...(await Promise.all([1, 2, 3].map(() => Store.open({ url: database.url })))));
  });
  afterAll(async () => {
    for (const store of stores) await store.close();
    database.remove();
  });

  let threads = 0;
  async function newThread({ tenant = 'default', threadId = `thread ${++threads}`, input = null } = {}) {
    const ref = { tenant, threadId };
    const admit = (value, { store = stores[0], ...options } = {}) =>
      submit(store, registry, { agent: 'any', input: value }, { ...LOCAL_CALLER, ...ref, ...options });
    const locked = (work, store = stores[0]) => withThread(store, 'progress', ref, work);
    return {
      ref,
      admit,
      locked,
      first: await admit(input),
      append: (id, events, store?) => locked((thread) => thread.append(id, ...events), store),
      /** The events after `opened`, as another process reads them. */
      read: (): Promise<any[]> => readEvents(stores[2].db, ref, { after: 1 }),
    };
  }
  return { stores, newThread };
}
