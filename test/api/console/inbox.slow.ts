import { afterEach, expect, test } from '@jest/globals';
import { z } from 'zod';
import { createClient } from '../../../features/client.js';
import { eventually } from '../../support/stack.js';
import { agent, tool, useConsole } from './open-console.js';

const paid: number[] = [];
const pay = tool('pay', {
  input: z.object({ usd: z.int() }),
  approval: { about: ({ usd }) => `Pay $${usd}?` },
  run: ({ usd }) => void paid.push(usd),
});
const hurry = tool('hurry', { approval: { about: () => 'Hurry?', expiresIn: '6s' }, run: () => 'done' });

const callOf = (word) => (word === 'hurry' ? { name: word } : { name: 'pay', input: { usd: Number(word) } });
/** The input `21 9900, 5` pays $21 and $9900 in one Turn, and $5 in the next. */
function script({ input, turn }) {
  const batch = input.split(', ')[turn];
  return batch ? { text: 'Paying.\n\n'.repeat(5), toolCalls: batch.split(' ').map(callOf) } : 'Done.';
}

const keyOf = (id) => `${id}-0123456789abcdef`;
const apiKeys = ['ann', 'bob'].map((id) => ({ key: keyOf(id), principal: { id, roles: ['operator'] } }));
const app = useConsole(
  () => ({ agents: [agent('payer', script, { tools: [pay, hurry] })], auth: { apiKeys } }),
  {
    runtime: 'ephemeral',
  },
);

const bob = () =>
  createClient({ baseUrl: app.stack.url, headers: { authorization: `Bearer ${keyOf('bob')}` } });
const openRequest = (about) =>
  eventually(async () => (await bob().requests()).requests.find((request) => request.about === about));
const receipts: any[] = [];
async function submit(input, about) {
  receipts.push(await bob().submit('payer', input));
  return openRequest(about);
}
afterEach(async () => {
  for (const { submissionId } of receipts.splice(0)) {
    await bob()
      .abort(submissionId)
      .catch(() => {});
    await bob()
      .settlement(submissionId)
      .catch(() => {});
  }
  paid.length = 0;
});

async function openAsAnn(place) {
  const page = await app.open(place);
  await page.signIn(keyOf('ann'));
  const card = (about) => page.getByRole('article', { name: about, exact: true });
  const button = (about, name) => card(about).getByRole('button', { name, exact: true });
  return { page, card, button };
}

/** Notes a card's box at every frame from now on. The function that it returns gives the different ones. */
async function watchBox(card) {
  const boxes = await card.evaluateHandle((element) => {
    const seen = new Set();
    (function look() {
      seen.add(JSON.stringify(element.getBoundingClientRect()));
      element.ownerDocument.defaultView.requestAnimationFrame(look);
    })();
    return seen;
  });
  return () => boxes.evaluate((seen) => [...seen]);
}

test('a double click on the first Approve pays that one alone, and its card says so', async () => {
  await submit('21', 'Pay $21?');
  const large = await submit('9900', 'Pay $9900?');
  const { page, card, button } = await openAsAnn('inbox');
  const boxes = await watchBox(card('Pay $9900?'));
  await button('Pay $21?', 'Approve').click();
  await card('Pay $21?').getByText('Approved by ann').waitFor();
  await page.see('1 waiting');
  // However slow the second click is, and whether or not the browser counts it as one of a pair.
  for (const clickCount of [2, 1]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
  }
  await eventually(() => paid.length > 0);
  expect([paid, (await bob().request(large.id)).status]).toEqual([[21], 'open']);
  expect(await boxes()).toHaveLength(1);

  await page.button('Clear closed').click();
  expect(await page.getByRole('article').count()).toBe(1);
  await button('Pay $9900?', 'Deny').click();
  await page.see('Denied by ann');
});

test('no card moves for a colleague, an expiry, an abort, an erasure, an arrival or an error', async () => {
  const [answered, aborted, erased] = [
    await submit('1', 'Pay $1?'),
    await submit('2', 'Pay $2?'),
    await submit('3', 'Pay $3?'),
  ];
  await submit('4', 'Pay $4?');
  const { page, card, button } = await openAsAnn('inbox');
  await page.setViewportSize({ width: 1000, height: 1600 });
  await card('Pay $4?').waitFor();
  await submit('hurry', 'Hurry?');
  await submit('9900', 'Pay $9900?');
  const boxes = await watchBox(card('Pay $9900?'));

  await bob().respond(answered.id, { approved: false, reason: 'Too dear.\n'.repeat(20) });
  for (const { submissionId } of [aborted, erased]) await bob().abort(submissionId);
  await bob().settlement(erased.submissionId);
  await bob().eraseThread(erased.threadId);
  await submit('5', 'Pay $5?');
  for (const text of ['Denied by bob', 'Withdrawn: its Run', 'Expired with no answer', 'Pay $5?'])
    await page.see(text);
  await card('Pay $3?')
    .getByText(/Erased|Withdrawn/)
    .waitFor();

  const detail = 'The database is down. '.repeat(20);
  await page.route(/v1\/requests/, (route) => route.fulfill({ status: 400, json: { detail } }));
  await button('Pay $4?', 'Approve').click();
  await eventually(async () => (await page.getByRole('alert').count()) === 2);
  expect(await boxes()).toHaveLength(1);
});

test('a Deny that loses to an Approve says so, and goes on saying so', async () => {
  const request = await submit('21', 'Pay $21?');
  const { page, card, button } = await openAsAnn('inbox');
  await page.route(/\/response/, async (route) => {
    await bob().respond(request.id, { approved: true });
    await route.continue();
  });
  await button('Pay $21?', 'Deny').click();
  const expectLoss = async () => {
    await page.see('Approved by bob');
    expect(await card('Pay $21?').getByRole('alert').textContent()).toBe(
      'Your Deny did not count: this call was approved.',
    );
  };
  await expectLoss();
  await submit('5', 'Pay $5?');
  await page.see('Pay $5?');
  await expectLoss();
  await page.link('Answered').click();
  await card('Pay $5?').waitFor({ state: 'detached' });
  await expectLoss();
});

test("on a Thread's page, cards stay put as its Run goes on, and a new one shows the earlier calls", async () => {
  const { threadId } = await submit('21 9900, 22', 'Pay $9900?');
  const first = await openRequest('Pay $21?');
  const { card, button } = await openAsAnn(`threads/${threadId}`);
  await button('Pay $9900?', 'Deny').hover();
  const boxes = await watchBox(card('Pay $9900?'));
  await bob().respond(first.id, { approved: true });
  await card('Pay $21?').getByText('Approved by bob').waitFor();
  await button('Pay $9900?', 'Deny').dblclick();
  await card('Pay $22?').waitFor();
  expect(await boxes()).toHaveLength(1);
  await card('Pay $9900?').getByText('Denied by ann').waitFor();
  expect(paid).toEqual([21]);
  expect(await card('Pay $22?').getByRole('listitem').allTextContents()).toEqual([
    expect.stringMatching(/^completed\{"usd":21\}/),
    expect.stringMatching(/^not run\{"usd":9900\}/),
  ]);
});

test('a card that has just appeared takes no click', async () => {
  const { page, button } = await openAsAnn('inbox');
  await page.see('Nothing is waiting for you.');
  await page.evaluate(`new MutationObserver(() => document.querySelector('.request .primary')?.click())
    .observe(document.body, { childList: true, subtree: true })`);
  const request = await submit('9900', 'Pay $9900?');
  await button('Pay $9900?', 'Deny').click();
  await page.see('Denied by ann');
  expect((await bob().request(request.id)).response.payload).toEqual({ approved: false });
});

test('approving by keyboard leaves the focus on the decision, and Tab goes on to the next card', async () => {
  await submit('21', 'Pay $21?');
  const large = await submit('9900', 'Pay $9900?');
  const { page, card, button } = await openAsAnn('inbox');
  await button('Pay $21?', 'Approve').and(page.locator(':enabled')).press('Enter');
  await card('Pay $21?').locator(':focus', { hasText: 'Approved by ann' }).waitFor();
  await page.keyboard.press('Enter');
  await page.keyboard.press('Tab');
  await card('Pay $9900?').locator(':focus').waitFor();

  await page.button('Clear closed').press('Enter');
  await page.getByRole('region', { name: 'Requests' }).locator('header:focus').waitFor();
  expect((await bob().request(large.id)).status).toBe('open');
});

test.each([
  [390, 700],
  [844, 390],
])(
  'at %d by %d px, cards leave room for the transcript, and an error covers no page link',
  async (width, height) => {
    const { threadId } = await submit('1 2 3', 'Pay $3?');
    const { page, button } = await openAsAnn(`threads/${threadId}`);
    await page.setViewportSize({ width, height });
    await button('Pay $3?', 'Deny').click({ trial: true });
    await page.getByLabel('Message').click({ trial: true });
    expect((await page.locator('.scroller').boundingBox()).height).toBeGreaterThanOrEqual(height / 3);

    const detail = 'The database is down.';
    await page.route(/v1\/requests/, (route) => route.fulfill({ status: 400, json: { detail } }));
    const error = await page.getByRole('alert').boundingBox();
    const pages = await page.getByRole('navigation', { name: 'Pages' }).boundingBox();
    expect(error.y).toBeGreaterThanOrEqual(pages.y + pages.height);
    expect(error.y + error.height).toBeLessThan(height / 2);
    // This fails if a click would go through it.
    await page.getByRole('alert').click({ trial: true });
  },
);
