import { setMaxListeners } from 'node:events';
import { Router, type RequestHandler } from 'express';
import { parseInput, PerdureError } from '../shared/errors.js';
import { clip } from '../shared/text.js';
import type { Backend } from '../store/backend.js';
import { serveConsole } from './console/serve-console.js';
import { readJsonBody } from './http/body.js';
import { localCaller } from './http/local-only.js';
import { problems } from './http/problems.js';
import type { Route } from './http/route.js';
import { ROUTES } from './routes/index.js';

export const notFound: RequestHandler = ({ method, originalUrl }) => {
  throw new PerdureError(
    'not_found',
    `There is no route ${method} ${clip(originalUrl.split('?')[0] ?? '', 200)}`,
  );
};

function serve(route: Route, { store, registry, logger }: Backend, stopping: AbortSignal): RequestHandler {
  return async (request, response) => {
    const caller = localCaller(request);
    const gone = new AbortController();
    const leave = () => gone.abort();
    stopping.addEventListener('abort', leave, { signal: gone.signal });
    response.on('close', leave);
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

/** The HTTP API. `stopping` ends its long polls and streams. */
export function createRouter(backend: Backend, stopping: AbortSignal): Router {
  setMaxListeners(0, stopping);
  const router = Router();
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
  for (const route of ROUTES)
    router[route.method](route.path.replace(/\{(\w+)\}/g, ':$1'), serve(route, backend, stopping));
  return router.use('/v1', notFound).use(serveConsole()).use(problems(backend.logger));
}
