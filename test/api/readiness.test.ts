import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { defineAgent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { sqliteFileOf } from '../../store/database/connect.js';
import { eventually, startStack } from '../support/stack.js';

const config = { model: scriptedModel(['Hi']), agents: [defineAgent({ id: 'a', instructions: '' })] };

let stack, file;
beforeEach(async () => {
  stack = await startStack(config, { runtime: 'ephemeral', databaseUrl: 'file::memory:' });
  file = sqliteFileOf(stack.backend.store.db);
});
afterEach(() => stack.stop());

const ask = async (path) => {
  const response = await fetch(`${stack.url}/${path}`);
  return [response.status, ((await response.json()) as any).detail];
};

test('an API whose database only reads is alive but not ready, and is ready again once it writes', async () => {
  file.pragma('query_only = true');
  expect(await ask('readyz')).toEqual([503, 'The database does not take writes']);
  expect(await ask('healthz')).toEqual([200, undefined]);
  file.pragma('query_only = false');
  await eventually(async () => (await ask('readyz'))[0] === 200);
});

test('an API that has just found its disk full is not ready, though a small write still fits', async () => {
  file.pragma(`max_page_count = ${file.pragma('page_count', { simple: true })}`);
  const body = JSON.stringify({ agent: 'a', input: 'word '.repeat(10_000) });
  const headers = { 'content-type': 'application/json' };
  expect((await fetch(`${stack.url}/v1/submissions`, { method: 'POST', headers, body })).status).toBe(503);
  expect(await ask('readyz')).toEqual([503, "The database's disk is full"]);
});
