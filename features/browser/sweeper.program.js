// @ts-check
// Removes a folder of Chromium's once its input closes, as it does when the worker is killed.
import { rm } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const ROUNDS = 30;
const [folder = ''] = process.argv.slice(2);

await text(process.stdin);
// Chromium writes to its profile as it ends, which can take a while on a busy machine.
for (let round = 0; round < ROUNDS; round++) {
  await sleep(500);
  await rm(folder, { recursive: true, force: true }).catch(() => undefined);
}
