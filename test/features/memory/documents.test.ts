import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { sql } from 'kysely';
import { createEphemeralRuntime, defineAgent, defineMemory } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { startStack } from '../../support/stack.js';
import { auth, found, someone } from './support.js';

const own = defineMemory({ name: 'own' });
const team = defineMemory({
  name: 'team',
  identity: z.object({ team: z.string() }),
  access: ({ principal: { claims } }: any) =>
    claims.team !== undefined && {
      identity: { team: claims.team },
      scopes: claims.scopes,
      write: claims.write,
    },
});
const base = { model: scriptedModel(['Hi.']), agents: [defineAgent({ id: 'a', instructions: 'Help.' })] };

let stack;
beforeAll(async () => {
  stack = await startStack({ ...base, auth, memories: [own, team] }, { runtime: 'ephemeral' });
});
afterAll(() => stack.stop());

const fresh = () => someone(stack).memory('own');
const member = (claims, tenant?) =>
  someone(stack, { claims: { write: true, ...claims }, tenant }).memory('team');
const refusal = (code, text = '') => ({ code, message: expect.stringContaining(text) });

describe('documents', () => {
  test('a write names the revision that it replaces', async () => {
    const memory = fresh();
    expect(await memory.write({ id: 'a/b ü', text: 'one', metadata: { n: 1 } })).toEqual({
      id: 'a/b ü',
      revision: 1,
    });
    await expect(memory.write({ id: 'a/b ü', text: 'x' })).rejects.toMatchObject(
      refusal('conflict', 'revision 1'),
    );
    await memory.write({ id: 'a/b ü', text: 'two', expectedRevision: 1 });
    await memory.write({ id: 'a/b ü', text: 'three', expectedRevision: 'any' });
    expect(await memory.read('a/b ü')).toMatchObject({ revision: 3, text: 'three', metadata: { n: 1 } });
    expect(await found(memory, 'one two three')).toEqual(['three']);
  });

  test('of twenty racing writes to one revision, one wins', async () => {
    const memory = fresh();
    const writes = Array.from({ length: 20 }, (_, n) => memory.write({ id: 'd', text: `${n}` }));
    const winners = (await Promise.allSettled(writes)).flatMap(({ status }, n) =>
      status === 'fulfilled' ? `${n}` : [],
    );
    expect(winners).toEqual([(await memory.read('d')).text]);
  });

  test('a repeated write gets its first receipt, even after withdrawal, and another under its key is refused', async () => {
    const memory = fresh();
    const write = (text) => memory.write({ text }, { idempotencyKey: 'k' });
    const [first, second] = await Promise.all([write('tea'), write('tea')]);
    expect(second).toEqual(first);
    await memory.withdraw(first.id);
    expect(await write('tea')).toEqual(first);
    expect((await memory.list()).documents).toEqual([]);
    await expect(write('coffee')).rejects.toMatchObject(refusal('conflict', 'idempotency key'));
  });

  test('a line keeps its contributor until it is changed, whatever an editor does to line endings', async () => {
    const [ana, bo] = ['ana', 'bo'].map((id) =>
      someone(stack, { id, claims: { team: 'blame', write: true } }).memory('team'),
    );
    await ana.write({ id: 'd', text: 'one\ntwo\nthree' });
    await bo.write({ id: 'd', text: '\uFEFFone\r\n2\r\nthree', expectedRevision: 1 });
    expect((await ana.read('d')).entries.map(({ by }) => by[0].principalId)).toEqual(['ana', 'bo', 'ana']);
  });

  test('withdrawal is final, and leaves the text in no table', async () => {
    const memory = fresh();
    await memory.write({ id: 'd', text: 'xylograph', metadata: { about: 'xylograph' } });
    await expect(memory.withdraw('d', { expectedRevision: 7 })).rejects.toMatchObject(refusal('conflict'));
    expect([await memory.withdraw('d'), await memory.withdraw('d')]).toEqual(
      Array(2).fill({ id: 'd', revision: 2 }),
    );
    expect([await found(memory, 'xylograph'), await found(memory, '')]).toEqual([[], []]);
    await expect(memory.write({ id: 'd', text: 'x', expectedRevision: 'any' })).rejects.toMatchObject(
      refusal('conflict', 'withdrawn'),
    );
    for (const table of ['memoryDocuments', 'memoryPassages', 'memoryReceipts'])
      expect(
        JSON.stringify(await stack.backend.store.db.selectFrom(table).selectAll().execute()),
      ).not.toContain('xylograph');
    if (stack.backend.store.engine !== 'sqlite') return;
    await sql`insert into memory_search (memory_search) values ('optimize')`.execute(stack.backend.store.db);
    const { rows } = await sql<any>`select block from memory_search_data`.execute(stack.backend.store.db);
    expect(Buffer.concat(rows.map(({ block }) => block)).includes('xylograph')).toBe(false);
  });

  test('a stale full-text index brings back neither withdrawn nor replaced text', async () => {
    const [memory, { db }] = [fresh(), stack.backend.store];
    for (const id of ['gone', 'changed']) await memory.write({ id, text: 'the zeppelin plan' });
    const stale = await db
      .selectFrom('memoryPassages')
      .selectAll()
      .where('terms', 'like', '%zeppelin%')
      .execute();
    await memory.withdraw('gone');
    await memory.write({ id: 'changed', text: 'something else entirely', expectedRevision: 1 });
    await db
      .insertInto('memoryPassages')
      .values(stale.map(({ id, lexemes, ...row }) => row))
      .execute();
    expect([stale.length, await found(memory, 'zeppelin')]).toEqual([2, []]);
  });

  test('a listing pages through every document', async () => {
    const memory = fresh();
    for (const id of 'cab') await memory.write({ id, text: id });
    const first = await memory.list({ limit: 2 });
    const second = await memory.list({ limit: 2, after: first.next });
    expect([[...first.documents, ...second.documents].map(({ id }) => id), second.next]).toEqual([
      ['a', 'b', 'c'],
      null,
    ]);
  });

  test('the largest document is kept and searched, and a larger one is refused', async () => {
    const memory = fresh();
    const text = `${`文${' '.repeat(4092)}\n`.repeat(1023)}${' '.repeat(4087)}needle...`;
    await memory.write({ id: 'd', text });
    expect(await found(memory, 'needle')).toEqual([expect.stringMatching(/needle\.\.\.$/)]);
    await expect(memory.write({ text: `${text}.` })).rejects.toMatchObject(
      refusal('too_large', '4194304 bytes'),
    );
    await expect(memory.write({ text: '\n'.repeat(300_000) })).rejects.toMatchObject(
      refusal('too_large', '300000 lines'),
    );
    expect((await memory.list()).documents[0].text === text).toBe(true);
    expect((await found(memory, ''))[0]).toMatch(/needle\.\.\.$/);
  });
});

describe('access', () => {
  test('by default, each principal of each tenant has a namespace of its own', async () => {
    const callers = [{ id: 'x' }, { id: 'y', roles: ['operator'] }, { id: 'x', tenant: 'other' }];
    const memories = callers.map((caller) => someone(stack, caller).memory('own'));
    for (const [n, memory] of memories.entries()) await memory.write({ id: 'd', text: `secret ${n}` });
    for (const [n, memory] of memories.entries())
      expect([await found(memory, 'secret'), await found(memory, '')]).toEqual(
        Array(2).fill([`secret ${n}`]),
      );
  });

  test('nothing crosses a scope: no recall, listing, read, write or withdrawal', async () => {
    const [hr, staff] = [['hr', 'staff'], ['staff']].map((scopes) => member({ team: 't', scopes }));
    await hr.write({ id: 'pay', text: 'salary table' });
    await hr.write({ id: 'faq', text: 'salary day', scope: 'staff' });
    expect((await found(hr, 'salary')).sort()).toEqual(['salary day', 'salary table']);
    expect([await found(staff, 'salary'), await found(staff, '')]).toEqual([['salary day'], ['salary day']]);
    expect((await staff.list()).documents.map(({ id }) => id)).toEqual(['faq']);
    await expect(staff.read('pay')).rejects.toMatchObject(refusal('not_found'));
    await expect(staff.withdraw('pay')).rejects.toMatchObject(refusal('not_found'));
    await expect(staff.write({ id: 'pay', text: 'x', expectedRevision: 'any' })).rejects.toMatchObject(
      refusal('forbidden'),
    );
    await expect(staff.write({ text: 'x', scope: 'hr' })).rejects.toMatchObject(refusal('forbidden', '"hr"'));
    expect(await found(member({ team: 't', scopes: ['hr'] }, 'other'), 'salary')).toEqual([]);
  });

  test('the longest query is answered for a caller with the most scopes', async () => {
    const scopes = Array.from({ length: 32 }, (_, n) => `s${n}`);
    const memory = member({ team: 'wide', scopes });
    await memory.write({ text: 'w63', scope: 's31' });
    expect(await found(memory, Array.from({ length: 64 }, (_, n) => `w${n}`).join(' '))).toEqual(['w63']);
  });

  test('a grant allows writing only if it says so, and a refusal hides the memory', async () => {
    const reader = member({ team: 't', write: undefined });
    const source = { id: 's', text: 'x' };
    for (const change of [
      () => reader.write({ text: 'x' }),
      () => reader.withdraw('d'),
      () => reader.suppress({ id: 's' }),
      () => reader.remember({ source, target: 'd' }),
    ])
      await expect(change()).rejects.toMatchObject(refusal('forbidden', 'not change'));
    const outsider = someone(stack, { id: 'o' });
    await expect(outsider.memory('team').recall('x')).rejects.toMatchObject(refusal('forbidden'));
    expect((await outsider.memories()).memories).toMatchObject([{ name: 'own', address: '["own",1,"o"]' }]);
  });

  test('an identity that does not fit its schema reaches no namespace', () =>
    expect(member({ team: 7 }).recall('x')).rejects.toThrow(/identity.*team/));

  test('each version of a memory is another namespace', async () => {
    const { registry } = stack.backend;
    const [memory, before] = [fresh(), registry.memories];
    await memory.write({ text: 'old' });
    registry.memories = new Map([['own', { ...before.get('own'), version: 2 }]]);
    const underNew = await found(memory, 'old').finally(() => {
      registry.memories = before;
    });
    expect([underNew, await found(memory, 'old')]).toEqual([[], ['old']]);
  });

  test('a mistake in the config is named', async () => {
    await expect(createEphemeralRuntime({ ...base, memories: [own, own] })).rejects.toThrow(
      'Two are named "own"',
    );
    await expect(someone(stack).memory('nope').list()).rejects.toMatchObject(refusal('not_found', '"nope"'));
  });
});

describe('full-text recall', () => {
  const TEXTS = {
    'Café crème at Zoë’s': ['cafe', 'CRÈME', 'cafe\u0301', "zoe's", 'ｃａｆｅ'],
    'Lives in der Hauptstraße, Łódź': ['HAUPTSTRASSE', 'lodz'],
    'İstanbul ışık': ['istanbul', 'ISIK'],
    'Ο Οδυσσέας': ['ΟΔΥΣΣΕΑΣ'],
    'Ёлка дома': ['елка'],
    '我住在北京，养了一只猫': ['北京', '猫', '我的猫叫什么'],
    毎朝コーヒーを飲みます: ['コーヒー', 'ｺｰﾋｰ'],
    '서울에서 일합니다': ['서울', '서울'.normalize('NFD')],
    ฉันชอบกินข้าวผัด: ['ข้าวผัด'],
    'مُحَمَّد هنا': ['محمد'],
    'मुझे चाय पसंद है': ['चाय'],
    'Prefers short meetings': ['preferred meeting', 'what is the meeting length?', 'meet\u00ADing'],
    'Order A-1001 for iPhone15手机': ['1001', 'iphone15', '手机'],
    'Loves 🍕\u0000': ['🍕'],
  };
  let memory;
  beforeAll(async () => {
    memory = fresh();
    for (const text of Object.keys(TEXTS)) await memory.write({ text });
  });

  test.each(Object.entries(TEXTS))('finds %j as people type it', async (text, queries) => {
    for (const query of queries) expect([query, await found(memory, query)]).toEqual([query, [text]]);
  });

  test.each([
    '"',
    "'",
    '*',
    'NOT',
    'NEAR(x y)',
    'terms:',
    '!x & (y | z):*',
    '\\',
    '%',
    '\u0000',
    '\ud800',
    '-^',
  ])('takes %j as text', async (query) => {
    expect(await found(memory, query)).toEqual([]);
    expect(await found(memory, `${query} lodz ${query}`)).toEqual(['Lives in der Hauptstraße, Łódź']);
  });

  test('ranks more of the words first, then the rarer word', async () => {
    const ranked = fresh();
    for (const text of [
      'green tea',
      'green door',
      ...Array(5).fill('black tea'),
      ...Array(9).fill('other thing'),
    ])
      await ranked.write({ text });
    expect((await found(ranked, 'green tea')).slice(0, 3)).toEqual(['green tea', 'green door', 'black tea']);
  });
});
