export type { RouterOptions } from '../api/router.js';
export type { ListenOptions, RunningApi } from '../api/server.js';
export type { FetchHandler, FetchHandlerOptions } from '../features/fetch/handler.js';
export { createFetchHandler, createRouter, startApi } from '../features/routes.js';
export { openDeployment, type Deployment, type DeploymentOptions } from '../workers/temporal/deployment.js';
export { startWorker, type RunningWorker, type WorkerOptions } from '../workers/temporal/worker.js';
export { verify, type Verification, type VerifyOptions } from '../workers/verify/verify.js';
export { metricsHandler } from '../features/telemetry/metrics.js';
