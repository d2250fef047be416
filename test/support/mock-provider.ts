import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { modelFromEnvironment } from '../../activities/models/environment-model.js';
import { chatEvents, responsesEvents, sse, type MockAnswer } from './provider-events.js';

export { chatChunk, sse, type MockAnswer } from './provider-events.js';

export type Api = 'chat' | 'responses';
export const APIS: Api[] = ['chat', 'responses'];

export interface MockRequest {
  /** Counts this server's requests from 0, retries included. */
  index: number;
  api: Api;
  url: string;
  headers: IncomingHttpHeaders;
  body: any;
  /** The text of every tool result in the prompt, in order. */
  results: string[];
  /** Resolves when the response closes: to true if that was before the server had finished it. */
  closed: Promise<boolean>;
}

/** A string is the answer's text. At most one of `events`, `raw` and `status` replaces the answer. */
export type MockReply =
  | string
  | (MockAnswer & {
      /** Sent as they are, one server-sent event each. */
      events?: unknown[];
      /** Written as they are, one write each. */
      raw?: (string | Uint8Array)[];
      /** A plain response, with `body` as text or JSON. */
      status?: number;
      body?: unknown;
      headers?: Record<string, string>;
      /** Keeps only this many writes; a negative number counts from the end. */
      cut?: number;
      /** After the last write: end properly (the default), go silent, or destroy the connection. */
      end?: 'close' | 'stall' | 'drop';
      /** The pause before each write. */
      delayMs?: number;
    });

/** Replies by request, the last one repeating, or a function of the request. */
export type MockScript = MockReply[] | ((request: MockRequest) => MockReply | Promise<MockReply>);

/** A loopback server that speaks Chat Completions and Responses. It refuses unpaired tool calls, as providers do. */
export async function startMockProvider(script: MockScript) {
  const requests: MockRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const closed = new Promise<boolean>((resolve) =>
      response.on('close', () => resolve(!response.writableEnded)),
    );
    try {
      const body = JSON.parse((await readText(incoming)) || '{}');
      const { url = '', headers } = incoming;
      const api = url.includes('/responses') ? 'responses' : 'chat';
      const { calls, results } = toolTraffic(body);
      const index = requests.length;
      const request: MockRequest = {
        index,
        api,
        url,
        headers,
        body,
        closed,
        results: results.map((r) => r.text),
      };
      requests.push(request);
      if (new Set(calls).size < calls.length || String(calls) !== String(results.map(({ id }) => id))) {
        throw new Error('Each tool call needs an id of its own and one result.');
      }
      const reply = Array.isArray(script) ? (script[index] ?? script.at(-1)!) : await script(request);
      await send(response, api, typeof reply === 'string' ? { text: reply } : reply, index);
    } catch (error) {
      if (!response.headersSent) response.writeHead(400);
      response.end(JSON.stringify({ error: { message: `Mock provider: ${error}` } }));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  const env = (api: Api = 'chat') => ({
    OPENAI_BASE_URL: url,
    OPENAI_API_KEY: 'mock-provider-key',
    PERDURE_MODEL_API: api,
  });

  return {
    url,
    requests,
    /** The variables that point a process at this server. */
    env,
    /** The real provider, as those variables configure it. */
    model: (api?: Api, overrides: Record<string, string> = {}) =>
      modelFromEnvironment({ ...env(api), ...overrides })!,
    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

function toolTraffic(body: any) {
  const items: any[] = body.messages ?? body.input ?? [];
  return {
    calls: items.flatMap((item) =>
      item.type === 'function_call' ? [item.call_id] : (item.tool_calls ?? []).map((call: any) => call.id),
    ),
    results: items
      .filter((item) => item.role === 'tool' || item.type === 'function_call_output')
      .map((item) => ({ id: item.tool_call_id ?? item.call_id, text: item.content ?? item.output })),
  };
}

async function send(response: ServerResponse, api: Api, reply: Exclude<MockReply, string>, index: number) {
  const { status, body = '', headers, cut, end = 'close', delayMs } = reply;
  if (status !== undefined) {
    response.writeHead(status, {
      'content-type': typeof body === 'string' ? 'text/html' : 'application/json',
      ...headers,
    });
    return void response.end(typeof body === 'string' ? body : JSON.stringify(body));
  }
  const events = reply.events ?? (api === 'chat' ? chatEvents(reply) : responsesEvents(reply, index));
  response.writeHead(200, { 'content-type': 'text/event-stream', ...headers });
  for (const piece of (reply.raw ?? events.map(sse)).slice(0, cut)) {
    if (delayMs !== undefined) await sleep(delayMs);
    if (response.destroyed) return;
    await new Promise((resolve) => response.write(piece, resolve));
  }
  if (end === 'close') response.end();
  if (end === 'drop') response.destroy();
}
