import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { metricsHandler } from '../../features/telemetry/metrics.js';
import { messageOf, PerdureError } from '../../shared/errors.js';
import type { Deployment } from '../../workers/temporal/deployment.js';
import { metricsAddress } from './metrics-address.js';
import type { Session } from './session.js';

function reply(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

async function checkReady({ readyChecks }: Session): Promise<void> {
  if (readyChecks.length === 0) throw new Error('The process is starting');
  await Promise.all(readyChecks.map((check) => check()));
}

/** Serves `/metrics`, `/healthz` and `/readyz` on `PERDURE_METRICS_PORT`, if that is set. */
export async function serveMetricsPort(session: Session, deployment: Deployment): Promise<void> {
  const address = metricsAddress(deployment.env);
  if (!address) return;
  const metrics = metricsHandler(deployment);
  const server = createServer((request, response) => {
    switch (request.url?.split('?')[0]) {
      case '/metrics':
        return metrics(request, response);
      // It asks nothing else: a restart cures no outage, and would cut running tools off.
      case '/healthz':
        return reply(response, 200, { status: 'ok' });
      case '/readyz':
        return void checkReady(session).then(
          () => reply(response, 200, { status: 'ok' }),
          (error: unknown) => reply(response, 503, { detail: messageOf(error) }),
        );
      default:
        return reply(response, 404, { detail: 'This port serves /metrics, /healthz and /readyz' });
    }
  }).listen(address);
  await once(server, 'listening').catch((cause: unknown) => {
    throw new PerdureError('unavailable', `PERDURE_METRICS_PORT: ${messageOf(cause)}`, { cause });
  });
  session.defer(async () => server.close().closeAllConnections());
}
