import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];

/** Without these, Chromium calls its maker's servers as it starts. */
const OFFLINE_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

function chromiumPath() {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  const path = process.env.PERDURE_TEST_CHROMIUM ?? onPath;
  if (path) return path;
  throw new Error(
    'This suite needs Chromium. Install it (`apt-get install chromium`), or set PERDURE_TEST_CHROMIUM to its path.',
  );
}

/** Headless Chromium. `npm test` needs only Node, so a suite that calls this is named `*.slow.ts`. */
export async function startBrowser() {
  const browser = await chromium.launch({ executablePath: chromiumPath(), args: OFFLINE_FLAGS });
  return {
    /**
     * Opens `url` in a profile of its own. `problems` gathers what a sound page never does: an uncaught error,
     * a dialog, a breach of its Content-Security-Policy, or a request to another origin (which is not sent).
     */
    async open(url, options = {}) {
      const context = await browser.newContext({ viewport: { width: 1360, height: 900 }, ...options });
      context.setDefaultTimeout(30_000);
      const problems: string[] = [];
      await context.route(
        ({ origin }) => origin !== new URL(url).origin,
        (route) => {
          problems.push(`request to ${route.request().url()}`);
          return route.abort();
        },
      );
      const page = await context.newPage();
      page.on('pageerror', (error) => problems.push(`uncaught: ${error.message}`));
      page.on('dialog', (dialog) => {
        problems.push(`dialog: ${dialog.message()}`);
        return dialog.dismiss();
      });
      page.on(
        'console',
        (line) =>
          /Content.Security.Policy|Trusted.?(Type|Script|HTML)/i.test(line.text()) &&
          problems.push(line.text()),
      );
      await page.goto(url);
      return { page, problems, close: () => context.close() };
    },
    stop: () => browser.close(),
  };
}
