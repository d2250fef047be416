import { once, setMaxListeners } from 'node:events';
import { request, STATUS_CODES, type IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { unescape } from 'node:querystring';
import { addAbortSignal, pipeline, type Duplex, type Readable, type Transform } from 'node:stream';
import { connect as startTls } from 'node:tls';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { z } from 'zod';
import { millisecondsUpTo, type Duration } from '../../shared/duration.js';
import { messageOf } from '../../shared/errors.js';
import { cleanName, inMiB, MAX_FILE_BYTES } from '../../shared/files/file.js';
import { now } from '../../shared/identity.js';
import { aFunction } from '../../shared/schemas/checks.js';
import { preview } from '../../shared/text.js';
import { withTimeLimit } from '../../shared/time-limit.js';
import { ToolError } from '../../shared/tools/tool.js';
import { connectTo, type Reach } from './connect.js';
import { NetworkPolicy, pageUrl } from './network.js';

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
/** Statuses that a later try may not get. */
const PASSING = [408, 429, 500, 502, 503, 504];

const HEADERS = {
  'user-agent': 'Mozilla/5.0 (compatible; Perdure)',
  accept: 'text/html, application/pdf, text/*;q=0.9, */*;q=0.8',
  'accept-encoding': 'gzip, br',
};

const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

export interface FetchOptions extends Reach {
  limits?: {
    /** Of one download, once it is unpacked. Default 20 MiB. */
    maxBytes?: number;
    /** For one download, with its redirects. Default 30 s. */
    timeout?: Duration;
  };
}

export const FetchSettings = z.strictObject({
  network: NetworkPolicy,
  limits: z
    .strictObject({
      maxBytes: z
        .int()
        .positive()
        .max(100 * 2 ** 20)
        .default(MAX_FILE_BYTES),
      timeout: millisecondsUpTo('10 minutes').default(30_000),
    })
    .prefault({}),
  resolve: aFunction<NonNullable<Reach['resolve']>>().optional(),
  dial: aFunction<NonNullable<Reach['dial']>>().optional(),
});
export type FetchSettings = z.output<typeof FetchSettings>;

export interface Fetched {
  /** After redirects. */
  url: URL;
  /** The `Content-Type` header, or an empty text. */
  contentType: string;
  /** The name that the server gives a download. */
  fileName: string | undefined;
  bytes: Buffer;
  readAt: string;
}

/** Rejects as soon as `signal` fires, since neither a resolver nor a dial can be cancelled. */
async function socketFor(settings: FetchSettings, url: URL, signal: AbortSignal): Promise<Duplex> {
  signal.throwIfAborted();
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const isSecure = url.protocol === 'https:';
  const connecting = connectTo(settings, host, Number(url.port || (isSecure ? 443 : 80))).then((socket) =>
    addAbortSignal(
      signal,
      socket.on('error', () => undefined),
    ),
  );
  const socket = await Promise.race([connecting, once(signal, 'abort').then(() => undefined)]);
  if (!socket) throw signal.reason;
  return isSecure ? startTls({ socket, host, servername: isIP(host) ? undefined : host }) : socket;
}

async function get(settings: FetchSettings, url: URL, signal: AbortSignal): Promise<IncomingMessage> {
  const socket = await socketFor(settings, url, signal);
  const sent = request({
    path: url.pathname + url.search,
    headers: { host: url.host, ...HEADERS },
    // Browsers take this much, and some sites' cookies and policies pass Node's 16 KiB.
    maxHeaderSize: 256 * 1024,
    createConnection: () => socket,
    signal,
  });
  sent.on('error', () => undefined).end();
  const [response] = (await once(sent, 'response', { signal })) as [IncomingMessage];
  return response;
}

function unpacked(response: IncomingMessage): Readable {
  const decoder = DECODERS.get(response.headers['content-encoding']?.toLowerCase() ?? '');
  return decoder ? pipeline(response, decoder(), () => undefined) : response;
}

async function bodyOf(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const tooLarge = () => new ToolError(`The document is larger than the limit of ${inMiB(maxBytes)}`);
  if (Number(response.headers['content-length']) > maxBytes) throw tooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of unpacked(response) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function redirected(from: URL, location: string, { network }: FetchSettings): URL {
  // Node reads a header as Latin-1, and servers send UTF-8.
  const target = Buffer.from(location, 'latin1').toString();
  try {
    const url = pageUrl(new URL(target, from).href, network);
    url.hash ||= from.hash;
    return url;
  } catch (error) {
    throw new ToolError(`It redirects to ${JSON.stringify(preview(target, 200))}. ${messageOf(error)}`);
  }
}

function fileNameIn(disposition = ''): string | undefined {
  const encoded = /filename\*=utf-8'[\w-]*'([^;]+)/i.exec(disposition)?.[1];
  const [, quoted, bare] = /filename=(?:"([^"]*)"|([^;]+))/i.exec(disposition) ?? [];
  return cleanName(encoded ? unescape(encoded) : Buffer.from(quoted ?? bare ?? '', 'latin1').toString());
}

/** An error page must not be cited as the page that was asked for. */
function requireSuccess(status: number): void {
  if (status >= 200 && status < 300) return;
  const message = `The server answered ${status} ${STATUS_CODES[status] ?? ''}`.trim();
  throw PASSING.includes(status) ? new Error(message) : new ToolError(message);
}

async function follow(settings: FetchSettings, first: URL, signal: AbortSignal): Promise<Fetched> {
  // Each redirect adds a few, and the signal lasts only as long as this download.
  setMaxListeners(0, signal);
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await get(settings, url, signal);
    try {
      const { statusCode = 0, headers } = response;
      if (REDIRECTS.includes(statusCode) && headers.location) {
        url = redirected(url, headers.location, settings);
        continue;
      }
      requireSuccess(statusCode);
      const bytes = await bodyOf(response, settings.limits.maxBytes);
      const fileName = fileNameIn(headers['content-disposition']);
      return { url, contentType: headers['content-type'] ?? '', fileName, bytes, readAt: now() };
    } finally {
      response.destroy();
    }
  }
  throw new ToolError(`It redirects more than ${MAX_REDIRECTS} times`);
}

/**
 * Gets a URL under a network mode, which holds for each redirect too. It sends no cookies and uses no proxy.
 * A `ToolError` means that asking again is of no use. Any other error may pass, such as a dropped connection or a 503.
 */
export async function guardedFetch(
  settings: FetchSettings,
  url: string,
  outer?: AbortSignal,
): Promise<Fetched> {
  const first = pageUrl(url, settings.network);
  const { timeout } = settings.limits;
  return withTimeLimit(timeout, outer, async (signal) => {
    try {
      return await follow(settings, first, signal);
    } catch (cause) {
      outer?.throwIfAborted();
      if (cause instanceof ToolError) throw cause;
      if (signal.aborted) throw new ToolError(`The download took more than ${timeout / 1000} s`);
      const message = `${first.host} could not be read: ${messageOf(cause)}`;
      const { code = '' } = Object(cause) as { code?: string };
      throw /^ENOTFOUND$|CERT|^UNABLE_TO|^Z_/.test(code)
        ? new ToolError(message)
        : new Error(message, { cause });
    }
  });
}
