import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { PerdureError } from '../../shared/errors.js';
import { optionalPeer } from '../../shared/optional-peer.js';
import { findProgram } from '../../activities/find-program.js';
import { DEAD_PROXY } from './network.js';
import type { BrowserSettings } from './options.js';

export const START_MS = 60_000;
const NAMES = [
  'chromium',
  'chromium-browser',
  'google-chrome',
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
];

export const WEBRTC_FLAG = '--webrtc-ip-handling-policy=disable_non_proxied_udp';

const FLAGS = [
  '--headless',
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-extensions',
  '--mute-audio',
  '--disable-back-forward-cache',
  '--disable-dev-shm-usage',
  '--password-store=basic',
  '--use-mock-keychain',
  // Chromium's own traffic goes nowhere. Each context has a proxy setting of its own.
  `--proxy-server=${DEAD_PROXY}`,
  // Autofill describes each form to Google, from the page's own context.
  `--autofill-server-url=${DEAD_PROXY}`,
  // WebRTC's UDP would go around any proxy.
  WEBRTC_FLAG,
  '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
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
  const { PATH, HOME, TMPDIR, LANG, TZ } = process.env;
  return { path, args, env: { PATH, HOME, TMPDIR, LANG, TZ } };
}

const STOP_MS = 5000;
const KEEP = 'perdure-keep';
const KEEPER = fileURLToPath(new URL('keeper.program.js', import.meta.url));

const SWEEPER = fileURLToPath(new URL('sweeper.program.js', import.meta.url));

/** A folder for one Chromium's profile, which is removed even if this process is killed. */
export async function temporaryProfile(): Promise<{ profile: string; remove(): Promise<void> }> {
  const profile = join(tmpdir(), `perdure-browser-${randomUUID()}`);
  const options = { cwd: tmpdir(), detached: true, env: {} };
  const sweeper = spawn(process.execPath, [SWEEPER, profile], {
    ...options,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  await once(sweeper, 'spawn');
  async function remove(): Promise<void> {
    await rm(profile, { recursive: true, force: true, maxRetries: 10 }).finally(() => sweeper.kill());
  }
  await mkdir(profile, { mode: 0o700 }).catch(async (error: unknown) => {
    await remove();
    throw error;
  });
  return { profile, remove };
}

export interface KeptChromium {
  profile: string;
  cdpUrl: string;
}

/** Starts a Chromium that lasts until `expiresAt`. It outlives this process only after `untether`. */
export async function keepChromium(
  settings: BrowserSettings,
  expiresAt: number,
): Promise<{ launched: KeptChromium; untether(): void }> {
  const { path, args, env } = launchSettings(settings);
  const profile = await mkdtemp(join(tmpdir(), 'perdure-browser-'));
  await writeFile(join(profile, KEEP), '');
  const own = ['--no-startup-window', '--remote-debugging-port=0', `--user-data-dir=${profile}`];
  const keeper = spawn(
    process.execPath,
    [KEEPER, profile, join(profile, KEEP), `${expiresAt}`, path, ...args, ...own],
    {
      cwd: tmpdir(),
      detached: true,
      env,
      stdio: ['pipe', 'pipe', 'ignore'],
    },
  );
  keeper.unref();
  keeper.stdin.on('error', () => undefined);
  const said = await once(keeper.stdout, 'data', { signal: AbortSignal.timeout(START_MS) }).then(
    String,
    () => 'It timed out',
  );
  keeper.stdout.destroy();
  if (said.startsWith('ws:'))
    return { launched: { profile, cdpUrl: said }, untether: () => void keeper.stdin.end('\n') };
  await endChromium(profile);
  throw new PerdureError('unavailable', `Chromium did not start: ${said.trim()}`);
}

export const isKept = (profile: string): boolean => existsSync(join(profile, KEEP));

/** The keeper removes the profile once Chromium is dead. After a restart of the machine there is no keeper. */
export async function endChromium(profile: string): Promise<void> {
  await rm(join(profile, KEEP), { force: true });
  for (const giveUpAt = Date.now() + STOP_MS; existsSync(profile) && Date.now() < giveUpAt;) await sleep(25);
  await rm(profile, { recursive: true, force: true, maxRetries: 10 });
}
