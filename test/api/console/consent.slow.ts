import { afterAll, expect, test } from '@jest/globals';
import { mcpToolkit } from 'perdure/mcp';
import { agentWith, model } from '../../features/mcp/caller.js';
import { OAUTH, serveWithOAuth } from '../../features/mcp/oauth-server.js';
import { eventually } from '../../support/stack.js';
import { apiKeys, clientsOf, firstRequest, keyOf } from '../auth/support.js';
import { useConsole } from './open-console.js';

let bank;
const app = useConsole(
  async () => {
    bank = await serveWithOAuth();
    const agents = [agentWith('banker', mcpToolkit({ name: 'bank', url: bank.url, oauth: true }))];
    return { model, agents, auth: { apiKeys }, oauth: OAUTH };
  },
  { runtime: 'ephemeral' },
);
afterAll(() => bank.close());

async function signedIn(name) {
  const page = await app.open('inbox');
  await page.getByLabel('Token').fill(keyOf(name));
  await page.keyboard.press('Enter');
  await page.link('Connect').waitFor();
  return page;
}

test('a consent is given from the inbox, by its principal alone, and revoked under Accounts', async () => {
  // The API's port is known only now.
  app.stack.backend.registry.oauth.redirectUrl = `${app.stack.url}/`;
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
  expect(page.url()).toBe(`${app.stack.url}/#/threads/${receipt.threadId}`);

  await page.link('Accounts').click();
  await page.confirm('Revoke');
  await page.see('No accounts are connected');
  await eventually(() => bank.revoked.length === 2);
});
