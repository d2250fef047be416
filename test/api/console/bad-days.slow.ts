// Slow replies, lost replies, an outage and a second tab: nothing typed is lost or doubled, and nothing stale is shown.
import { expect, test } from '@jest/globals';
import { defineEventSource, defineMemory } from 'perdure';
import { z } from 'zod';
import { eventually, gate } from '../../support/stack.js';
import { agent, useConsole } from './open-console.js';

const echo = ({ input }) => `Echo: ${input}`;
const app = useConsole(
  () => ({
    agents: [
      agent('echo', echo),
      agent('parrot', echo),
      agent('trip', echo, { input: z.object({ city: z.string() }) }),
    ],
    eventSources: [defineEventSource({ name: 'orders', event: z.object({ state: z.string() }) })],
    memories: [defineMemory({ name: 'notes' })],
  }),
  { runtime: 'ephemeral' },
);

test('typed text outlasts a change of agent, and New Thread joins no conversation', async () => {
  await app.stack.client.run('parrot', 'First.', { threadId: 'taken' });
  const page = await app.open('threads');
  await page.getByLabel('Input').fill('   ');
  await page.button('Submit').click();
  await page.see('input: Must not be empty or only spaces');

  await page.getByLabel('Input').fill('Second.');
  await page.getByLabel('Thread id').fill('taken');
  for (const id of ['trip', 'parrot']) await page.getByLabel(/^Agent/).selectOption(id);
  await page.button('Submit').click();
  await page.see('A Thread with this id exists');
  expect(await page.getByLabel('Input').inputValue()).toBe('Second.');
  expect((await app.stack.client.thread('taken')).submissions).toBe(1);
});

test('text typed during a slow send stays, and so it does over a visit to another page', async () => {
  const page = await app.openThread(await app.stack.client.run('echo', 'Hello.'));
  const slow = gate();
  await page.route(/\/submissions\?expect/, (route) => slow.opened.then(() => route.continue()));
  const message = page.getByLabel('Message');
  await message.fill('One.');
  await message.press('Control+Enter');
  await message.pressSequentially(' Two.');
  slow.open();
  await page.see('Echo: One.');
  await eventually(async () => (await message.inputValue()) === 'Two.');

  await page.getByRole('link', { name: /^Inbox/ }).click();
  await page.see('Nothing is waiting');
  await page.goBack();
  expect(await message.inputValue()).toBe('Two.');
});

test('a reload keeps what was typed and for which agent, and brings back nothing that was sent', async () => {
  const page = await app.open('threads');
  await page.getByLabel(/^Agent/).selectOption('parrot');
  await page.getByLabel('Input').fill('A long letter.');
  await page.reload();
  await page.button('Submit').click();
  await page.see('Echo: A long letter.');
  await page.see(/parrot · thr_/);

  await page.getByLabel('Message').fill('A postscript.');
  await page.reload();
  expect(await page.getByLabel('Message').inputValue()).toBe('A postscript.');
  await page.link('New Thread').click();
  expect(await page.getByLabel('Input').inputValue()).toBe('');
});

test('a new Schedule whose dialog was closed opens as it was left', async () => {
  const page = await app.open('schedules');
  await page.button('New Schedule').click();
  await page.getByLabel(/^Fires/).selectOption('cron');
  await page.getByLabel(/^Cron/).fill('0 9 * * 1');
  await page.keyboard.press('Escape');
  await page.button('New Schedule').click();
  expect(await page.getByLabel(/^Cron/).inputValue()).toBe('0 9 * * 1');
});

test.each([
  [
    'threads',
    null,
    { Input: 'Once only.' },
    'Submit',
    async (client) => (await client.threads({ q: 'once only' })).threads,
  ],
  [
    'schedules',
    'New Schedule',
    { Input: 'Tick.', Every: '1h' },
    'Create',
    async (client) => (await client.schedules()).schedules,
  ],
  [
    'subscriptions',
    'New Subscription',
    { Note: 'Look.' },
    'Create',
    async (client) => (await client.subscriptions()).subscriptions,
  ],
  [
    'memory',
    'New document',
    { Text: 'Likes tea.' },
    'Save',
    async (client) => (await client.memory('notes').list()).documents,
  ],
])(
  'on the %s page, sending again after a lost reply and a reload makes one',
  async (place, opener, fields, send, made) => {
    const page = await app.open(place);
    if (opener) await page.button(opener).click();
    for (const [label, text] of Object.entries(fields))
      await page.getByLabel(new RegExp(`^${label}`)).fill(text);
    if (place === 'subscriptions') await page.getByLabel(/^Source/).selectOption('orders');
    await page.route(/v1/, async (route) => {
      if (route.request().method() === 'GET') return route.continue();
      await route.fetch();
      return route.abort();
    });
    await page.button(send).click();
    await page.see('Cannot reach');
    await page.button(send).click();
    await page.see('Cannot reach');
    await page.unrouteAll({ behavior: 'wait' });
    await page.reload();
    if (opener) await page.button(opener).click();
    await page.button(send).click();
    await page.waitForURL(new RegExp(`#/${place}/.`));
    expect(await made(app.stack.client)).toHaveLength(1);
  },
);

test('a Thread that is erased elsewhere goes from the page, and sending does not open it again', async () => {
  const { client } = app.stack;
  const { threadId } = await client.run('echo', 'A secret.');
  const page = await app.openThread({ threadId });
  await page.see('Echo: A secret.');
  await page.route(/\/submissions\?expect/, (route) =>
    client.eraseThread(threadId).then(() => route.continue()),
  );
  await page.getByLabel('Message').fill('Still there?');
  await page.button('Submit').click();
  await page.see('This Thread has been erased.');
  expect(await page.getByRole('main').textContent()).toMatch(/not sent:Still there\?$/);
  await expect(client.thread(threadId)).rejects.toMatchObject({ code: 'not_found' });

  await client.run('echo', 'A new start.', { threadId });
  await page.refresh();
  await page.see('Echo: A new start.');
  expect(await page.getByRole('main').textContent()).not.toContain('secret');
});

test('a Schedule that is deleted elsewhere goes from the page', async () => {
  const { id } = await app.stack.client.createSchedule({ agent: 'echo', input: 'Tick.', every: '1d' });
  const page = await app.open(`schedules/${id}`);
  await page.see('Every 1 d');
  await app.stack.client.deleteSchedule(id);
  await page.refresh();
  await page.see('There is no Schedule');
  expect(await page.button('Pause').count()).toBe(0);
});

test('recalling the same query again no longer shows withdrawn text', async () => {
  const notes = app.stack.client.memory('notes');
  await notes.write({ id: 'seat', text: 'Prefers the aisle.' });
  const page = await app.open('memory');
  await page.getByLabel('Query').fill('aisle');
  await page.button('Recall').click();
  await page.getByRole('region', { name: 'Recalled' }).waitFor();
  await notes.withdraw('seat');
  await page.button('Recall').click();
  await page.see('Nothing is recalled.');
});

test('a Thread that is opened while the server is down shows once it is back', async () => {
  const { threadId } = await app.stack.client.run('echo', 'Anyone?');
  const page = await app.open('inbox');
  await page.see('Nothing is waiting');
  let down = /v1/;
  await page.route(/v1/, (route) => (down.test(route.request().url()) ? route.abort() : route.continue()));
  await page.goto(`${app.stack.url}/#/threads/${threadId}`);
  await page.getByRole('main').getByText('Cannot reach').waitFor();
  // The Thread is read, and then its log is not.
  down = /events/;
  await page.refresh();
  await page.locator('.thread').getByText('Cannot reach').waitFor();
  down = /nothing/;
  await page.see('Echo: Anyone?');
  await eventually(async () => (await page.getByRole('alert').count()) === 0);
});

test('a send whose connection hangs ends in an error, and can be sent again', async () => {
  const page = await app.openThread(await app.stack.client.run('echo', 'Hello.'));
  await page.see('Echo: Hello.');
  await page.clock.install();
  await page.route(/\/submissions\?expect/, () => {});
  await page.getByLabel('Message').fill('Anyone?');
  await page.button('Submit').click();
  await eventually(async () => {
    await page.clock.fastForward(21_000);
    return (await page.locator('.composer').getByText('The server does not answer').count()) > 0;
  });
  await page.unrouteAll({ behavior: 'ignoreErrors' });
  await page.button('Submit').click();
  await page.see('Echo: Anyone?');
});
