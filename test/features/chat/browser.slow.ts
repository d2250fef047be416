import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { createClient } from '../../../features/client.js';
import { png } from '../../shared/files/samples.js';
import { startBrowser } from '../../support/browser.js';
import { spawnProgram } from '../../support/cli.js';
import { startMockProvider } from '../../support/mock-provider.js';
import { eventually } from '../../support/stack.js';

const dataDir = mkdtempSync(join(tmpdir(), 'perdure-chat-'));
let example, browser;

async function startExample(folder, more) {
  const env = { PORT: '0', TEMPORAL_ADDRESS: process.env.PERDURE_TEST_TEMPORAL_ADDRESS, ...more };
  const start = join(process.cwd(), 'examples/chat/start.js');
  const program = spawnProgram(process.execPath, [start, '--data-dir', folder], { env, cwd: dataDir });
  const [, url, baseUrl, key] = await program.waitFor(/Chat +(\S+)\nConsole +(\S+)\nStaff key +(\S+)\n/);
  const staff = createClient({ baseUrl, headers: { authorization: `Bearer ${key}` } });
  return { url, staff, stop: () => program.kill('SIGTERM') };
}

beforeAll(async () => {
  example = await startExample(dataDir, { CHAT_REPLY_MS: '0' });
  browser = await startBrowser();
}, 120_000);

afterAll(async () => {
  await browser?.stop();
  await example?.stop();
  rmSync(dataDir, { recursive: true });
});

async function open({ url } = example) {
  const { page, problems } = await browser.open(url, { viewport: { width: 820, height: 900 } });
  const box = page.getByLabel('Message');
  await box.waitFor();
  const button = (name) => page.getByRole('button', { name, exact: true });
  return {
    page,
    problems,
    box,
    button,
    threadId: new URL(page.url()).searchParams.get('chat')!,
    see: (text) => page.getByText(text).first().waitFor(),
    paragraphs: () => page.locator('article p').allTextContents(),
    async say(text) {
      await button('Send').waitFor();
      await box.fill(text);
      await box.press('Enter');
    },
  };
}

const CLAIM = 'My laptop broke. It costs $480.';
const requestFor = (threadId, tool) =>
  eventually(async () =>
    (await example.staff.requests({ threadId })).requests.find((each) => each.tool === tool),
  );

test('a claim with a photo is confirmed by the customer, and paid as an adjuster edits it', async () => {
  const { page, problems, button, threadId, see, say, paragraphs } = await open();
  await page
    .locator('[type=file]')
    .setInputFiles({ name: 'laptop.png', mimeType: 'image/png', buffer: Buffer.from(png('laptop')) });
  await say(`${CLAIM} My card is 4111 1111 1111 1111 <img src=x onerror=alert(1)>`);
  await button('Approve').waitFor();
  await page.reload();
  await button('Approve').click();
  await see('waits for an adjuster');
  expect(await button('Approve').count()).toBe(0);
  expect(await page.getByAltText('laptop.png').evaluate((image) => image.naturalWidth)).toBe(1);

  await say('What is my premium?');
  await see('This is billing');
  const payout = await requestFor(threadId, 'pay_claim');
  await example.staff.respond(payout.id, { approved: true, edits: { cents: 45_000 } });
  await see('five working days[2].');
  const shown = [
    `${CLAIM} My card is [card] <img src=x onerror=alert(1)>`,
    'I am sorry to hear that. Thank you for the photo. Belongings that are damaged or stolen are covered[1].',
    'Shall I file this claim?',
    'Your claim is filed. An adjuster will look at it.',
    'Paid $450.00. It reaches your account within five working days[2].',
    'What is my premium?',
    'This is billing. Your premium is $18 a month.',
  ];
  expect(await paragraphs()).toEqual(shown);
  await page.getByRole('link', { name: '[2]' }).click();
  expect(await page.locator('blockquote:target').textContent()).toBe(
    '[2] Home policy: A payout reaches your account within five working days.',
  );
  await page.screenshot({ path: '.cache/chat.png' });

  await say('Why did it take so long?');
  await see('I cannot go into that');
  await page.reload();
  await see('I cannot go into that');
  expect(await page.content()).not.toMatch(/fraud/i);
  const log = JSON.stringify(await example.staff.events(threadId));
  expect([log.includes('fraud_score'), log.includes('4111 1111'), problems]).toEqual([true, false, []]);
}, 120_000);

test('offline, an Approve gets its buttons back and a message its text, and Enter says why it waits', async () => {
  const { page, problems, box, button, see, say, paragraphs } = await open();
  await page.context().setOffline(true);
  await say(CLAIM);
  await see('The connection was lost');
  await eventually(async () => (await box.inputValue()) === CLAIM);
  await page.context().setOffline(false);
  await box.press('Enter');

  await button('Approve').waitFor();
  await page.context().setOffline(true);
  await button('Approve').click();
  await see('The connection was lost');
  await page.context().setOffline(false);
  await box.fill('Hello?');
  await box.press('Enter');
  await see('Approve or deny the claim first');
  await button('Approve').click();
  await see('waits for an adjuster');
  expect((await paragraphs()).filter((text) => text === CLAIM)).toHaveLength(1);
  expect([await box.inputValue(), await page.getByRole('alert').count(), problems]).toEqual([
    'Hello?',
    0,
    [],
  ]);
}, 120_000);

test('a double click on Send does not press Stop, and Stop ends a Run that waits for approval', async () => {
  const { problems, box, button, see } = await open();
  await box.fill(CLAIM);
  await button('Send').dblclick({ delay: 100 });
  await button('Approve').waitFor();
  await button('Stop').click();
  await see('Stopped.');
  expect([await button('Approve').count(), problems]).toEqual([0, []]);
}, 120_000);

test('a Deny that came second says so, and its card keeps its place', async () => {
  const { page, problems, button, threadId, see, say } = await open();
  // The page would otherwise hear of the first answer, and take its buttons away.
  await page.route('**/events?*', (route) => route.abort());
  await page.reload();
  await say(CLAIM);
  await button('Deny').waitFor();
  const card = page.locator('.tool', { hasText: 'file_claim' });
  const { height } = await card.boundingBox();
  await example.staff.respond((await requestFor(threadId, 'file_claim')).id, { approved: true });
  await button('Deny').click();
  await see('waits for an adjuster');
  expect(await card.textContent()).toContain('Your Deny did not count.');
  expect([(await card.boundingBox()).height, problems]).toEqual([height, []]);
}, 120_000);

test('a file that is handed back can be saved, also after a reload', async () => {
  const { page, problems, say } = await open();
  await say('Send me a form');
  const link = page.getByRole('link', { name: 'Claim form.txt' });
  await link.waitFor();
  await page.reload();
  const [download] = await Promise.all([page.waitForEvent('download'), link.click()]);
  expect([download.suggestedFilename(), readFileSync(await download.path(), 'utf8'), problems]).toEqual([
    'Claim form.txt',
    'What happened:\nWhen:\nWhat it cost:\n',
    [],
  ]);
}, 120_000);

test('a person takes over, writes, and hands back', async () => {
  const { problems, threadId, see, say, paragraphs } = await open();
  await say('I want a person');
  await see('Waiting for a colleague.');
  await example.staff.takeOver(threadId, { name: 'Claims team' });
  await example.staff.writeAsStaff(threadId, 'How can we help?');
  await see('How can we help?');
  await say('Never mind');
  await eventually(async () => (await example.staff.submissions(threadId)).submissions[1]?.settlement);
  await example.staff.endTakeover(threadId);
  await see('The assistant is back.');
  expect([await paragraphs(), problems]).toEqual([
    [
      'I want a person',
      'I have asked a colleague to join us.',
      'Waiting for a colleague.',
      'Claims team has joined the chat.',
      'How can we help?',
      'Never mind',
      'The assistant is back.',
    ],
    [],
  ]);
}, 120_000);

test('a wait for the model is shown, a failure outlasts a reload, and earlier messages come on request', async () => {
  let reply: any = { status: 429, body: { error: { message: 'Slow down' } } };
  const provider = await startMockProvider(() => reply);
  const other = await startExample(join(dataDir, 'other'), { OPENAI_BASE_URL: provider.url });
  try {
    const { page, problems, button, threadId, see, say, paragraphs } = await open(other);
    await say('Hi');
    const note = page.getByText("Waiting for the model's rate limit");
    await note.waitFor();
    reply = { status: 401, body: { error: { message: 'No such key' } } };
    await see('The model could not answer');
    await page.reload();
    await see('The model could not answer');
    expect([await page.getByRole('alert').count(), await note.count()]).toEqual([1, 0]);
    reply = 'Hello at last.';
    await button('Regenerate').click();
    await see(reply);

    await page.goto('about:blank');
    reply = 'Noted.';
    for (let count = 0; count < 20; count++) await other.staff.run('claims', 'More', { threadId });
    await page.goto(`${other.url}/?chat=${threadId}`);
    await button('Show earlier messages').click();
    await see('Hello at last.');
    expect([(await paragraphs()).length, problems]).toEqual([42, []]);
  } finally {
    await other.stop();
    await provider.close();
  }
}, 120_000);
