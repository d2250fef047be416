import { messageOf } from '../../shared/errors.js';
import { ToolError } from '../../shared/tools/tool.js';
import { pageUrl, withoutFragment, type Extent } from '../reader/index.js';
import { requireOutput, type BrowserSettings, type CrawlLimits } from './options.js';
import { browserPage, type WholePage } from './page.js';
import { openPass, type Pass } from './pass.js';
import { fitText } from './results.js';

export type CrawlRecord = { url: string; depth: number } & (
  { title: string; markdown: string; truncated: boolean } | { error: string }
);

export interface Crawl extends AsyncIterable<CrawlRecord> {
  /** Once it has ended: the limit that left pages unread, if one did. */
  readonly stoppedBy: keyof CrawlLimits | null;
}

/** `seen` gains the address that the page ends at. Undefined if another link had led there. */
async function visit(page: WholePage, url: string, seen: Set<string>, extent?: Extent) {
  const { status, url: landed } = await page.navigate(url);
  if (status !== null && status >= 400) throw new Error(`The server answered ${status}`);
  const { url: final, title, markdown, truncated } = await page.markdown(extent);
  const { origin } = new URL(final);
  if (origin !== new URL(url).origin) throw new Error(`It redirects to another host, ${origin}`);
  const address = withoutFragment(landed);
  if (address !== url && seen.has(address)) return;
  seen.add(address);
  return { record: { url: address, title, markdown, truncated }, links: (await page.links()).links };
}

/** Breadth first, one page at a time, and only as fast as it is read. Leaving the loop ends the browser. */
export function crawl(
  settings: BrowserSettings,
  from: string,
  limits: CrawlLimits,
  { signal, extent }: { signal?: AbortSignal; extent?: Extent } = {},
): Crawl {
  const start = pageUrl(from, settings.network);
  if (start.protocol !== 'https:') throw new ToolError('A crawl starts from an https: URL');
  requireOutput(settings, 'markdown');
  let stoppedBy: Crawl['stoppedBy'] = null;

  async function* records(): AsyncGenerator<CrawlRecord> {
    const endsAt = Date.now() + limits.deadline;
    const queue = [{ url: withoutFragment(start.href), depth: 0 }];
    const seen = new Set([queue[0]!.url]);
    let room = limits.maxBytes;
    let pass: Pass | undefined;
    try {
      for (const { url, depth } of queue) {
        if (room <= 0) {
          stoppedBy = 'maxBytes';
          return;
        }
        // A page that hangs ends its pass, and not the crawl.
        if (Date.now() < endsAt && (!pass || pass.isOver)) {
          const own = { ...settings.limits, maxActions: Infinity, maxDuration: endsAt - Date.now() };
          pass = await openPass({ ...settings, outputs: ['markdown', 'links'], limits: own }, signal, {
            readsFiles: true,
          });
        }
        const found = pass && (await visit(browserPage(pass), url, seen, extent).catch(messageOf));
        signal?.throwIfAborted();
        if (typeof found !== 'object' && Date.now() >= endsAt) {
          stoppedBy = 'deadline';
          return;
        }
        if (typeof found === 'string') yield { url, depth, error: found };
        if (typeof found !== 'object') continue;

        const markdown = fitText(found.record.markdown, room);
        const isCut = markdown !== found.record.markdown;
        room -= Buffer.byteLength(markdown);
        yield { ...found.record, depth, markdown, truncated: isCut || found.record.truncated };
        if (isCut) {
          stoppedBy = 'maxBytes';
          return;
        }
        for (const link of found.links.map((each) => withoutFragment(each.url))) {
          // The slash leaves out links that hold credentials, too.
          if (!link.startsWith(`${start.origin}/`) || seen.has(link)) continue;
          if (depth === limits.maxDepth) stoppedBy ??= 'maxDepth';
          else if (queue.length === limits.maxPages) stoppedBy = 'maxPages';
          else {
            seen.add(link);
            queue.push({ url: link, depth: depth + 1 });
          }
        }
      }
    } finally {
      await pass?.end();
    }
  }

  return {
    [Symbol.asyncIterator]: records,
    get stoppedBy() {
      return stoppedBy;
    },
  };
}
