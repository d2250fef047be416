// Each Request reaches the Express router over an HTTP connection in memory. So the two ways in cannot differ, and
// streams keep their back-pressure and hear of a client that leaves.
import { createServer, request as send, type IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import type { ReadableStream as NodeWebStream } from 'node:stream/web';
import express, { type RequestHandler } from 'express';
import { problems } from '../../api/http/problems.js';
import type { FeatureApi } from '../../api/http/route.js';
import { buildRouter, notFound, type RouterOptions } from '../../api/router.js';
import { PerdureError } from '../../shared/errors.js';
import type { Backend } from '../../store/backend.js';
import { connectedPair } from './wire.js';

export interface FetchHandlerOptions extends RouterOptions {
  /** The path that the handler is mounted under, such as `/api/agents`. Default: none. */
  basePath?: string;
}

/** `remoteAddress` is the client's. It is needed only where the config has no `auth`. */
export type FetchHandler = (
  request: Request,
  connection?: object & { remoteAddress?: string },
) => Promise<Response>;

/** These describe one connection. The host's server frames the body anew. */
const HOP_HEADERS = ['connection', 'keep-alive', 'transfer-encoding', 'upgrade', 'expect'];
const BODILESS_STATUSES = [204, 205, 304];

function headersOf(request: Request): Record<string, string> {
  const headers = new Headers(request.headers);
  // A host may have replaced the body, and kept the old length.
  for (const name of [...HOP_HEADERS, 'content-length']) headers.delete(name);
  if (request.body) headers.set('transfer-encoding', 'chunked');
  return { host: new URL(request.url).host, ...Object.fromEntries(headers) };
}

function responseOf(request: Request, reply: IncomingMessage): Response {
  const { statusCode: status = 500, headersDistinct } = reply;
  const headers = new Headers();
  for (const [name, values = []] of Object.entries(headersDistinct))
    if (!HOP_HEADERS.includes(name)) for (const value of values) headers.append(name, value);
  // Or a host that compresses, as Next.js does, would hold the events back.
  if (headers.get('content-type') === 'text/event-stream') headers.append('cache-control', 'no-transform');
  if (request.method !== 'HEAD' && !BODILESS_STATUSES.includes(status))
    return new Response(bodyOf(reply), { status, headers });
  reply.resume();
  return new Response(null, { status, headers });
}

function bodyOf(reply: IncomingMessage): ReadableStream<Uint8Array> {
  const chunks = reply[Symbol.asyncIterator]() as AsyncIterator<Uint8Array, undefined>;
  return new ReadableStream({
    async pull(stream) {
      const { done, value } = await chunks.next();
      if (done) stream.close();
      else stream.enqueue(value);
    },
    cancel: () => void reply.destroy(),
  });
}

/** With no `auth` every caller is an operator, so the API serves loopback alone. A Request does not say where it is from. */
const requirePeer: RequestHandler = (request, _response, next) => {
  if (request.socket.remoteAddress !== undefined) return next();
  throw new PerdureError(
    'forbidden',
    "Add `auth` to the config. Or, to serve only this machine, give the handler the client's address: handler(request, { remoteAddress })",
  );
};

export function buildFetchHandler(
  backend: Backend,
  features: FeatureApi,
  { basePath = '', ...options }: FetchHandlerOptions = {},
): FetchHandler {
  const app = express().disable('x-powered-by').disable('etag');
  if (!backend.registry.auth) app.use(requirePeer);
  app.use(`/${basePath.replace(/^\/+|\/+$/g, '')}`, buildRouter(backend, features, options));
  app.use(notFound, problems(backend.logger));
  // The host's server has applied its own limit to the headers.
  const maxHeaderSize = 2 ** 20;
  const server = createServer({ maxHeaderSize }, app);

  return (request, connection) =>
    new Promise((resolve, reject) => {
      if (request.bodyUsed)
        throw new TypeError(
          "Something has already read this Request's body. Mount the handler before that middleware, or let it read `request.clone()`",
        );
      const [near, far] = connectedPair();
      server.emit('connection', Object.assign(far, { remoteAddress: connection?.remoteAddress }));
      const { pathname, search } = new URL(request.url);
      const { method, signal, body } = request;
      const headers = headersOf(request);
      const outgoing = send({
        createConnection: () => near,
        method,
        path: pathname + search,
        headers,
        signal,
      });
      outgoing.on('error', reject).on('response', (reply) => resolve(responseOf(request, reply)));
      if (!body) return void outgoing.end();
      // Not `pipeline`: cancelling a body that was refused unread would make some hosts drop the refusal too.
      // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-assertion -- the console's DOM types need it
      Readable.fromWeb(body as NodeWebStream)
        .on('error', (error) => outgoing.destroy(error))
        .pipe(outgoing);
    });
}
