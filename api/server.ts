import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import express from 'express';
import { PerdureError } from '../shared/errors.js';
import type { Backend } from '../store/backend.js';
import { isLoopback } from './http/local-only.js';
import { problems } from './http/problems.js';
import { cannotListen, urlOf } from './listening.js';
import { buildRouter, notFound } from './router.js';
import type { FeatureApi } from './http/route.js';

export interface ListenOptions {
  /** Default 3000; 0 for any free one. */
  port?: number;
  /** Default `127.0.0.1`. Any other than loopback needs `auth` in the config. */
  host?: string;
}

export interface RunningApi {
  url: string;
  /** Ends long polls and streams, and lets other requests finish. */
  stop(): Promise<void>;
}

const STOP_GRACE_MS = 5000;

export async function serveApi(
  backend: Backend,
  features: FeatureApi,
  { port = 3000, host = '127.0.0.1' }: ListenOptions = {},
): Promise<RunningApi> {
  if (!backend.registry.auth && !isLoopback(host))
    throw new PerdureError(
      'invalid_config',
      `With no authenticator configured, the API listens on loopback only, not on ${host}`,
    );
  const stopping = new AbortController();
  const app = express().disable('x-powered-by').disable('etag');
  app.use(buildRouter(backend, features, { signal: stopping.signal }), notFound, problems(backend.logger));
  // Longer than clients and load balancers keep an idle connection, or they would reuse one as it closes.
  const server = createServer({ keepAliveTimeout: 75_000 }, app).listen(port, host);
  await once(server, 'listening').catch((cause: unknown) => {
    throw cannotListen(host, port, cause);
  });
  return {
    url: urlOf(host, (server.address() as AddressInfo).port),
    async stop() {
      stopping.abort();
      const closeIdle = setInterval(() => server.closeIdleConnections(), 20);
      const closeAll = setTimeout(() => server.closeAllConnections(), STOP_GRACE_MS);
      await new Promise((resolve) => server.close(resolve));
      clearInterval(closeIdle);
      clearTimeout(closeAll);
    },
  };
}
