import type { Router } from 'express';
import type { FeatureApi } from '../api/http/route.js';
import { buildRouter, type RouterOptions } from '../api/router.js';
import { serveApi, type ListenOptions, type RunningApi } from '../api/server.js';
import type { Backend } from '../store/backend.js';
import { agUiRoutes } from './ag-ui/routes.js';
import { chatRoutes } from './chat/routes.js';
import { buildFetchHandler, type FetchHandler, type FetchHandlerOptions } from './fetch/handler.js';
import { importRoutes } from './import/routes.js';
import { linkRoutes } from './links/routes.js';
import { oauthRoutes } from './mcp/oauth/routes.js';
import { mcpRoutes, refuseOtherMethods } from './mcp/serving/routes.js';
import { memoryRoutes } from './memory/routes.js';
import { operationRoutes } from './operations/routes.js';
import { processorRoutes } from './processors/routes.js';
import { retentionRoutes } from './retention/routes.js';
import { scheduleRoutes } from './schedules/routes.js';
import { spendingRoutes } from './spending/routes.js';
import { subscriptionRoutes } from './subscriptions/routes.js';
import { takeoverRoutes } from './takeover/routes.js';
import { observe, serveMetrics } from './telemetry/routes.js';
import { webhookRoutes } from './webhooks/routes.js';
import { WEBHOOK_EVENTS } from './webhooks/send.js';

export const FEATURE_API: FeatureApi = {
  routes: [
    ...chatRoutes,
    ...agUiRoutes,
    ...takeoverRoutes,
    ...importRoutes,
    ...linkRoutes,
    ...retentionRoutes,
    ...webhookRoutes,
    ...scheduleRoutes,
    ...subscriptionRoutes,

    ...memoryRoutes,
    ...processorRoutes,
    ...mcpRoutes,
    ...oauthRoutes,
    ...spendingRoutes,
    ...operationRoutes,
  ],
  beforeRoute: [observe],
  mount: [refuseOtherMethods, serveMetrics],
  webhooks: WEBHOOK_EVENTS,
};

/** The HTTP API, to mount in an Express application at any path. */
export const createRouter = (backend: Backend, options?: RouterOptions): Router =>
  buildRouter(backend, FEATURE_API, options);

/** The same API as a function from a Request to a Response, for Hono, Next.js and the like, on Node. */
export const createFetchHandler = (backend: Backend, options?: FetchHandlerOptions): FetchHandler =>
  buildFetchHandler(backend, FEATURE_API, options);

export const startApi = (backend: Backend, options?: ListenOptions): Promise<RunningApi> =>
  serveApi(backend, FEATURE_API, options);
