import { AsyncLocalStorage } from 'node:async_hooks';
import { statSync } from 'node:fs';
import type { Transport } from '@modelcontextprotocol/client';
import { PerdureError } from '../../shared/errors.js';
import { optionalPeer } from '../../shared/optional-peer.js';
import { McpFailure } from './failure.js';
import type { Target } from './options.js';

export const MAX_MESSAGE_BYTES = 16 * 2 ** 20;

export const tooLarge = (limit = MAX_MESSAGE_BYTES) =>
  new McpFailure('unknown', `its answer is over the limit of ${limit / 2 ** 20} MiB`, '', { isFinal: true });

interface Watcher {
  /** How much has been read, of all the replies in this context. */
  bytes: number;
  /** The MCP SDK does not notice a stream that ends without an answer, and would wait for the time-out. */
  onEnd?: (error?: unknown) => void;
}

/** Follows the replies to the current request. */
export const replyWatcher = new AsyncLocalStorage<Watcher>();

export function withSizeLimit(response: Response, read: Watcher, limit: number, onEnd?: Watcher['onEnd']) {
  if (!response.body) return response;
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, next) {
      read.bytes += chunk.length;
      if (read.bytes > limit) throw tooLarge(limit);
      next.enqueue(chunk);
    },
  });
  // A tick later, when the SDK has read what did arrive.
  const ended = (error?: unknown) => onEnd && setImmediate(onEnd, error);
  response.body.pipeTo(writable).then(ended, ended);
  return new Response(readable, response);
}

/** For a server with OAuth. Its token changes while a session goes on. */
export interface Bearer {
  token?: string;
  changes: number;
}

/** Throws if a server wants a token, or one with more scopes. Its tool has then not run. */
async function refuseChallenge(sdk: Sdk, response: Response, sentAfter: number): Promise<void> {
  const { status } = response;
  const { scope, resourceMetadataUrl, error } = sdk.extractWWWAuthenticateParams(response);
  if (status !== 401 && !(status === 403 && error === 'insufficient_scope')) return;
  await response.body?.cancel();
  throw new McpFailure('refused', `it answered HTTP ${status}`, '', {
    challenge: { status, scope, resourceMetadataUrl, sentAfter },
  });
}

const watchedFetch = (sdk: Sdk, bearer?: Bearer) => async (url: string | URL, init?: RequestInit) => {
  const headers = new Headers(init?.headers);
  if (bearer?.token) headers.set('authorization', `Bearer ${bearer.token}`);
  const sentAfter = bearer?.changes ?? 0;
  const response = await fetch(url, { ...init, headers });
  if (init?.method !== 'POST') return response;
  if (bearer) await refuseChallenge(sdk, response, sentAfter);
  // Only the first reply is the request's own. Others follow in its context, as when the server pings.
  const watcher = (response.status === 200 && replyWatcher.getStore()) || { bytes: 0 };
  const { onEnd } = watcher;
  delete watcher.onEnd;
  return withSizeLimit(response, watcher, MAX_MESSAGE_BYTES, onEnd);
};

export const loadSdk = () =>
  optionalPeer('@modelcontextprotocol/client', 'perdure/mcp', async () => ({
    ...(await import('@modelcontextprotocol/client')),
    ...(await import('@modelcontextprotocol/client/stdio')),
    ...(await import('@modelcontextprotocol/client/ext/tasks')),
  }));
export type Sdk = Awaited<ReturnType<typeof loadSdk>>;

export type ServerTransport = Transport & { terminateSession?(): Promise<void> };

/** A program's standard error goes to `onOutput`, never to the worker's own: it may hold credentials. */
export function transportTo(
  sdk: Sdk,
  target: Target,
  { bearer, onOutput }: { bearer?: Bearer; onOutput: (text: string) => void },
): ServerTransport {
  if ('url' in target)
    return new sdk.StreamableHTTPClientTransport(new URL(target.url), {
      requestInit: { headers: target.headers },
      fetch: watchedFetch(sdk, bearer),
    });
  // The SDK starts a second copy of a program to ask for its revision, unless the transport is a subclass.
  class SingleProcess extends sdk.StdioClientTransport {}
  const transport = new SingleProcess({
    ...target,
    stderr: 'pipe',
    maxBufferSize: MAX_MESSAGE_BYTES,
  });
  transport.stderr?.on('data', (chunk: Buffer) => onOutput(chunk.toString()));
  return transport;
}

/** Says what to do about a program that could not be started, if that is what `error` means. */
export function startError(target: Target, error: unknown): PerdureError | undefined {
  const { syscall, code } = Object(error) as NodeJS.ErrnoException;
  if ('url' in target || !syscall?.startsWith('spawn')) return;
  const refusal = (message: string) => new PerdureError('invalid_config', message);
  if (target.cwd !== undefined && !statSync(target.cwd, { throwIfNoEntry: false })?.isDirectory())
    return refusal('its `cwd` is not a folder');
  // What follows a space may be an argument, and so a credential.
  const [program, ...rest] = target.command.split(/\s+/);
  if (code !== 'ENOENT') return refusal(`the program "${program}" cannot be started (${code})`);
  return refusal(
    rest.length > 0
      ? `its \`command\` was not found. Give "${program}" alone, and its arguments in \`args\``
      : `the program "${program}" was not found. Install it on the worker, or give its full path`,
  );
}
