import { DefaultLogger, NativeConnection, Runtime } from '@temporalio/worker';
import { messageOf, PerdureError } from '../../shared/errors.js';
import type { Logger } from '../../shared/logger.js';
import { preview } from '../../shared/text.js';
import type { TemporalSettings } from './settings.js';

/** The SDK would otherwise log every retry as a warning, and take over the process's signals. */
function installRuntime(logger: Logger): void {
  const forward = new DefaultLogger('ERROR', ({ message, meta }) =>
    logger.error({ error: meta?.error as unknown }, `Temporal: ${message}`),
  );
  try {
    Runtime.install({
      logger: forward,
      shutdownSignals: [],
      telemetryOptions: { logging: { filter: { core: 'ERROR' }, forward: {} } },
    });
  } catch {
    // One is installed already, by an earlier worker or by the host application.
  }
}

export function cannotReach(address: string, cause: unknown): PerdureError {
  const why =
    /refused|dns error|certificate|Namespace .* not found/i.exec(messageOf(cause))?.[0] ??
    preview(messageOf(cause), 200);
  const message = `Cannot reach Temporal at ${address} (${why}). Check TEMPORAL_ADDRESS or temporal.toml and its credentials, or use \`perdure dev\``;
  return new PerdureError('unavailable', message, { cause });
}

/** Opens a worker's connection, and checks that it may use its namespace. */
export async function connectAsWorker(settings: TemporalSettings, logger: Logger): Promise<NativeConnection> {
  const { address, namespace, tls, apiKey, metadata } = settings;
  installRuntime(logger);
  let connection: NativeConnection | undefined;
  try {
    connection = await NativeConnection.connect({
      address,
      tls,
      apiKey,
      // The SDK adds `temporal-namespace` to each call that needs it. Temporal Cloud refuses it on `GetSystemInfo`.
      metadata,
      // Payloads are a few hundred bytes, so compressing them costs more than it saves.
      grpcCompression: { codec: 'none' },
    });
    await connection.workflowService.describeNamespace({ namespace });
    return connection;
  } catch (cause) {
    await connection?.close();
    throw cannotReach(address, cause);
  }
}
