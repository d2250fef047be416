import { once } from 'node:events';
import { expect, test } from '@jest/globals';
import express from 'express';
import { createRouter } from '../../../features/routes.js';
import { agent, calling, tool, useConsole } from './open-console.js';

const key = 'a-key-for-the-console';
const app = useConsole(
  () => ({
    agents: [
      agent('echo', ({ input }) => `Echo: ${input}`),
      agent('payer', calling('pay'), { tools: [tool('pay', { approval: true, run: () => 'paid' })] }),
    ],
    auth: { apiKeys: [{ key, tenant: 'shop', principal: { id: 'clerk' } }] },
  }),
  { runtime: 'ephemeral' },
);

test('under a prefix and behind an authenticator, it asks for a token and then works', async () => {
  const server = express().use('/ops/agents', createRouter(app.stack.backend)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  try {
    const page = await app.open('threads', `http://127.0.0.1:${(server.address() as any).port}/ops/agents`);
    await page.signIn('not-the-key-at-all');
    await page.getByRole('alert').waitFor();
    await page.signIn(` Bearer ${key} `);
    await page.see('clerk · shop');
    await page.getByLabel('Input').fill('Hello.');
    await page.button('Submit').click();
    await page.see('Echo: Hello.');
    expect(page.url()).toMatch(/\/ops\/agents\/#\/threads\/thr_\w+$/);
    expect(JSON.stringify(await page.context().storageState())).not.toContain(key);

    await page.button('Sign out').click();
    await page.getByLabel('Token').waitFor();
    expect(await page.textContent('body')).not.toContain('Hello.');
  } finally {
    server.close().closeAllConnections();
  }
});

test('a caller who may not approve is told who may, and is offered no button', async () => {
  const page = await app.open();
  await page.signIn(key);
  await page.getByLabel(/^Agent/).selectOption('payer');
  await page.getByLabel('Input').fill('Pay.');
  await page.button('Submit').click();
  await page.see('Waiting for someone with the role “approver”.');
  expect(await page.button('Approve').count()).toBe(0);
  await page.see('Waiting for approval of pay.');
});
