import { expect, test } from '@jest/globals';
import { eventually } from '../../support/stack.js';
import { apiKeys, clientsOf, desk, firstRequest, keyOf, model } from '../auth/support.js';
import { useConsole } from './open-console.js';

const app = useConsole(() => ({ model, agents: [desk], auth: { apiKeys } }), { runtime: 'ephemeral' });

const as = (name) => clientsOf(app.stack.url)[name];
const asked = async (input, name = 'owner') => firstRequest(as(name), await as(name).submit('desk', input));

async function openAs(name, place = '') {
  const page = await app.open(place);
  await page.signIn(keyOf(name));
  await page.button('Sign out').waitFor();
  return page;
}

const CONTROLS = /^(Fork|Fork here|Erase|Export|Abort|Submit|Take over)$/;
const controlsOn = async (page) =>
  [...new Set(await page.getByRole('button', { name: CONTROLS }).allTextContents())].sort();

test('an approver starts in the Inbox, approves inside the Thread, and sees what the call did', async () => {
  await asked('refund');
  const page = await openAs('approver');
  await page.getByRole('article').getByRole('link').click();
  await page.see('Waiting for approval of refund.');
  await page.see('Turn 1');
  expect([await controlsOn(page), await page.link('New Thread').count()]).toEqual([[], 0]);

  await page.button('Approve').click();
  await page.see('only while it waits for your answer');
  await page.refresh();
  await page.see('The tool ran. done');
  expect(await page.getByText(/There is no Thread|Waiting for/).count()).toBe(0);

  await page.reload();
  await page.see('The tool ran. done');
  expect(await page.getByRole('alert').count()).toBe(0);
});

test("a Thread's controls are its owner's, and a requester is not offered its own approval", async () => {
  const [others, own] = [await asked('refund'), await asked('wire', 'both')];
  const page = await openAs('both', `threads/${others.threadId}`);
  await page.see('Waiting for approval of refund.');
  expect(await controlsOn(page)).toEqual([]);

  await page.goto(`${app.stack.url}/#/threads/${own.threadId}`);
  await page.see('someone else must approve it');
  await page.see('Waiting for approval of wire.');
  await page.see('Turn 1');
  expect(await controlsOn(page)).toEqual(['Abort', 'Erase', 'Export', 'Fork', 'Fork here', 'Submit']);
  expect(await page.button('Approve').count()).toBe(0);
  for (const { id } of [others, own]) await as('approver').respond(id, { approved: false });
});

test("an operator's list has every owner's Schedules", async () => {
  await as('owner').createSchedule({ agent: 'desk', input: 'hello', every: '1d', name: 'Daily' });
  const page = await openAs('operator', 'schedules');
  await page.getByRole('row', { name: /Daily.*owner/ }).waitFor();
});

test('closed Requests come newest first, and an approval does not look like a denial', async () => {
  const page = await openAs('approver', 'inbox/answered');
  await page.see('Approved by');
  const cards = await page
    .getByRole('article')
    .evaluateAll((all) =>
      all.map((card) => [card.querySelector('.decision b').textContent, getComputedStyle(card).boxShadow]),
    );
  expect(cards.map(([decision]) => decision)).toEqual(['✕ Denied', '✕ Denied', '✓ Approved']);
  expect(cards[0][1]).not.toBe(cards[2][1]);
});

test('a later page of the Inbox does not say that nothing waits while the first is full', async () => {
  const requests = await Promise.all(Array.from({ length: 26 }, () => asked('refund')));
  const page = await openAs('approver');
  await page.button('Next').click();
  await page.see('Page 2');
  await eventually(async () => (await page.getByRole('article').count()) === 1);
  await page.button('Deny').click();
  await page.see('None on this page. 25 waiting in all.');
  await page.button('Previous').click();
  await page.button('Next').click();
  await page.see('There is no more after the previous page.');
  for (const { submissionId } of requests) await as('owner').abort(submissionId);
});

test('signing out leaves neither what was typed nor the page that was open', async () => {
  const page = await openAs('operator', 'threads');
  await page.getByLabel('Input').fill('A private letter');
  await page.link('Runs').click();
  await page.button('Sign out').click();
  await page.getByLabel('Token').waitFor();
  expect(await page.evaluate('sessionStorage.length')).toBe(0);
  await page.signIn(keyOf('approver'));
  await page.getByRole('heading', { name: 'Inbox' }).waitFor();
});

test('an expired token is renewed without the loss of what was typed, and another caller starts afresh', async () => {
  const page = await openAs('owner');
  async function expireAndSignIn(name) {
    await page.evaluate(`sessionStorage.setItem('perdure.token ${app.stack.url}/', 'expired')`);
    await page.refresh();
    await page.signIn(keyOf(name));
    await page.getByLabel('Token').waitFor({ state: 'detached' });
  }
  await page.getByLabel('Input').fill('A long letter');
  await expireAndSignIn('owner');
  expect(await page.getByLabel('Input').inputValue()).toBe('A long letter');
  await expireAndSignIn('colleague');
  await page.see('colleague · acme');
  expect(await page.evaluate('JSON.stringify(sessionStorage)')).not.toContain('letter');
  expect(await page.getByLabel('Input').inputValue()).toBe('');
});
