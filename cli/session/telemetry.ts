import { optionalPeer } from '../../shared/optional-peer.js';
import { messageOf } from '../../shared/errors.js';
import type { Deployment } from '../../workers/temporal/deployment.js';
import { variable } from '../../shared/environment.js';
import { serveMetricsPort } from './metrics-port.js';
import type { Session } from './session.js';

async function exportTraces(session: Session, { env, logger }: Deployment): Promise<void> {
  const trigger = ['OTEL_EXPORTER_OTLP_ENDPOINT', 'OTEL_EXPORTER_OTLP_TRACES_ENDPOINT'].find((name) =>
    variable(env, name),
  );
  if (!trigger) return;
  const { NodeSDK, resources } = await optionalPeer(
    '@opentelemetry/sdk-node',
    trigger,
    () => import('@opentelemetry/sdk-node'),
  );
  const serviceName = variable(env, 'OTEL_SERVICE_NAME') ?? 'perdure';
  // Traces only. Detectors would export the command line, which may hold a secret.
  const sdk = new NodeSDK({
    serviceName,
    metricReaders: [],
    logRecordProcessors: [],
    resourceDetectors: [resources.envDetector],
  });
  sdk.start();
  session.defer(() =>
    sdk
      .shutdown()
      .catch((error: unknown) =>
        logger.warn({ error: messageOf(error) }, 'The last spans were not exported'),
      ),
  );
}

const started = new WeakSet<Session>();

/** Starts what the environment asks for, once. Call it before a service, so that it outlasts the drain. */
export async function startTelemetry(session: Session, deployment: Deployment): Promise<void> {
  if (started.has(session)) return;
  started.add(session);
  await exportTraces(session, deployment);
  await serveMetricsPort(session, deployment);
}
