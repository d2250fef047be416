// Tells what some bytes are, and gives their text.
import { unescape } from 'node:querystring';
import { decodeText } from '../../shared/files/text-file.js';
import type { TextFormat } from '../../shared/passages/layout.js';
import { preview } from '../../shared/text.js';
import { ToolError } from '../../shared/tools/tool.js';
import { extract, LIMITS, type Asker } from './extraction/extract.js';
import type { Extracted } from './extraction/protocol.js';

/** A document as it was downloaded or uploaded. */
export interface Content {
  bytes: Buffer;
  /** A `Content-Type` header, or an empty text. */
  contentType: string;
  /** A file's name, or the last part of a URL's path. */
  name: string;
  url?: string;
}

/** How much of a web page to read. */
export interface Extent {
  whole: boolean;
  links: boolean;
}

export type DocumentText = Extracted & { format: TextFormat };

const PDF_START = /^(\xef\xbb\xbf)?\s*%PDF-\d/;
const HTML_START = /^(\xef\xbb\xbf)?\s*<(!doctype html|html)/i;
const CHARSET = /charset\s*=\s*["']?([\w-]+)/i;
const BYTE_ORDER_MARK = /^(\xef\xbb\xbf|\xff\xfe|\xfe\xff)/;
/** Control characters that no text has, and that nearly any other format has. */
// eslint-disable-next-line no-control-regex
const BINARY = /[\0-\x06\x0e-\x19]/;
const SNIFFED_BYTES = 4096;

const mediaTypeOf = (contentType: string): string => contentType.split(';')[0]!.trim().toLowerCase();

export const isHtmlType = (contentType: string): boolean =>
  ['text/html', 'application/xhtml+xml'].includes(mediaTypeOf(contentType));

function decodeAs(charset: string, bytes: Buffer): string | undefined {
  try {
    // Without `stream`, some releases of Node read Windows-1252 as Latin-1, and lose the euro sign.
    return new TextDecoder(charset).decode(bytes, { stream: true }).replace(/\r\n?/g, '\n');
  } catch {
    return undefined;
  }
}

/** As a browser would: by the byte order mark, then by the declared charset, then by a guess. */
function decode(bytes: Buffer, declared: string | undefined, head: string) {
  const isUtf8 = declared === undefined || /^utf-?8$/i.test(declared) || BYTE_ORDER_MARK.test(head);
  const text = (isUtf8 ? decodeText(bytes) : null) ?? (declared && decodeAs(declared, bytes));
  if (text !== undefined) return { text, notes: [] };
  const notes = ['The text names no known encoding, and was read as Windows-1252'];
  return { text: decodeAs('windows-1252', bytes)!, notes };
}

function formatOf(mediaType: string, name: string): TextFormat {
  if (/csv|tab-separated/.test(mediaType) || /\.[ct]sv$/i.test(name)) return 'csv';
  return mediaType === 'text/markdown' || /\.(md|mdx|markdown|txt)$/i.test(name) ? 'markdown' : 'plain';
}

/** The text of a web page, a PDF or a text file. Anything else is a `ToolError` that names its type. */
export async function textOf(content: Content, extent: Extent, asker?: Asker): Promise<DocumentText> {
  const { bytes, contentType, name, url = 'about:blank' } = content;
  const head = bytes.toString('latin1', 0, SNIFFED_BYTES);
  const mediaType = mediaTypeOf(contentType);
  // Servers often declare a wrong type. A PDF's own start may also follow some other bytes.
  if (PDF_START.test(head) || (mediaType === 'application/pdf' && head.includes('%PDF-')))
    return { ...(await extract({ kind: 'pdf', bytes }, asker)), format: 'markdown' };

  const isUntyped = ['', 'application/octet-stream', 'application/pdf'].includes(mediaType);
  const isHtml = isHtmlType(contentType) || (isUntyped && (HTML_START.test(head) || /\.html?$/i.test(name)));
  const charset = (CHARSET.exec(contentType) ?? (isHtml ? CHARSET.exec(head) : null))?.[1];
  const { text, notes } = decode(bytes, charset, head);
  const sample = text.slice(0, SNIFFED_BYTES);
  if (isHtmlType(contentType) ? sample.includes('\0') : BINARY.test(sample)) {
    const what = mediaType === '' || isHtml ? 'not text' : preview(mediaType);
    throw new ToolError(
      `The document is ${what}. Only web pages, PDFs and text, such as CSV or JSON, can be read`,
    );
  }
  if (isHtml) {
    const page = await extract({ kind: 'html', html: text, url, ...extent }, asker);
    return { ...page, notes: [...notes, ...page.notes], format: 'markdown' };
  }
  if (text.length > LIMITS.characters) notes.push(`Only the first ${LIMITS.characters} characters were read`);
  const parts = [{ text: text.slice(0, LIMITS.characters).toWellFormed() }];
  return { title: '', parts, notes, format: formatOf(mediaType, name) };
}

/** What was fetched from a URL. */
export function contentAt(url: string, contentType: string, bytes: Buffer): Content {
  const { pathname, hostname } = new URL(url);
  const name = unescape(pathname.split('/').findLast(Boolean) ?? hostname);
  return { url, name, contentType, bytes };
}
