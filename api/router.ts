import { setMaxListeners } from 'node:events';
import cors from 'cors';
import { Router, type RequestHandler } from 'express';
import { PerdureError } from '../shared/errors.js';
import { clip } from '../shared/text.js';
import type { Backend } from '../store/backend.js';
import { databaseCheck } from '../store/readiness.js';
import { serveConsole } from './console/serve-console.js';
import { problems } from './http/problems.js';
import { routeServer } from './route-server.js';
import { CORE_ROUTES } from './routes/index.js';
import type { FeatureApi, Route } from './http/route.js';
import { describeApi, type ApiDocument } from './openapi/document.js';
import { referencePage } from './openapi/page.js';

const EXPOSED_HEADERS = ['location', 'retry-after', 'content-disposition'];

export const notFound: RequestHandler = ({ method, originalUrl }) => {
  throw new PerdureError(
    'not_found',
    `There is no route ${method} ${clip(originalUrl.split('?')[0] ?? '', 200)}`,
  );
};

/** Serves `/healthz` and `/readyz`. Temporal is not asked: work is accepted while it is down. */
function serveHealth({ store }: Backend, stopping: AbortSignal): Router {
  const checkDatabase = databaseCheck(store);
  return Router()
    .get('/healthz', (_request, response) => void response.json({ status: 'ok' }))
    .get('/readyz', async (_request, response) => {
      if (stopping.aborted) throw new PerdureError('unavailable', 'The API is stopping');
      await checkDatabase();
      response.json({ status: 'ok' });
    });
}

/** Serves `/openapi.json` and `/docs`. They say nothing of the config, so they need no credentials. */
function serveOpenApi(routes: Route[], webhooks: FeatureApi['webhooks']): Router {
  let described: ApiDocument | undefined;

  function document() {
    described ??= describeApi(routes, webhooks);
    return described;
  }
  return Router({ strict: true })
    .get('/openapi.json', ({ baseUrl }, response) => {
      response.json({ ...document(), servers: [{ url: baseUrl || '/' }] });
    })
    .get('/docs', (_request, response) => {
      response.set('content-security-policy', "default-src 'none'; style-src 'unsafe-inline'");
      response.type('html').send(referencePage(document()));
    });
}

export interface RouterOptions {
  /** Fire it as the server stops, to end long polls and streams. */
  signal?: AbortSignal;
}

export function buildRouter(backend: Backend, features: FeatureApi, options: RouterOptions = {}): Router {
  const { signal: stopping = new AbortController().signal } = options;
  setMaxListeners(0, stopping);
  const serve = routeServer(backend, stopping);
  const router = Router();
  const { origins } = backend.registry.cors;
  if (origins.length > 0)
    router.use(cors({ origin: origins, credentials: true, exposedHeaders: EXPOSED_HEADERS, maxAge: 600 }));
  router.use(serveHealth(backend, stopping));
  const routes = [...CORE_ROUTES, ...features.routes];
  for (const route of routes) {
    const before = features.beforeRoute.map((middleware) => middleware(backend, route));
    router[route.method](route.path.replace(/\{(\w+)\}/g, ':$1'), ...before, serve(route));
  }
  for (const mount of features.mount) mount(router, backend);
  return router
    .use('/v1', notFound)
    .use(serveOpenApi(routes, features.webhooks))
    .use(serveConsole())
    .use(problems(backend.logger));
}
