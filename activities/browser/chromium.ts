import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BrowserSettings } from '../../shared/browser/options.js';
import { PerdureError } from '../../shared/errors.js';
import { findProgram } from '../find-program.js';
import { optionalPeer } from '../../shared/optional-peer.js';
import { DEAD_PROXY } from './boundary.js';

export const START_MS = 60_000;
const STOP_MS = 5000;
const KEEP = 'perdure-keep';
const NAMES = [
  'chromium',
  'chromium-browser',
  'google-chrome',
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
];

const FLAGS = [
  ...['--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking'],
  ...['--disable-component-update', '--disable-sync', '--disable-extensions', '--mute-audio'],
  ...[
    '--disable-back-forward-cache',
    '--disable-dev-shm-usage',
    '--password-store=basic',
    '--use-mock-keychain',
  ],
  // Chromium's own traffic goes nowhere. Each context has a proxy setting of its own.
  `--proxy-server=${DEAD_PROXY}`,
  // WebRTC's UDP would go around any proxy.
  ...[
    '--webrtc-ip-handling-policy=disable_non_proxied_udp',
    '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
  ],
];

export const loadPlaywright = async () =>
  (await optionalPeer('playwright-core', 'perdure/browser', () => import('playwright-core'))).chromium;

export function launchSettings({ launch = {} }: BrowserSettings) {
  const path = findProgram(...(launch.path ? [launch.path] : NAMES));
  if (!path)
    throw new PerdureError(
      'unavailable',
      `${launch.path ?? 'Chromium'} was not found. Install it (apt-get install chromium), or set \`launch.path\` or \`cdpUrl\``,
    );
  // Chromium refuses to start its own sandbox as root.
  const args = [...FLAGS, ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []), ...(launch.args ?? [])];
  // The worker's secrets stay out of the process that runs strangers' code.
  const env = Object.fromEntries(
    ['PATH', 'HOME', 'TMPDIR', 'LANG', 'TZ'].flatMap((name) =>
      process.env[name] ? [[name, process.env[name]]] : [],
    ),
  );
  return { path, args, env };
}

// Ends Chromium at its expiry, or once the file KEEP is gone, even if no worker ever comes back.
const KEEPER = `
const fs = require('node:fs');
const [profile, expiresAt, command, ...args] = process.argv.slice(1);
const child = require('node:child_process').spawn(command, args, { detached: true, stdio: ['ignore', 'ignore', 'pipe'] });
let log = '', told = false;
const tell = (text) => { if (!told) { told = true; fs.writeSync(1, text || 'It gave no reason'); } };
const end = () => { try { process.kill(-child.pid, 'SIGKILL'); } catch {} };
const leave = () => {
  end();
  fs.rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
  tell(log);
  process.exit();
};
child.stderr.on('data', (text) => {
  log = (log + text).slice(-2000);
  const [, url] = /listening on (ws:\\S+)\\s/.exec(log) ?? [];
  try { if (url) tell(url); } catch { end(); }
});
child.on('error', (error) => { log = error.message; leave(); }).on('exit', () => setTimeout(leave, 50));
setInterval(() => (Date.now() > expiresAt || !fs.existsSync(profile + '/${KEEP}')) && end(), 200);
process.on('SIGTERM', end).on('SIGINT', end);
`;

export interface KeptChromium {
  profile: string;
  cdpUrl: string;
}

/** Starts a Chromium that outlives this process, until `expiresAt`. */
export async function keepChromium(settings: BrowserSettings, expiresAt: number): Promise<KeptChromium> {
  const { path, args, env } = launchSettings(settings);
  const profile = await mkdtemp(join(tmpdir(), 'perdure-browser-'));
  await writeFile(join(profile, KEEP), '');
  const own = ['--no-startup-window', '--remote-debugging-port=0', `--user-data-dir=${profile}`];
  const keeper = spawn(
    process.execPath,
    ['-e', KEEPER, '--', profile, `${expiresAt}`, path, ...args, ...own],
    {
      cwd: tmpdir(),
      detached: true,
      env,
      stdio: ['ignore', 'pipe', 'ignore'],
    },
  );
  keeper.unref();
  const said = await once(keeper.stdout, 'data', { signal: AbortSignal.timeout(START_MS) }).then(
    String,
    () => 'It timed out',
  );
  keeper.stdout.destroy();
  if (said.startsWith('ws:')) return { profile, cdpUrl: said };
  await endChromium(profile);
  throw new PerdureError('unavailable', `Chromium did not start: ${said.trim()}`);
}

export const isKept = (profile: string): boolean => existsSync(join(profile, KEEP));

/** The keeper removes the profile once Chromium is dead. */
export async function endChromium(profile: string): Promise<void> {
  await rm(join(profile, KEEP), { force: true });
  for (const giveUpAt = Date.now() + STOP_MS; existsSync(profile) && Date.now() < giveUpAt;) await sleep(25);
}
