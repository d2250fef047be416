import { setMaxListeners } from 'node:events';
import cors from 'cors';
import { Router, type RequestHandler } from 'express';
import { MAX_TIMER_MS } from '../shared/duration.js';
import { parseInput, PerdureError } from '../shared/errors.js';
import { clip } from '../shared/text.js';
import type { Backend } from '../store/backend.js';
import { authenticator, NOBODY } from './auth/authenticate.js';
import { authorize } from './auth/authorize.js';
import { rateLimiter } from './auth/rate-limit.js';
import { serveConsole } from './console/serve-console.js';
import { readJsonBody } from './http/body.js';
import { localCaller } from './http/local-only.js';
import { problems } from './http/problems.js';
import type { Route } from './http/route.js';
import { serveOpenApi } from './openapi/serve-openapi.js';
import { ROUTES } from './routes/index.js';
import { metricsHandler } from './telemetry/metrics-handler.js';
import { observe } from './telemetry/observe.js';

const EXPOSED_HEADERS = ['location', 'retry-after', 'content-disposition'];

export const notFound: RequestHandler = ({ method, originalUrl }) => {
  throw new PerdureError(
    'not_found',
    `There is no route ${method} ${clip(originalUrl.split('?')[0] ?? '', 200)}`,
  );
};

/** Everything between a request and a route's handler, in order: who, how often, whether, and what. */
function serving({ store, registry, logger }: Backend, stopping: AbortSignal) {
  const authenticate = authenticator(registry);
  const limitRate = rateLimiter(registry.limits);
  return (route: Route): RequestHandler =>
    async (request, response) => {
      const gone = new AbortController();
      const leave = () => gone.abort();
      stopping.addEventListener('abort', leave, { signal: gone.signal });
      response.on('close', leave).set({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });

      const { caller, expiresAt } = route.role === 'anyone' ? NOBODY : await authenticate(request);
      if (route.role !== 'anyone') await limitRate(caller, response);
      await authorize(store.db, caller, route, request.params);
      // A stream or a long poll does not outlive its token.
      if (expiresAt !== undefined && !gone.signal.aborted) {
        const expiry = setTimeout(leave, Math.min(expiresAt - Date.now(), MAX_TIMER_MS));
        response.on('close', () => clearTimeout(expiry));
      }
      // `?after=&limit=` means that neither was given.
      const given = Object.fromEntries(Object.entries(request.query).filter(([, value]) => value !== ''));
      const reply = await route.handle({
        ...{ store, registry, logger, caller, request, response, signal: gone.signal },
        params: route.params && parseInput(route.params, request.params),
        query: route.query && parseInput(route.query, given),
        body: route.body && parseInput(route.body, (await readJsonBody(request, response)) ?? {}),
      });
      if (reply !== undefined) response.status(route.status ?? 200).json(reply);
    };
}

export interface RouterOptions {
  /** Fire it as the server stops, to end long polls and streams. */
  signal?: AbortSignal;
}

/** The HTTP API, to mount in an Express application at any path. */
export function createRouter(backend: Backend, options: RouterOptions = {}): Router {
  const { signal: stopping = new AbortController().signal } = options;
  setMaxListeners(0, stopping);
  const serve = serving(backend, stopping);
  const router = Router();
  const { origins } = backend.registry.cors;
  if (origins.length > 0)
    router.use(cors({ origin: origins, credentials: true, exposedHeaders: EXPOSED_HEADERS, maxAge: 600 }));
  router.get('/healthz', (_request, response) => void response.json({ status: 'ok' }));
  // Temporal is not asked: work is accepted while it is down.
  router.get('/readyz', async (_request, response) => {
    if (stopping.aborted) throw new PerdureError('unavailable', 'The API is stopping');
    await backend.store.db
      .selectFrom('meta')
      .select('name')
      .execute()
      .catch((cause: unknown) => {
        throw new PerdureError('unavailable', 'The database does not answer', { cause });
      });
    response.json({ status: 'ok' });
  });
  // Metrics span all tenants, so with an authenticator they have a port of their own.
  if (!backend.registry.auth)
    router.get(
      '/metrics',
      (request, _response, next) => (localCaller(request, origins), next()),
      metricsHandler(backend),
    );
  for (const route of ROUTES)
    router[route.method](route.path.replace(/\{(\w+)\}/g, ':$1'), observe(backend, route), serve(route));
  return router
    .use('/v1', notFound)
    .use(serveOpenApi(ROUTES))
    .use(serveConsole())
    .use(problems(backend.logger));
}
