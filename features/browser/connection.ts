import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { messageOf, PerdureError } from '../../shared/errors.js';
import { clip } from '../../shared/text.js';
import { Cdp } from './cdp.js';
import { launchSettings, loadPlaywright, START_MS, temporaryProfile, WEBRTC_FLAG } from './chromium.js';
import { boundaryOf } from './network.js';
import type { BrowserSettings } from './options.js';
import { startPublicProxy } from './public-proxy.js';

const VIEWPORT = { width: 1280, height: 800 };

/** A connection to one page. Once `close` resolves, nothing more is sent to the page. `close` may be called twice. */
export interface Connection {
  page: Page;
  close(): Promise<void>;
}

export interface PageIds {
  contextId: string;
  targetId: string;
}

/** Over WebRTC a page reaches any host, unless its browser was started to forbid that. No context's setting can. */
async function requireBoundary(cdp: Cdp, { network, cdpUrl }: BrowserSettings): Promise<void> {
  if (!cdpUrl || network.mode === 'Unrestricted') return;
  const { commandLine } = await cdp.send<{ commandLine: string }>('SystemInfo.getInfo');
  if (commandLine.split(' ').includes(WEBRTC_FLAG)) return;
  throw new PerdureError(
    'invalid_config',
    `${network.mode} cannot hold in the browser at \`cdpUrl\`. Start it with ${WEBRTC_FLAG}, or choose Unrestricted`,
  );
}

export async function createPage(
  cdp: Cdp,
  settings: BrowserSettings,
  { proxyPort, disposeOnDetach = false }: { proxyPort?: number; disposeOnDetach?: boolean },
): Promise<PageIds> {
  await requireBoundary(cdp, settings);
  const { browserContextId } = await cdp.send<{ browserContextId: string }>('Target.createBrowserContext', {
    ...boundaryOf(settings, proxyPort),
    disposeOnDetach,
  });
  await cdp.send('Browser.setDownloadBehavior', { behavior: 'deny', browserContextId });
  const { targetId } = await cdp.send<{ targetId: string }>('Target.createTarget', {
    url: 'about:blank',
    browserContextId,
    ...VIEWPORT,
  });
  return { contextId: browserContextId, targetId };
}

/** Undefined if the page is gone or does not respond. */
export async function connectPage(
  cdp: Cdp,
  { contextId, targetId }: PageIds,
  timeout: number,
): Promise<Connection | undefined> {
  const chromium = await loadPlaywright();
  const { targetInfos } = await cdp.send<{
    targetInfos: { type: string; targetId: string; browserContextId: string }[];
  }>('Target.getTargets');
  // Pop-ups that opened while nobody was attached.
  const own = targetInfos.filter(
    ({ type, browserContextId }) => type === 'page' && browserContextId === contextId,
  );
  for (const other of own)
    if (other.targetId !== targetId)
      await cdp.send('Target.closeTarget', { targetId: other.targetId }).catch(() => undefined);
  if (!own.some((target) => target.targetId === targetId)) return;

  // Nothing is saved. Without `artifactsDir` Playwright makes a folder, which a killed worker would leave.
  const browser = await chromium
    .connectOverCDP(cdp.transportFor(contextId), {
      noDefaults: true,
      timeout,
      artifactsDir: join(tmpdir(), 'perdure-browser-unused'),
    })
    .catch((error: unknown) => {
      if ((error as Error).name !== 'TimeoutError') throw error;
    });
  for (const page of browser?.contexts()[0]?.pages() ?? []) {
    const info = await page
      .context()
      .newCDPSession(page)
      .then((session) => session.send('Target.getTargetInfo'))
      .catch(() => undefined);
    if (info?.targetInfo.targetId === targetId) return { page, close: () => browser!.close() };
  }
}

async function openRemote(settings: BrowserSettings, cdpUrl: string): Promise<Connection> {
  const cdp = await Cdp.connect(cdpUrl);
  try {
    const ids = await createPage(cdp, settings, { disposeOnDetach: true });
    const connection = await connectPage(cdp, ids, START_MS);
    if (connection) return connection;
    throw new PerdureError('unavailable', 'The browser opened a page that does not respond');
  } catch (error) {
    cdp.close();
    throw error;
  }
}

/** Driven over a pipe, which no other process can open, and whose closing ends Chromium. */
async function openLaunched(settings: BrowserSettings): Promise<Connection> {
  const chromium = await loadPlaywright();
  const { path, args, env } = launchSettings(settings);
  // Playwright's own folders would stay behind a worker that is killed.
  const folder = await temporaryProfile();
  const first = await chromium
    .launchPersistentContext(folder.profile, {
      artifactsDir: folder.profile,
      executablePath: path,
      args,
      env,
      chromiumSandbox: true,
      timeout: START_MS,
      handleSIGINT: false,
      handleSIGTERM: false,
      handleSIGHUP: false,
    })
    .catch(async (cause: unknown) => {
      await folder.remove();
      throw new PerdureError('unavailable', `Chromium did not start: ${clip(messageOf(cause), 500)}`, {
        cause,
      });
    });
  const browser = first.browser()!;
  let proxy: Awaited<ReturnType<typeof startPublicProxy>> | undefined;
  const close = () =>
    first.close().finally(() => {
      proxy?.close();
      return folder.remove();
    });
  try {
    if (settings.network.mode === 'PublicWeb') proxy = await startPublicProxy(settings);
    const { proxyServer, proxyBypassList } = boundaryOf(settings, proxy?.port);
    const context = await browser.newContext({
      proxy: { server: proxyServer!, bypass: proxyBypassList },
      acceptDownloads: false,
      viewport: VIEWPORT,
    });
    return { page: await context.newPage(), close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** A new page in a context of its own. Both end with the connection, and with this process. */
export const openPage = (settings: BrowserSettings): Promise<Connection> =>
  settings.cdpUrl ? openRemote(settings, settings.cdpUrl) : openLaunched(settings);
