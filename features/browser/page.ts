import type { Locator, Page } from 'playwright-core';
import { z } from 'zod';
import { parseInput } from '../../shared/errors.js';
import { clip, preview } from '../../shared/text.js';
import { htmlOfPage, linksOfPage, matchesInPage } from './in-page.js';
import {
  contentAt,
  MAX_URL_LENGTH,
  pageUrl,
  textOf,
  withoutFragment,
  type Content,
  type Extent,
} from '../reader/index.js';
import { requireOutput, type Output } from './options.js';
import { isErrorPage, type Pass } from './pass.js';
import { fitItems, fitText, type Bounded, type Link, type Match, type PageState } from './results.js';

const MASK = '********';

/** How an outline may write a field's text: its spaces folded, and quoted once or twice. */
function spellingsOf(value: string): string[] {
  const plain = value.replace(/\s+/g, ' ').trim();
  const escaped = JSON.stringify(plain).slice(1, -1);
  return plain ? [escaped.replaceAll("'", "''"), escaped, plain] : [];
}

/** The page's roles and names. Playwright shows what a password field holds, in the names around it too. */
async function outlineOf(page: Page): Promise<string> {
  const passwords = () =>
    page
      .locator('css=input[type=password]')
      .evaluateAll((fields) => fields.map((field) => String((field as { value?: string }).value)));
  // Read twice, since the page may fill or clear a field meanwhile.
  const [before, outline, after] = [
    await passwords(),
    await page.locator(':root').ariaSnapshot(),
    await passwords(),
  ];
  return [...new Set([...before, ...after].flatMap(spellingsOf))]
    .sort((a, b) => b.length - a.length)
    .reduce((text, secret) => text.replaceAll(secret, MASK), outline);
}

export const Target = z
  .object({
    role: z
      .string()
      .regex(/^[a-z]+$/)
      .optional()
      .describe('As the outline shows it, such as "button".'),
    name: z.string().max(1000).optional().describe('Its exact name in the outline.'),
    selector: z.string().max(1000).optional().describe('A CSS selector, in place of role and name.'),
    nth: z.int().min(0).optional().describe('Which of several matches, from 0.'),
  })
  .refine(({ role, selector }) => !role !== !selector, 'Give either a role or a selector');
export type Target = z.infer<typeof Target>;

export const Selectors = z.array(z.string().min(1).max(1000)).min(1).max(50);

/** What can be read of a page. */
export interface PageReader {
  markdown(): Promise<Bounded<{ markdown: string }>>;
  links(): Promise<Bounded<{ links: Link[] }>>;
  /** One group for each CSS selector, in their order. */
  scrape(
    selectors: readonly string[],
  ): Promise<Bounded<{ groups: { selector: string; matches: Match[] }[] }>>;
  /** A PNG of what is scrolled into view. */
  screenshot(): Promise<PageState & { image: Buffer }>;
}

/** The one page of a pass or a Browser Session. Each call is one action. It is of no use once its callback returns. */
export interface BrowserPage extends PageReader {
  navigate(url: string): Promise<PageState & { status: number | null }>;
  /** The page's roles and names, by which a Target is given. */
  outline(): Promise<Bounded<{ outline: string }>>;
  /** A dialog that the click opens is dismissed, unless `acceptDialog`. */
  click(target: Target, options?: { acceptDialog?: boolean }): Promise<PageState>;
  fill(target: Target, text: string): Promise<PageState>;
  select(target: Target, option: string): Promise<PageState>;
  /** A key such as `Enter` or `Control+A`. */
  press(target: Target, key: string): Promise<PageState>;
  /** Down, or up if negative. */
  scroll(pixels: number): Promise<PageState>;
}

/** A page's HTML as it is rendered, or the bytes of what is no web page. */
export type PageContent = Bounded<{ content: Content }>;

/** With what only the built-in tools use. */
export interface WholePage extends BrowserPage {
  content(): Promise<PageContent>;
  markdown(extent?: Extent): ReturnType<PageReader['markdown']>;
}

const READ_TRIES = 3;
const MAX_HTML_LENGTH = 10_000_000;
/** Chromium shows these in a player or a viewer, which has no text. */
const VIEWED = /^(application\/pdf|image\/|audio\/|video\/)/;

async function contentOf(pass: Pass): Promise<{ content: Content; truncated: boolean }> {
  const file = await pass.caughtFile?.();
  if (file) return { content: file, truncated: false };
  const { html, truncated, contentType } = await pass.evaluate(htmlOfPage, MAX_HTML_LENGTH);
  if (VIEWED.test(contentType))
    throw new Error(`The page is ${contentType}, which has no text here. Use a tool that reads a URL`);
  const url = withoutFragment(pass.page.url());
  return { content: contentAt(url, 'text/html; charset=utf-8', Buffer.from(html)), truncated };
}

// Playwright's errors for input that it refused before sending any.
const NOT_SENT = /Unknown key|not an? <|cannot be filled|Cannot type text|Malformed value|has no such option/;

export function browserPage(pass: Pass): WholePage {
  const { page } = pass;
  const { network, limits } = pass.terms.settings;
  const max = limits.maxResultBytes;

  const read = <Result extends object>(output: Output, work: () => Promise<Result>) =>
    pass.action(async () => {
      requireOutput(pass.terms.settings, output);
      // A page may leave while it is read, and what is read must be cited under its own URL.
      for (let tries = 0; tries < READ_TRIES; tries++) {
        const { id, url } = await pass.document();
        if (isErrorPage(url)) throw new Error('The page, or where it went next, did not load');
        const reading = work();
        await reading.catch(() => undefined);
        if ((await pass.document()).id === id) return { ...(await reading), url: clip(url, MAX_URL_LENGTH) };
        await page.waitForLoadState('domcontentloaded', { timeout: pass.timeLeft });
        await pass.settle();
      }
      throw new Error('The page kept going elsewhere while it was read');
    });

  const content = () => read('markdown', () => contentOf(pass));

  function locate(target: Target): Locator {
    const { role, name, selector, nth } = parseInput(Target, target, 'target');
    const all = selector
      ? page.locator(`css=${selector}`)
      : page.getByRole(role as 'button', { name, exact: true });
    return nth === undefined ? all : all.nth(nth);
  }

  /** The element is tried first, without input, so that one that is missing or covered is a definite failure. */
  const input = (
    target: Target,
    send: (element: Locator, options: { timeout: number }) => Promise<unknown>,
  ) =>
    pass.action(async () => {
      const element = locate(target);
      await element.click({ trial: true, timeout: limits.actionTimeout / 2 }).catch(async (error: Error) => {
        if (error.name !== 'TimeoutError') throw error;
        throw new Error(
          (await element.count()) === 0
            ? 'Nothing on the page matches the target'
            : 'The target is hidden, disabled or covered',
        );
      });
      pass.sent = true;
      await send(element, { timeout: pass.timeLeft }).catch((error: Error) => {
        pass.sent = !NOT_SENT.test(error.message.split('\n')[0]!);
        throw error;
      });
      await pass.settle();
      return {};
    });

  return {
    navigate: (url) =>
      pass.action(async () => {
        const response = await page
          .goto(pageUrl(url, network).href, { waitUntil: 'domcontentloaded' })
          // After a failure too: Chromium's error page loads a moment later, and would cut the next navigation short.
          .finally(() => pass.settle());
        return { status: response?.status() ?? null };
      }),
    click: (target, { acceptDialog = false } = {}) =>
      input(target, (element, options) => {
        pass.accepts = acceptDialog;
        return element.click(options);
      }),
    fill: (target, text) =>
      input(target, async (element, options) => {
        if (!(await element.isEditable(options)))
          throw new Error('The target is read-only, so it cannot be filled');
        await element.fill(text, options);
      }),
    select: (target, option) =>
      input(target, async (element, options) => {
        const labels = await element.locator('option:enabled').allInnerTexts();
        if (!labels.some((label) => label.trim() === option.trim()))
          throw new Error(`The target has no such option. It has: ${labels.join(', ')}`);
        await element.selectOption({ label: option.trim() }, options);
      }),
    press: (target, key) => input(target, (element, options) => element.press(key, options)),
    scroll: (pixels) =>
      pass.action(async () => {
        await page.mouse.wheel(0, pixels);
        await pass.settle();
        return {};
      }),

    outline: () =>
      pass.action(async () => {
        const whole = await outlineOf(page);
        const outline = fitText(whole, max);
        return { outline, truncated: outline !== whole };
      }),
    content,
    async markdown(extent = { whole: true, links: true }) {
      const { content: found, ...state } = await content();
      const { title, parts, notes } = await textOf(found, extent, { signal: pass.terms.signal });
      const whole = parts.map(({ text }) => text).join('\n\n');
      const markdown = fitText(whole, max);
      const truncated = state.truncated || markdown !== whole;
      return {
        ...state,
        title: state.title || preview(title, 200),
        notes: [...state.notes, ...notes],
        markdown,
        truncated,
      };
    },
    links: () =>
      read('links', async () => {
        const all = await pass.evaluate(linksOfPage, max);
        const links = fitItems(all, max);
        return { links, truncated: links.length < all.length };
      }),
    scrape: (asked) =>
      read('scrape', async () => {
        const selectors = parseInput(Selectors, asked, 'selectors');
        const all = await pass.evaluate(matchesInPage, { selectors, max });
        const kept = fitItems(all, max);
        const groups = selectors.map((selector) => ({ selector, matches: [] as Match[] }));
        for (const { group, ...match } of kept) groups[group]!.matches.push(match);
        return { groups, truncated: kept.length < all.length };
      }),
    screenshot: () =>
      read('screenshot', async () => {
        const image = await page.screenshot();
        if (image.length > max)
          throw new Error(`The screenshot is ${image.length} bytes, and the limit is ${max}`);
        return { image };
      }),
  };
}
