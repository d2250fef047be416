import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { handBackTool, toolResult } from 'perdure';
import { agent, tool, useConsole } from '../../api/console/open-console.js';
import { file, png } from './samples.js';
import { userParts } from './support.js';

const PAGE = '<script>alert(1)</script>';
const tools = [tool('report', { run: () => toolResult({ files: [file('report.html', PAGE)] }) })];
const script = ({ input, turn, messages }) =>
  input === 'report' && turn === 0 ? { toolCalls: [{ name: 'report' }] } : userParts(messages);

const draft = (text) => ({
  toolCalls: [{ name: 'hand_back_file', input: { name: 'März Bericht.md', text } }],
});
const writer = agent('writer', [draft('Draft'), draft('Grüße'), 'Here it is.'], { tools: [handBackTool()] });

const app = useConsole(() => ({ agents: [agent('reader', script, { tools }), writer] }), {
  runtime: 'ephemeral',
});

const picked = (name, buffer) => ({ name, buffer, mimeType: 'application/octet-stream' });

async function attach(page, ...files) {
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), page.button('Attach').click()]);
  await chooser.setFiles(files);
}

async function saved(page, name) {
  const button = page.getByRole('log').getByRole('button', { name }).last();
  const [download] = await Promise.all([page.waitForEvent('download'), button.click()]);
  expect(download.suggestedFilename()).toBe(name);
  return readFileSync(await download.path());
}

test('files are attached, taken off again after a refusal, sent with no text and downloaded', async () => {
  const page = await app.openThread(await app.stack.client.run('reader', 'Hello'));
  await attach(page, picked('photo.png', png('console')));
  await attach(page, picked('sheet.xlsx', Buffer.from([0x50, 0x4b, 0, 0xff])));
  await page.button('Submit').click();
  await page.see('"sheet.xlsx" cannot be read. It is not a PNG');
  await page.button('Remove sheet.xlsx').click();
  await page.button('Submit').click();
  await page.see('<image/png>');
  expect(await page.button('Remove photo.png').count()).toBe(0);
  expect(await saved(page, 'photo.png')).toEqual(png('console'));
});

test("a tool's page is saved, and never opened", async () => {
  const page = await app.openThread(await app.stack.client.run('reader', 'report'));
  expect(`${await saved(page, 'report.html')}`).toBe(PAGE);
});

test('the file that a Run handed back is saved in its last version', async () => {
  const page = await app.openThread(await app.stack.client.run('writer', 'Report'));
  await page.see('Here it is.');
  expect(`${await saved(page, 'März Bericht.md')}`).toBe('Grüße');
});
