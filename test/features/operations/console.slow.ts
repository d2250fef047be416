import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { useConsole } from '../../api/console/open-console.js';
import { newShop } from './support.js';

const shop = newShop();
const app = useConsole(() => ({ ...shop.config, auth: undefined }), { runtime: 'ephemeral' });

test('the console opens on the overview, whose charts lead to their Runs, where a failed one is retried', async () => {
  const { client } = app.stack;
  await client.run('shop', 'look');
  await client.run('crm', 'broken');
  const failed = await client.run('shop', 'pay quota');
  await app.stack.untilStatus(await client.submit('shop', 'claim'), 'parked');

  const page = await app.open('');
  const inputs = async () => {
    await page.getByRole('table').waitFor();
    return page.locator('tbody a').allTextContents();
  };
  async function follow(card, name) {
    await page.getByRole('region', { name: card, exact: true }).getByRole('link', { name }).last().click();
    const found = await inputs();
    await page.goBack();
    return found;
  }
  const overflows = () => page.locator('main').evaluate((main) => main.scrollWidth > main.clientWidth);

  expect(await follow('Runs', /: 1 failed/)).toEqual(['pay quota']);
  expect(await follow('Latency', /median/)).not.toContain('pay quota');
  expect(await follow('Cost', /\$0.0006/)).toHaveLength(4);
  expect(await follow('Failing tools', 'broken 1 call in 1 Run')).toEqual(['broken']);
  expect(await follow('Unsettled now', /parked 1/)).toEqual(['claim']);

  const [download] = await Promise.all([page.waitForEvent('download'), page.button('CSV').click()]);
  expect(readFileSync(await download.path(), 'utf8')).toContain('"crm","scripted","local",2,120,20');

  await page.setViewportSize({ width: 390, height: 800 });
  expect(await overflows()).toBe(false);
  await page.link('model_quota 1 Run').click();
  expect(await inputs()).toEqual(['pay quota']);
  expect(await overflows()).toBe(false);
  shop.hasCredit = true;
  await page.button('Retry').click();
  await page.see('“pay quota” goes on from where it stopped');
  await page.getByRole('dialog').getByRole('button', { name: 'Retry' }).dblclick();
  await page.see('Retried');
  const { retriedBy } = await client.submission(failed.submissionId);
  expect((await client.settlement(retriedBy)).outcome).toBe('completed');
  expect(shop.paid).toHaveLength(1);
});
