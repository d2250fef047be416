import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Connection } from '@temporalio/client';
import { PerdureError } from '../../shared/errors.js';
import { claimDataDir, readNotice } from './data-dir-lock.js';
import { choosePort } from './ports.js';
import { LOOPBACK, SERVER_SETTINGS } from './settings.js';
import { findTemporalCli } from './temporal-cli.js';
import { spawnTethered } from './tethered-process.js';

const START_TIMEOUT_MS = 60_000;
const PORT_TAKEN = /address already in use|only one usage of each socket address/i;

export const devServerDatabase = (dataDir: string): string => join(dataDir, 'temporal.db');

export interface DevServerOptions {
  /** Holds the server's database. Created if missing. */
  dataDir: string;
  /** Default: 7233, or a free port when that is taken. 0 is any free port. */
  port?: number;
  /** Default: 8233, or a free port when that is taken. 0 is any free port. */
  uiPort?: number;
  /** Serves Temporal's Web UI. Default: true. */
  ui?: boolean;
  /** @internal Where it serves Prometheus metrics. Default: any free port. */
  metricsPort?: number;
  /** Created if missing. Default: `default`. */
  namespace?: string;
  /** Tells `runningDevServer` that it serves one command, and will not stay for others. */
  temporary?: boolean;
  onProgress?: (message: string) => void;
}

export interface DevServerNotice {
  address: string;
  temporary: boolean;
}

export interface DevServer {
  address: string;
  uiUrl?: string;
  /** Resolves with the end of the server's standard error once it has stopped or crashed. */
  exited: Promise<string>;
  stop(): Promise<void>;
}

async function isServing(address: string, namespace: string): Promise<boolean> {
  // A new connection each time: a refused one backs off for a second.
  const connection = Connection.lazy({ address, interceptors: [] });
  try {
    await connection.withDeadline(Date.now() + 2000, () =>
      connection.workflowService.describeNamespace({ namespace }),
    );
    return true;
  } catch {
    return false;
  } finally {
    await connection.close();
  }
}

/** Another program took a port after it was seen to be free. */
class PortLost extends PerdureError {}

async function launchOnce(cli: string, options: DevServerOptions): Promise<DevServer> {
  const { dataDir, ui = true, namespace = 'default' } = options;
  const port = await choosePort({ asked: options.port, usual: 7233, use: 'Temporal' });
  const uiPort = ui && (await choosePort({ asked: options.uiPort, usual: 8233, use: "Temporal's Web UI" }));
  const address = `${LOOPBACK}:${port}`;

  const server = spawnTethered(cli, [
    'server',
    'start-dev',
    `--ip=${LOOPBACK}`,
    `--port=${port}`,
    `--namespace=${namespace}`,
    `--db-filename=${devServerDatabase(dataDir)}`,
    uiPort ? `--ui-port=${uiPort}` : '--headless',
    ...(options.metricsPort ? [`--metrics-port=${options.metricsPort}`] : []),
    '--log-level=error',
    ...SERVER_SETTINGS,
  ]);
  const exited = server.exited.then((output) => output.trim().split('\n').at(-1) || 'it gave no reason');

  const deadline = Date.now() + START_TIMEOUT_MS;
  // The CLI prints its address once it holds the port. Until then, what answers there may be another server.
  while (!server.printed().includes(`:${port}`) || !(await isServing(address, namespace))) {
    const late = Date.now() > deadline ? `no answer in ${START_TIMEOUT_MS / 1000} s` : undefined;
    const failure = await Promise.race([exited, sleep(25, late)]);
    if (failure === undefined) continue;
    await server.kill();
    const Failure = PORT_TAKEN.test(await server.exited) ? PortLost : PerdureError;
    throw new Failure('unavailable', `Temporal's dev server did not start: ${failure}`);
  }
  // Every commit is synced, so stopping and crashing are one path, and neither waits for long polls.
  const stop = () => server.kill();
  return { address, uiUrl: uiPort ? `http://${LOOPBACK}:${uiPort}` : undefined, exited, stop };
}

async function launch(options: DevServerOptions): Promise<DevServer> {
  const cli = await findTemporalCli(options);
  return launchOnce(cli, options).catch((error: unknown) => {
    if (!(error instanceof PortLost)) throw error;
    return launchOnce(cli, { ...options, port: options.port ?? 0, uiPort: options.uiPort ?? 0 });
  });
}

/**
 * Starts a persistent Temporal server on loopback. It ends with this process at the latest.
 * Refuses with `conflict` a data directory that another server is using.
 */
export async function startDevServer(options: DevServerOptions): Promise<DevServer> {
  const claim = await claimDataDir<DevServerNotice>(options.dataDir, 'temporal');
  try {
    const server = await launch(options);
    await claim.post({ address: server.address, temporary: options.temporary ?? false });
    return {
      ...server,
      exited: server.exited.finally(claim.release),
      stop: () => server.stop().finally(claim.release),
    };
  } catch (error) {
    claim.release();
    throw error;
  }
}

/** The server that is up on a data directory, if any. */
export const runningDevServer = (dataDir: string): Promise<DevServerNotice | undefined> =>
  readNotice<DevServerNotice>(dataDir, 'temporal');
