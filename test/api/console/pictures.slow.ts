// What the pages show is what happened, at any width.
import { afterAll, expect, test } from '@jest/globals';
import { bindAgent, defineAgent, defineEventSource } from 'perdure';
import { z } from 'zod';
import { soon, untilDelivered } from '../../features/schedules/support.js';
import { startMockProvider } from '../../support/mock-provider.js';
import { eventually } from '../../support/stack.js';
import { agent, calling, tool, useConsole } from './open-console.js';

let provider;
afterAll(() => provider.close());
const app = useConsole(
  async () => {
    provider = await startMockProvider(({ index }) =>
      index === 0 ? { events: [], end: 'drop' } : 'At last.',
    );
    let answers = 0;
    return {
      agents: [
        agent('counter', () => `Answer ${++answers}`),
        agent('payer', calling('pay'), { tools: [tool('pay', { approval: true, run: () => 'paid' })] }),
        agent('broken', []),
        bindAgent(defineAgent({ id: 'shaky', instructions: 'Talk.' }), provider.model()),
      ],
      models: { spare: provider.model() },
      eventSources: [defineEventSource({ name: 'orders', event: z.object({ state: z.string() }) })],
    };
  },
  { runtime: 'ephemeral' },
);

test('a queued message shows, and its abort is shown with it', async () => {
  const { client } = app.stack;
  const first = await client.submit('payer', 'Pay.', { threadId: 'waiting' });
  await app.stack.untilRequests(first);
  const second = await client.submit('payer', 'Hello?', { threadId: 'waiting' });
  const page = await app.openThread(first);
  const message = page.getByRole('log').getByRole('article').filter({ hasText: 'Hello?' });
  await message.getByText('queued').waitFor();
  await client.abort(second.submissionId);
  await message.getByText('aborted').waitFor();
  await eventually(async () => (await message.count()) === 1);
  expect(await page.getByRole('log').getByText('aborted').count()).toBe(1);
});

test('a regenerate is no second question, and the answer that it replaced is marked', async () => {
  const messages = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: 'Why?' }] }];
  for (const trigger of ['submit-message', 'regenerate-message']) {
    const body = JSON.stringify({ id: 'chat', messages, trigger });
    await (await fetch(`${app.stack.url}/v1/agents/counter/chat`, { method: 'POST', body })).text();
  }
  const page = await app.openThread({ threadId: 'chat' });
  await page.see('asked for another answer');
  expect(await page.locator('.input pre').allTextContents()).toEqual(['Why?']);
  expect(await page.locator('.replaced .prose').allTextContents()).toEqual(['Answer 1']);
  expect(await page.locator('.replaced .input').count()).toBe(0);
});

test('the Timeline has the tries of a model that failed', async () => {
  await app.stack.client.run('shaky', 'Hello.', { threadId: 'shaky' });
  const page = await app.open('threads/shaky/timeline');
  await page.see('Turn 1');
  const bars = page.locator('.span.model');
  expect(await bars.locator('> .row').allTextContents()).toEqual([
    expect.stringMatching(/^Failed try: ./),
    'Turn 1',
  ]);
  expect(await bars.first().getByRole('img').getAttribute('aria-label')).toBe('failed');
});

let failing;
test('a firing whose Run failed says so, and nothing of it is green', async () => {
  failing = await app.stack.client.createSchedule({ agent: 'broken', input: 'Go.', at: soon() });
  const [{ receipt }] = await untilDelivered(app.stack.client, failing);
  const { failure } = await app.stack.settled(receipt);
  const page = await app.open(`schedules/${failing.id}`);
  const row = page.getByRole('row', { name: new RegExp(`accepted failed ${failure.code}`) });
  await row.waitFor();
  expect(await row.locator('.good').count()).toBe(0);
});

test('Threads are listed by their latest message, and the input is two keys from the start', async () => {
  await app.stack.client.run('counter', 'Again.', { threadId: 'chat' });
  const page = await app.openThread({ threadId: 'chat' });
  expect(await page.locator('.thread-list a').first().getAttribute('href')).toBe('#/threads/chat');
  await page.getByLabel('Message').waitFor();
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  expect(await page.locator(':focus').getAttribute('aria-label')).toBe('Message');
  expect(await page.link('API docs').evaluate((link) => link.href)).toBe(`${app.stack.url}/docs`);
});

test("a Schedule is edited, and a colleague's edit of another field stands", async () => {
  const { client } = app.stack;
  const { id } = await client.createSchedule({ agent: 'counter', input: 'Tick.', every: '90m', name: 'Old' });
  const page = await app.open(`schedules/${id}`);
  await page.button('Edit').click();
  expect(await page.getByLabel(/^Input/).inputValue()).toBe('Tick.');
  await client.editSchedule(id, { input: 'Tock.' });
  await page.getByLabel(/^Every/).fill('1500');
  await page.button('Save').click();
  await page.see('it needs a unit, such as "1500s"');
  await page.getByLabel('Fires').selectOption('cron');
  await page.getByLabel(/^Cron/).fill('0 9 1 1 *');
  await page.getByLabel(/^Name/).fill('New');
  await page.button('Save').click();
  await page.getByRole('heading', { name: 'New', exact: true }).waitFor();
  expect(await client.schedule(id)).toMatchObject({ input: 'Tock.', cron: '0 9 1 1 *' });
});

test('an edit keeps the delivery, the model and what a missed time does, and can change each', async () => {
  const { client } = app.stack;
  const chosen = { delivery: 'steer', model: 'spare', missed: 'skip' };
  const { id } = await client.createSchedule({ agent: 'counter', input: 'Tick.', every: '1d', ...chosen });
  const page = await app.open(`schedules/${id}`);
  async function edit(change) {
    await page.button('Edit').click();
    await change();
    await page.button('Save').click();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    return client.schedule(id);
  }
  expect(await edit(() => page.getByLabel(/^Name/).fill('Kept'))).toMatchObject({ name: 'Kept', ...chosen });
  await page.getByRole('heading', { name: 'Kept', exact: true }).waitFor();
  const changed = await edit(async () => {
    await page.getByLabel(/^Delivery/).selectOption('Queue');
    await page.getByLabel(/^Model/).selectOption('Default model');
    await page.getByLabel(/^If missed/).selectOption('Fire for each');
  });
  expect(changed).toMatchObject({ delivery: 'queue', model: null, missed: 'all' });
});

test('a Subscription is edited, and a field that is emptied is cleared', async () => {
  const body = {
    agent: 'counter',
    source: 'orders',
    filter: { state: 'late' },
    note: 'Chase it.',
    mode: 'once',
  };
  const { id } = await app.stack.client.createSubscription(body);
  const page = await app.open(`subscriptions/${id}`);
  await page.button('Edit').click();
  await page.getByLabel(/^Filter\b.*JSON/).fill('{"state": "lost"}');
  await page.getByLabel(/^Note/).fill('');
  await page.button('Save').click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect(await app.stack.client.subscription(id)).toMatchObject({
    filter: { state: 'lost' },
    note: null,
    mode: 'once',
  });
});

/** The controls that reach past the window, or past a box that hides what overflows it. */
function clippedControls() {
  function isClipped(control) {
    const { left, right } = control.getBoundingClientRect();
    for (let box = control.parentElement; box; box = box.parentElement) {
      const hides = box === document.body || getComputedStyle(box).overflowX !== 'visible';
      const edges = box.getBoundingClientRect();
      if (hides && (left < edges.left - 1 || right > edges.right + 1)) return true;
    }
    return false;
  }
  const controls = [...document.querySelectorAll('a, button, select, input, textarea')];
  return controls
    .filter((control) => control.checkVisibility() && isClipped(control))
    .map(({ outerHTML }) => outerHTML);
}

test('at 390 px no link, tab or control is cut off', async () => {
  const page = await app.open();
  await page.setViewportSize({ width: 390, height: 800 });
  for (const [place, sign] of [
    ['overview', 'Latency'],
    ['runs', 'Retry'],
    ['threads', 'Why?'],
    ['threads/waiting', 'Deny'],
    ['threads/shaky/timeline', 'Turn 1'],
    ['inbox', 'in the Thread'],
    ['schedules', '0 9 1 1 *'],
    [`schedules/${failing.id}`, 'sub_'],
    ['subscriptions', 'orders'],
  ]) {
    await page.goto(`${app.stack.url}/#/${place}`);
    await page.see(sign);
    expect([place, await page.evaluate(clippedControls)]).toEqual([place, []]);
  }
});
