import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { endChromium } from '../../../features/browser/chromium.js';
import { startCluster } from '../../support/crash.js';
import { eventually } from '../../support/stack.js';
import { commandLines } from '../../support/processes.js';
import { startSite } from './site.js';

const button = (name) => ['browser_click', { target: { role: 'button', name } }];
const open = ['browser_navigate', { url: 'https://shop.test/cart' }];

let site, cluster;
const temporary = mkdtempSync(join(tmpdir(), 'perdure-'));
const profiles = new Set<string>();
beforeAll(async () => {
  site = await startSite({
    '/cart': `<input id=who aria-label=Name><p id=out></p>
      <button onclick="fetch('/paid?by=' + who.value).then(() => (out.textContent = 'Thanks'))">Pay</button>
      <button onclick="out.textContent = 'Ordered'; fetch('/ordered')">Order</button>`,
    '/paid': 'ok',
    '/ordered': () => void cluster.worker.kill(),
    '/news': () => (site.count('/news') === 1 ? void cluster.worker.kill() : 'All is well.'),
  });
  cluster = await startCluster('test/features/browser/shopper.config.ts', {
    env: { SITE_PORT: `${site.port}`, TMPDIR: temporary },
  });
});
afterAll(async () => {
  await sessions();
  await Promise.all([...profiles].map(endChromium));
  await cluster.stop().finally(site.stop);
  rmSync(temporary, { recursive: true, force: true });
});

const submit = (...turns) => cluster.client.submit('shopper', JSON.stringify(turns));
const afterItsDeath = () => cluster.worker.process.exited.then(() => cluster.worker.start());
const noChromiumLeft = () =>
  eventually(
    async () => !(await commandLines()).some((line) => line.includes(`MAP * 127.0.0.1:${site.port},`)),
  );
async function sessions() {
  const rows = await cluster.backend.store.db.selectFrom('browserSessions').selectAll().execute();
  return rows
    .map((row) => JSON.parse(row.reference).launched)
    .map((each) => profiles.add(each.profile) && each);
}

test('a filled form outlives an approval wait and a killed worker, and closes with its Run', async () => {
  const fill = ['browser_fill', { target: { role: 'textbox', name: 'Name' }, text: 'Ada' }];
  const receipt = await submit([open, fill], [button('Pay')], [['browser_read', {}]]);
  const [approval] = await cluster.untilRequests(receipt);
  const [{ profile, cdpUrl }] = await sessions();
  await cluster.worker.restart();
  await cluster.client.respond(approval.id, { approved: true });
  expect((await cluster.settled(receipt)).output).toContain('Thanks');
  expect(site.hits).toEqual(['https://shop.test/cart', 'https://shop.test/paid?by=Ada']);
  expect(JSON.stringify(await cluster.events(receipt.threadId))).not.toContain(cdpUrl);
  await eventually(async () => !existsSync(profile) && (await sessions()).length === 0);
});

test('killed during a click: it is an Unknown Outcome, is not repeated, and the page is still there', async () => {
  const receipt = await submit([open], [button('Order')], [['browser_read', {}]]);
  await afterItsDeath();
  const [request] = await cluster.untilRequests(receipt);
  expect(request.kind).toBe('unknown_outcome');
  await cluster.client.respond(request.id, { resolution: 'completed', result: 'Clicked.' });
  expect((await cluster.settled(receipt)).output).toContain('Ordered');
  expect(site.count('/ordered')).toBe(1);
});

test('killed during an idempotent capture: the page is captured again', async () => {
  const receipt = await submit([['web_read', { url: 'https://shop.test/news' }]]);
  await afterItsDeath();
  expect((await cluster.settled(receipt)).output).toContain('All is well.');
  expect(site.count('/news')).toBe(2);
  await noChromiumLeft();
});

test('killed before its session is recorded: the Chromium ends too', async () => {
  const crashed = cluster.crashAt({ commit: 'browser_open', phase: 'before', restart: false });
  await submit([open]);
  await crashed;
  await noChromiumLeft();
});

test('none of those kills has left a folder of the browser behind', async () => {
  const left = () => readdirSync(temporary).filter((name) => /playwright|chromium|browser/i.test(name));
  await eventually(() => left().length === 0).catch(() => undefined);
  expect(left()).toEqual([]);
});
