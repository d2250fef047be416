import { expect, test } from '@jest/globals';
import { call } from '../../activities/runs/support.js';
import { deskAt, deskConfig, keyOf } from '../../activities/tools/claims-desk.js';
import { useConsole } from '../../api/console/open-console.js';

const app = useConsole(() => deskConfig, { runtime: 'ephemeral' });
const MARKUP = '<img src=x onerror="document.title=1"><b>ann</b>';

async function openLink(name, input) {
  const desk = deskAt(app.stack.url);
  const run = await desk.start([call(name, input)]);
  const { token } = await desk.operator.createRequestLink((await run.request()).id, { for: 'ada' });
  return { run, token, page: await app.open(`answer/${token}`) };
}

test('a link shows arguments as text, waits for a click, and takes an edit once', async () => {
  const { run, page, token } = await openLink('pay_adjusted', { cents: 5000, to: MARKUP });
  const urls = [];
  page.on('request', (request) => urls.push(request.url()));
  await page.see(MARKUP);
  expect(await page.locator('article img').count()).toBe(0);
  expect(await run.inbox()).toHaveLength(1);

  await page.getByLabel(/^cents/).fill('13');
  await page.button('Approve').click();
  await page.see('Unlucky');
  await page.getByLabel(/^cents/).fill('1234');
  await page.button('Approve').dblclick();
  await page.see('Changed: cents to 1234');
  await run.output();
  expect(run.ran()).toMatchObject([{ cents: 1234, to: MARKUP }]);
  expect(urls.join()).not.toContain(token);

  await page.reload();
  await page.see('Approved by ada');
  expect(await page.button('Approve').count()).toBe(0);
});

test('Deny sends nothing of what was typed as an edit', async () => {
  const { run, page } = await openLink('pay', { cents: 5000 });
  await page.getByLabel(/^cents/).fill('1');
  await page.button('Deny').click();
  expect(await run.output()).toBe('The call was denied.');
});

test('a link that was cut short says so', async () => {
  await (await app.open('answer/eyJhbGci')).see('This link is not valid');
});

test("the console's inbox lets the holder of a role edit and approve", async () => {
  const desk = deskAt(app.stack.url);
  const run = await desk.start([call('pay_adjusted', { cents: 5000 })]);
  await run.request();
  const page = await app.open('inbox');
  await page.getByLabel('Token').fill(keyOf('adjuster'));
  await page.keyboard.press('Enter');
  await page.getByLabel(/^cents/).fill('42');
  await page.button('Approve').click();
  await run.output();
  expect(run.ran()).toMatchObject([{ cents: 42 }]);
});
