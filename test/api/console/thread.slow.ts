import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { defineAgent } from 'perdure';
import { replay, scriptedModel } from 'perdure/testing';
import { eventually } from '../../support/stack.js';
import { useConsole } from './open-console.js';
import { COMPLAINT, QUOTE, supportDesk } from './support-desk.js';

process.env.PERDURE_TEMPORAL_UI_URL = 'http://127.0.0.1:8233';
const app = useConsole(() => supportDesk);
let run;

test('a Run is submitted, followed, reloaded and approved, and its citation opens the quote', async () => {
  const page = await app.open();
  await page.getByLabel('Input').fill(COMPLAINT);
  await page.getByLabel('Thread id').fill('case/1 ü%');
  await page.button('Submit').click();
  await page.see('Waiting for approval of refund.');
  await page.reload();
  await page.see('Refund $249 for order A-1042?');
  await page.see('Step reserve courier');
  expect(await page.title()).toBe('(1) Perdure');

  await page.button('Citation 2').click();
  await page.getByRole('dialog').getByText(QUOTE).waitFor();
  await page.getByRole('dialog').getByText('Returns policy').waitFor();
  await page.keyboard.press('Escape');
  expect(await page.locator(':focus').getAttribute('aria-label')).toBe('Citation 2');
  expect(await page.locator('.prose strong').textContent()).toBe('full refund');

  await page.button('Approve').click();
  await page.see('A courier collects the grinder');
  await page.see('Approved by local');
  await page.getByRole('region', { name: 'Runs' }).getByText('completed').waitFor();
  [run] = (await app.stack.client.submissions('case/1 ü%')).submissions;
});

test('usage and cost are those of the whole tree, and each Run links to its workflow', async () => {
  const page = await app.openThread(run);
  const { treeUsage } = run.settlement;
  await page
    .getByRole('region', { name: 'Usage' })
    .getByText(`$${(treeUsage.costMicrousd / 1e6).toFixed(4)}`)
    .waitFor();
  expect(await page.getByRole('region', { name: 'Usage' }).textContent()).toContain(
    `Turns${treeUsage.turns}Tool Calls7`,
  );

  const { children } = await app.stack.client.children(run.threadId);
  const links = await page.link('Temporal ↗').evaluateAll((all) => all.map((link) => link.href));
  expect(links).toEqual(
    [run, ...children.map((child) => child.submission)].map(
      ({ workflowId }) => `http://127.0.0.1:8233/namespaces/default/workflows/${workflowId}`,
    ),
  );
  expect(
    (await app.stack.workflow({ submissionId: links[1].split('/').at(-1) }).describe()).status.name,
  ).toBe('COMPLETED');
});

test("the timeline shows each child's Turns under the call that started it", async () => {
  const page = await app.openThread(run);
  await page.link('Timeline').click();
  await eventually(async () => (await page.getByText('look_up_order').count()) === 2);
  const child = (name) => [name, name, 'Turn 1', 'look_up_order', 'Turn 2'];
  expect(await page.locator('.span:not(.axis) > .row').allTextContents()).toEqual([
    'support',
    'Turn 1',
    'search_policy',
    ...child('carrier_check'),
    ...child('fraud_check'),
    'book_pickup',
    'print label',
    'reserve courier',
    'Turn 2',
    'approval: refund',
    'refund',
    'Turn 3',
  ]);
  await page.getByRole('list', { name: 'Timeline' }).getByRole('link', { name: 'fraud_check' }).click();
  await page.link('Parent Thread').waitFor();
  expect(await page.getByLabel('Message').count()).toBe(0);
});

test("a Turn's prompt is what the model was sent, checked against its hash", async () => {
  const page = await app.openThread(run);
  await page.button('Prompt').nth(1).click();
  await page.see('verified');
  const shown = await page.getByRole('dialog').textContent();
  for (const text of ['Help the customer. Cite the policy.', COMPLAINT, QUOTE]) expect(shown).toContain(text);
  expect(shown).not.toContain('R-5520');
});

test('a fork opens with what came before the chosen Turn', async () => {
  const page = await app.openThread(run);
  await page.confirm('Fork here', page.button('Fork here').nth(2));
  await page.see('Forked from');
  await page.getByRole('heading', { name: COMPLAINT }).waitFor();
  await page.getByLabel('Search Threads').fill('cracked hopper');
  await page.locator('.thread-list a[aria-current]').getByText('fork', { exact: true }).waitFor();
  expect(await page.locator('.call .name').allTextContents()).toEqual([
    'search_policy',
    'carrier_check',
    'fraud_check',
    'book_pickup',
  ]);
});

test('a Thread is found and opened with the keyboard alone', async () => {
  await app.stack.client.run('fraud_check', 'Anything about zebras?');
  const page = await app.open();
  await page.see('Anything about zebras?');
  await page.keyboard.press('/');
  await page.keyboard.type('ZEBRAS');
  await eventually(async () => (await page.locator('.thread-list a').count()) === 1);
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'Anything about zebras?' }).waitFor();
});

test('a Thread is exported as a test case, which replays', async () => {
  const threadId = '.ticket 7/a';
  await app.stack.client.run('fraud_check', 'Keep this.', { threadId });
  const page = await app.open(`threads/${encodeURIComponent(threadId)}`);
  await page.button('Export as a test case').click();
  await page.see('perdure replay case-.ticket_7_a.jsonl');
  const [download] = await Promise.all([page.waitForEvent('download'), page.button('Download').click()]);
  expect(download.suggestedFilename()).toBe('case-.ticket_7_a.jsonl');
  const agents = [defineAgent({ id: 'fraud_check', instructions: 'Check.' })];
  const report = await replay({ agents, model: scriptedModel(['Fine.']) }, await download.path());
  expect(report.threads[0].conversation.after[0]).toMatchObject({ input: 'Keep this.' });
});

test('a Thread is exported as a file, and erased once its forks are decided on', async () => {
  const done = await app.stack.client.run('fraud_check', 'Forget this.');
  const page = await app.openThread(done);
  const [download] = await Promise.all([page.waitForEvent('download'), page.button('Export').click()]);
  expect(download.suggestedFilename()).toBe(`${done.threadId}.jsonl`);
  expect(readFileSync(await download.path(), 'utf8')).toContain('Forget this.');
  await app.stack.client.fork(done.threadId);
  await page.button('Erase').click();
  expect(await page.getByRole('dialog').locator('select, input').count()).toBe(0);
  await page.getByRole('dialog').getByRole('button', { name: 'Erase' }).click();
  expect(await page.getByRole('alert').textContent()).toContain('fork');
  await page.getByLabel('Keep its forks').check();
  await page.keyboard.press('Control+Enter');
  await page.getByRole('heading', { name: 'New Thread' }).waitFor();
  await expect(app.stack.client.thread(done.threadId)).rejects.toMatchObject({ code: 'not_found' });
});

test('a Thread that does not exist says so, and goes on saying so while it is asked for again', async () => {
  const page = await app.open('threads/100%');
  await page.see('There is no Thread "100%"');
  const message = await page.getByRole('alert').elementHandle();
  // A load starts only once the one before it has ended.
  for (let polls = 0; polls < 2; polls++) await page.waitForRequest(/\/children/);
  expect(await message.evaluate((element) => element.isConnected)).toBe(true);
});

test('a browser that is offline still works with a server on its own machine', async () => {
  const page = await app.open();
  await page.getByLabel(/^Agent/).selectOption('fraud_check');
  await page.evaluate(`dispatchEvent(new Event('offline'))`);
  await page.getByLabel('Input').fill('Any risk while offline?');
  await page.button('Submit').click();
  await page.getByRole('region', { name: 'Runs' }).getByText('completed').waitFor();
});

test('a long Thread opens on its latest Runs, and counts them all on request', async () => {
  const { client, backend } = app.stack;
  const first = await client.run('fraud_check', 'Again and again.');
  const { db } = backend.store;
  const { threadId } = first;
  const row = await db
    .selectFrom('submissions')
    .selectAll()
    .where('threadId', '=', threadId)
    .executeTakeFirst();
  const copies = Array.from({ length: 149 }, (_, index) => ({
    ...row,
    id: `copy${index}`,
    position: index + 2,
    idempotencyKey: null,
  }));
  await db.insertInto('submissions').values(copies).execute();
  await db.updateTable('threads').set({ lastPosition: 150 }).where('id', '=', threadId).execute();
  try {
    const page = await app.openThread(first);
    await page.see('Of the latest 128 Runs.');
    await page.getByRole('link', { name: 'Run 150' }).waitFor();
    await page.button('Count all').click();
    await page
      .getByRole('region', { name: 'Usage' })
      .getByText(`${150 * first.usage.turns}`, { exact: true })
      .waitFor();
  } finally {
    await db.deleteFrom('submissions').where('id', 'like', 'copy%').execute();
    await db.updateTable('threads').set({ lastPosition: 1 }).where('id', '=', threadId).execute();
  }
}, 60_000);
