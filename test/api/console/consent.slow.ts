import { afterAll, expect, test } from '@jest/globals';
import express from 'express';
import { mcpToolkit } from 'perdure/mcp';
import { createRouter } from '../../../features/routes.js';
import { agentWith, model } from '../../features/mcp/caller.js';
import { OAUTH, serveWithOAuth, visit } from '../../features/mcp/oauth-server.js';
import { eventually } from '../../support/stack.js';
import { apiKeys, clientsOf, firstRequest, keyOf, listen } from '../auth/support.js';
import { useConsole } from './open-console.js';

let bank, site;
const host = express();
const app = useConsole(
  async () => {
    site = await listen(host);
    bank = await serveWithOAuth({ consentPage: `${site.url}/authorize` });
    const agents = [agentWith('banker', mcpToolkit({ name: 'bank', url: bank.url, oauth: true }))];
    return { model, agents, auth: { apiKeys }, oauth: { ...OAUTH, redirectUrl: `${site.url}/agents` } };
  },
  { runtime: 'ephemeral' },
);
afterAll(() => Promise.all([bank.close(), site.close()]));

async function signedIn(name) {
  const page = await app.open('inbox', `${site.url}/agents/`);
  await page.getByLabel('Token').fill(keyOf(name));
  await page.keyboard.press('Enter');
  await page.link('Connect').waitFor();
  return page;
}

test('a consent is given from the inbox, by its principal alone, and revoked under Accounts', async () => {
  // The tests' browser stays on one origin, so the consent page is served beside the console.
  host.use('/agents', createRouter(app.stack.backend)).get('/authorize', async ({ url }, response) => {
    response.redirect(await visit({ url: new URL(url, bank.url) }, 'visitor'));
  });
  const { owner } = clientsOf(app.stack.url);
  const receipt = await owner.submit('banker', JSON.stringify([[['connect_bank']], [['bank_whoami']]]));
  await firstRequest(owner, receipt);

  const operators = await signedIn('operator');
  await operators.link('Connect').click();
  await operators.see('A link works only for the person who was asked');
  expect(bank.redeemed).toBe(0);

  const page = await signedIn('owner');
  await page.link('Connect').click();
  await page.see('visitor with Bearer');
  expect(page.url()).toBe(`${site.url}/agents/#/threads/${receipt.threadId}`);

  await page.link('Accounts').click();
  await page.confirm('Revoke');
  await page.see('No accounts are connected');
  await eventually(() => bank.revoked.length === 2);
});
