import { Client, Connection } from '@temporalio/client';
import type { DataConverter, PayloadCodec } from '@temporalio/common';
import { type Config, resolveConfig } from '../../features/config.js';
import { WorkerTimeout } from '../../shared/config/registry.js';
import { checked } from '../../shared/schemas/checks.js';
import { variable, type Environment } from '../../shared/environment.js';
import { SILENT, type Logger } from '../../shared/logger.js';
import { callsEnded } from '../../activities/temporal-deadline.js';
import type { Backend } from '../../store/backend.js';
import { databaseSettings, type DatabaseOptions } from '../../store/database/settings.js';
import { Courier } from '../courier.js';
import { Store } from '../../store/store.js';
import { featureUpkeep, openFeatures } from '../assemble.js';
import { repeat } from '../repeat.js';
import { temporalHandlers } from './dispatch.js';
import { temporalSettings, type TemporalSettings } from './settings.js';

export interface DeploymentOptions extends DatabaseOptions {
  /** Overrides Temporal's environment variables. With an `address`, `temporal.toml` is not read. */
  temporal?: Partial<TemporalSettings>;
  /** Default: none. Any pino logger fits. */
  logger?: Logger;
  /** Default `process.env`. */
  env?: Environment;
}

/** One process's connections. An API, a worker or both run on it. */
export interface Deployment extends Backend {
  /** @internal */
  env: Environment;
  /** @internal */
  temporal: TemporalSettings & { client: Client; taskQueue: string; dataConverter: DataConverter };
  /** @internal For each worker that is taking work, a client on that worker's own connection. */
  workerClients: Set<Client>;
  /** @internal */
  courier: Courier;
  close(): Promise<void>;
}

function workerTimeoutIn(env: Environment): number | undefined {
  const text = variable(env, 'PERDURE_WORKER_TIMEOUT');
  return checked('PERDURE_WORKER_TIMEOUT', WorkerTimeout, text && /^\d+$/.test(text) ? Number(text) : text);
}

/** Checks the config and opens the database. Temporal is not needed yet: what is meant for it waits in the outbox. */
export async function openDeployment(config: Config, options: DeploymentOptions = {}): Promise<Deployment> {
  const { env = process.env, logger = SILENT } = options;
  const registry = resolveConfig(config);
  registry.temporal.workerTimeout ??= workerTimeoutIn(env);
  const settings = temporalSettings(env, options.temporal);
  const { namespace, ...connectionOptions } = settings;
  const connection = Connection.lazy(connectionOptions);
  const store = await Store.open({ ...databaseSettings(env, options), version: registry.version });

  const dataConverter = { payloadCodecs: registry.temporal.payloadCodecs as PayloadCodec[] };
  const client = new Client({ connection, namespace, dataConverter });
  const taskQueue =
    registry.temporal.taskQueue ?? variable(env, 'PERDURE_TASK_QUEUE') ?? `perdure-${store.id}`;
  const backend = { store, registry, logger };
  const workerClients = new Set<Client>();
  const courier = new Courier(
    store,
    {
      ...openFeatures({ ...backend, temporal: { client, taskQueue } }),
      ...temporalHandlers(backend, client, taskQueue, workerClients),
    },
    logger,
  );
  const stopUpkeep = repeat(featureUpkeep(backend), logger);
  return {
    ...backend,
    env,
    temporalNamespace: namespace,
    temporal: { ...settings, client, taskQueue, dataConverter },
    workerClients,
    courier,
    async close() {
      await courier.close();
      await stopUpkeep();
      await store.close();
      await callsEnded(client);
      await connection.close();
    },
  };
}
