import { z } from 'zod';
import { Name } from '../../shared/identity.js';
import { checked } from '../../shared/schemas/checks.js';
import { defineTool, type Tool } from '../../shared/tools/tool.js';
import { defineToolkit, type Toolkit } from '../../shared/tools/toolkit.js';
import { contentAt } from './content.js';
import { documentOf, type Document } from './document.js';
import { EXTRACTION_MS } from './extraction/extract.js';
import { FetchSettings, guardedFetch, type FetchOptions } from './fetch.js';
import { describeHosts, withoutFragment } from './network.js';
import { HOW_TO_READ, LINKS, PDF_PAGE, READING, shownReading, UNTRUSTED, WHOLE } from './reading.js';

/** A page with scripts and less text than this is likely to be drawn by them. */
const SHELL_BYTES = 300;

export interface UrlToolsOptions extends FetchOptions {
  /** What the tool's name starts with. Default `url`. */
  name?: string;
}

const Options = FetchSettings.extend({ name: Name.default('url') });

const Input = z.object({
  url: z.string().describe('A full URL.'),
  ...READING,
  page: PDF_PAGE,
  whole: WHOLE,
  links: LINKS,
});

const isShell = ({ about, passages }: Document): boolean =>
  about.hasScripts === true && (passages.at(-1)?.end ?? 0) < SHELL_BYTES;

/** `url_read`: fetches a web page, a PDF or a text without running scripts, so it is `readonly`. */
export function urlTools(options: UrlToolsOptions): Toolkit<Tool> {
  const { name, ...settings } = checked('urlTools', Options, options);
  const read = defineTool({
    name: `${name}_read`,
    description: `Read a web page, a PDF or a text file at a URL. ${HOW_TO_READ}${describeHosts(settings.network)} ${UNTRUSTED}`,
    input: Input,
    execution: 'readonly',
    // A dropped connection or a 503 is tried again. A refusal is a ToolError, which is final.
    retry: { initialInterval: '1s' },
    timeout: settings.limits.timeout + EXTRACTION_MS,
    async run(input, ctx) {
      const { url, contentType, fileName, bytes, readAt } = await guardedFetch(
        settings,
        input.url,
        ctx.signal,
      );
      const content = contentAt(withoutFragment(url.href), contentType, bytes);
      if (fileName) content.name = fileName;
      const document = await documentOf(content, { whole: !!input.whole, links: !!input.links }, ctx);
      const notes = isShell(document) ? ['Its scripts were not run, and may be what shows its content'] : [];
      return shownReading(document, input, { url: url.href, name: content.name, readAt, notes }, ctx);
    },
  });
  return defineToolkit({ name, tools: [read] });
}
