// @ts-check
// The keeper: a process that starts Chromium, and ends it even if no worker ever comes back. It does so at the expiry,
// once `keepFile` is gone, or if its input closes with nothing written, as it does when the worker dies.
import { spawn } from 'node:child_process';
import { existsSync, readlinkSync, rmdirSync, rmSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';

const [profile = '', keepFile = '', expiresAt, command = '', ...args] = process.argv.slice(2);
const chromium = spawn(command, args, { detached: true, stdio: ['ignore', 'ignore', 'pipe'] });
let log = '';
let hasAnswered = false;
let outlivesWorker = false;

/** @param {string} text Chromium's CDP URL, or why it did not start. The worker reads only one answer. */
function answer(text) {
  if (hasAnswered) return;
  hasAnswered = true;
  writeSync(1, text || 'It gave no reason');
}

function killChromium() {
  try {
    if (chromium.pid) process.kill(-chromium.pid, 'SIGKILL');
  } catch {
    // Its process group is already gone.
  }
}

/** Chromium keeps a socket in a temporary folder of its own, and a killed one cannot remove that. */
function removeSocketFolder() {
  try {
    const folder = dirname(readlinkSync(join(profile, 'SingletonSocket')));
    for (const name of ['SingletonSocket', 'SingletonCookie']) rmSync(join(folder, name), { force: true });
    rmdirSync(folder);
  } catch {
    // It has none.
  }
}

function cleanUpAndExit() {
  killChromium();
  removeSocketFolder();
  rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
  answer(log);
  process.exit();
}

chromium.stderr.on('data', (text) => {
  log = `${log}${text}`.slice(-2000);
  const [, url] = /listening on (ws:\S+)\s/.exec(log) ?? [];
  try {
    if (url) answer(url);
  } catch {
    // The worker died before it could read the URL.
    killChromium();
  }
});
chromium.on('error', (error) => {
  log = error.message;
  cleanUpAndExit();
});
chromium.on('exit', () => setTimeout(cleanUpAndExit, 50));

setInterval(() => {
  if (Date.now() > Number(expiresAt) || !existsSync(keepFile)) killChromium();
}, 200);
process.stdin.on('data', () => {
  outlivesWorker = true;
});
process.stdin.on('end', () => {
  if (!outlivesWorker) killChromium();
});
process.on('SIGTERM', killChromium).on('SIGINT', killChromium);
