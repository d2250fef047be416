import { z } from 'zod';
import { Name, now } from '../../shared/identity.js';
import { checked } from '../../shared/schemas/checks.js';
import { defineTool, type Tool, type ToolContext } from '../../shared/tools/tool.js';
import { defineToolkit, type Toolkit } from '../../shared/tools/toolkit.js';
import { MAX_ELEMENTS } from '../../shared/trace/elements.js';
import { toolResult } from '../../shared/trace/tool-result.js';
import {
  describeHosts,
  Document,
  elementsOf,
  EXTRACTION_MS,
  HOW_TO_READ,
  LINKS,
  PDF_PAGE,
  positionsFrom,
  READING,
  roomIn,
  UNTRUSTED,
  WHOLE,
} from '../reader/index.js';
import { captureWith, settingsOf, type Browser } from './browser.js';
import { START_MS } from './chromium.js';
import { crawl as crawlFrom } from './crawl.js';
import { CrawlLimits, type BrowserSettings, type CrawlOptions } from './options.js';
import { Selectors } from './page.js';
import { fitItems } from './results.js';
import { From, shownContent, shownScreenshot, Url } from './shown.js';

const MODEL_CALL_MS = 120_000;
/** Leaves each page room for its Reference and nine Sources. */
const MAX_CRAWLED = MAX_ELEMENTS / 10;

export interface CaptureToolsOptions {
  /** What the tools' names start with. Default `web`. */
  name?: string;
  /** Default `ordinary`, since a page's scripts may do anything. Choose `idempotent` where loading twice is harmless. */
  execution?: 'ordinary' | 'idempotent';
  /** Adds a crawl tool with these limits. */
  crawl?: CrawlOptions;
}

const Options = z.strictObject({
  name: Name.default('web'),
  execution: z.enum(['ordinary', 'idempotent']).default('ordinary'),
  crawl: CrawlLimits.extend({ maxPages: z.int().positive().max(MAX_CRAWLED).default(20) }).optional(),
});

const Field = z.object({
  name: z.string().regex(/^[A-Za-z]\w{0,63}$/),
  type: z.enum(['string', 'number', 'boolean']),
  description: z.string().max(500).default(''),
});

function recordsOf(fields: z.infer<typeof Field>[]) {
  const shape = Object.fromEntries(
    fields.map(({ name, type, description }) => [name, z[type]().nullable().describe(description)]),
  );
  return z.object({ records: z.array(z.object(shape)) });
}

/** The first passages of each page's main content, which share one result. */
async function shownCrawl(settings: BrowserSettings, url: string, limits: CrawlLimits, ctx: ToolContext) {
  const crawling = crawlFrom(settings, url, limits, {
    signal: ctx.signal,
    extent: { whole: false, links: false },
  });
  const records = [];
  for await (const record of crawling) records.push({ ...record, readAt: now() });
  const pages = records.filter((record) => 'markdown' in record);
  const failed = records.flatMap(({ readAt, ...record }) => ('error' in record ? [record] : []));
  const elements = [];
  const unfinished = [];
  for (const { url, title, markdown, readAt } of pages) {
    const document = await Document.of({ title, parts: [{ text: markdown }], notes: [], format: 'markdown' });
    const positions = positionsFrom(document, 0, Math.floor(MAX_ELEMENTS / pages.length) - 1);
    const shown = elementsOf(document, { url, name: title, readAt }, positions, roomIn(ctx) / pages.length);
    elements.push(...shown);
    const next = shown.length - 1;
    if (next < document.passages.length) unfinished.push({ url, next });
  }
  return toolResult({ elements, data: { stoppedBy: crawling.stoppedBy, failed, unfinished } });
}

const READ = { url: Url, ...READING, page: PDF_PAGE, whole: WHOLE, links: LINKS };

async function shownPage(
  settings: BrowserSettings,
  input: z.output<z.ZodObject<typeof READ>>,
  ctx: ToolContext,
) {
  const page = await captureWith(
    settings,
    { url: input.url, output: 'markdown' },
    (each) => each.content(),
    ctx,
  );
  return shownContent(page, { ...input, whole: !!input.whole, links: !!input.links }, ctx);
}

/** Page Capture and Page Crawl as tools: one for each output that the browser allows. */
export function captureTools(browser: Browser, options: CaptureToolsOptions = {}): Toolkit<Tool> {
  const settings = settingsOf('captureTools', browser);
  const { outputs, extractionModel, limits, network } = settings;
  const { name, execution, crawl } = checked('captureTools', Options, options);
  const hosts = describeHosts(network);

  const tool = <Shape extends z.ZodRawShape>(
    verb: string,
    description: string,
    shape: Shape,
    run: (input: z.output<z.ZodObject<Shape>>, ctx: ToolContext) => Promise<unknown>,
    extraMs = 0,
  ): Tool =>
    defineTool({
      name: `${name}_${verb}`,
      description: `${description}${hosts} ${UNTRUSTED}`,
      input: z.object(shape),
      execution,
      // A capture sends no input and has no cookies. Asking again only loads the page again, as reading on does.
      onError: 'report',
      timeout: START_MS + 2 * limits.actionTimeout + extraMs,
      run,
    });

  const byOutput = {
    markdown: tool(
      'read',
      `Read a web page once its scripts have run, a PDF or a text file. ${HOW_TO_READ}`,
      READ,
      (input, ctx) => shownPage(settings, input, ctx),
      EXTRACTION_MS,
    ),
    links: tool('links', "List a web page's links.", { url: Url, from: From }, async ({ url, from }, ctx) => {
      const page = await browser.capture({ url, output: 'links' }, ctx);
      const links = fitItems(page.links.slice(from), roomIn(ctx));
      const next = from + Math.max(1, links.length);
      return { ...page, links, next: next < page.links.length ? next : null };
    }),
    scrape: tool(
      'scrape',
      'Give the text and attributes of what CSS selectors match in a web page.',
      { url: Url, selectors: Selectors },
      (input, ctx) => browser.capture({ ...input, output: 'scrape' }, ctx),
    ),
    screenshot: tool('screenshot', 'See the top of a web page.', { url: Url }, async ({ url }, ctx) =>
      shownScreenshot(await browser.capture({ url, output: 'screenshot' }, ctx)),
    ),
  };
  const tools = outputs.map((output) => byOutput[output]);

  if (extractionModel)
    tools.push(
      tool(
        'extract',
        'Have a model pull records out of a web page. A field that the page lacks is null.',
        { url: Url, prompt: z.string().max(4000), fields: z.array(Field).min(1).max(50) },
        ({ url, prompt, fields }, ctx) => browser.extract({ url, prompt, schema: recordsOf(fields) }, ctx),
        MODEL_CALL_MS,
      ),
    );
  if (crawl) {
    const description = `Read the start of up to ${crawl.maxPages} pages of one site, following links from a URL.`;
    tools.push(
      tool(
        'crawl',
        description,
        { url: Url },
        ({ url }, ctx) => shownCrawl(settings, url, crawl, ctx),
        crawl.deadline,
      ),
    );
  }
  return defineToolkit({ name, tools });
}
