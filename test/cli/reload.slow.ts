import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { freePort } from '../../workers/dev-server/ports.js';
import { eventually } from '../support/stack.js';
import { post, project, settled } from './project.js';

const CONFIG = `import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineTool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { word } from './word.js';

const ship = defineTool({ name: 'ship', description: 'Ship.', input: z.object({}), async run() {
  appendFileSync('shipping', word);
  while (!existsSync('arrived')) await sleep(20);
  return word;
} });
const model = scriptedModel(({ input, results }) => {
  if (input === 'pid') return String(process.pid);
  if (input !== 'ship') return word + (process.env.SUFFIX ?? '');
  return results.length ? results[0].output + ' then ' + word : { toolCalls: [{ name: 'ship', input: {} }] };
});
export default { model, agents: [defineAgent({ id: 'shop', instructions: '', tools: [ship] })] };`;

const wordFile = (word) => `export const word = '${word}';`;
const { folder, start, run } = project({
  files: { 'temporal.config.ts': CONFIG, 'other.ts': CONFIG, 'word.ts': wordFile('first') },
});
const at = (name) => join(folder, name);
const save = (name, text) => writeFileSync(at(name), text);
const answerOf = async ({ submissionId }) => (await settled(url, submissionId)).settlement.output;
const ask = async (input) => (await run(['run', 'shop', input, '--quiet'])).stdout.trim();

function isAlive(pid) {
  const stat = `/proc/${pid}/stat`;
  return existsSync(stat) && !/\) Z /.test(readFileSync(stat, 'utf8'));
}

let dev, url, metricsPort;
beforeAll(async () => {
  metricsPort = await freePort();
  const env = { PERDURE_METRICS_PORT: `${metricsPort}` };
  dev = start(['dev', '--port', '0', '--temporal-port', '0', '--no-ui'], { env });
  [, url] = await dev.waitFor(/API +(\S+)[^]*Ready/);
});

test('a request right after a save meets the new code, and a running tool finishes once on the old', async () => {
  // Without keep-alive: a connection that is open stays with the previous code until that stops.
  const headers = { 'content-type': 'application/json', connection: 'close' };
  const body = JSON.stringify({ agent: 'shop', input: 'ship' });
  const shipment: any = await (
    await fetch(`${url}/v1/submissions`, { method: 'POST', headers, body })
  ).json();
  await eventually(() => existsSync(at('shipping')));
  save('word.ts', wordFile('second'));
  expect(await answerOf(await post(url, 'Hi'))).toBe('second');
  expect(dev.output.stderr).toMatch(/word.ts changed[^]*finish on the previous code/);

  save('arrived', '');
  expect(await answerOf(shipment)).toBe('first then second');
  expect(readFileSync(at('shipping'), 'utf8')).toBe('first');
  expect((await fetch(`http://127.0.0.1:${metricsPort}/readyz`)).status).toBe(200);
});

test('after a syntax error the previous code serves on, and `run` right after the fix gets the new', async () => {
  save('word.ts', 'export const word: = ;');
  await dev.waitFor(/Not reloaded: .*word.ts:1/);
  expect(await answerOf(await post(url, 'Hi'))).toBe('second');

  save('word.ts', "export { word } from './later.js';");
  await dev.waitFor(/Not reloaded: .*later.js/);
  save('later.ts', wordFile('third'));
  expect(await ask('Hi')).toBe('third');
});

test('`run` refuses while dev could not load the latest code, and .env is read again', async () => {
  // Only dev's process has `send`, so `run` itself loads this.
  save(
    'later.ts',
    `if (process.send && !process.env.SUFFIX) throw new Error('No SUFFIX');\n${wordFile('fourth')}`,
  );
  expect(await run(['run', 'shop', 'Hi'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/not running your latest code.*No SUFFIX/),
  });
  save('.env', 'SUFFIX=!');
  expect(await ask('Hi')).toBe('fourth!');
});

test('code that hangs as it loads gives way to the next save', async () => {
  save('later.ts', "(await import('node:fs')).writeFileSync('hanging', ''); for (;;) {}");
  await eventually(() => existsSync(at('hanging')));
  save('later.ts', wordFile('fifth'));
  expect(await ask('Hi')).toBe('fifth!');
});

test("`run` of another config is refused, and does not get dev's", async () => {
  expect(await run(['run', 'shop', 'Hi', '--config', 'other.ts'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('not other.ts'),
  });
});

test('a process that dies is started again, and kill -9 of dev leaves none behind', async () => {
  const first = Number(await answerOf(await post(url, 'pid')));
  process.kill(first, 'SIGKILL');
  await dev.waitFor(/ended with SIGKILL. Starting it again/);
  const second = Number(await answerOf(await post(url, 'pid')));
  expect([isAlive(first), isAlive(second)]).toEqual([false, true]);
  await dev.kill('SIGKILL');
  await eventually(() => !isAlive(second));
});
