import { setTimeout as sleep } from 'node:timers/promises';
import { variable } from '../../shared/environment.js';
import { PerdureError } from '../../shared/errors.js';
import type { DevServer, DevServerOptions } from '../../workers/dev-server/dev-server.js';
import type { TemporalSettings } from '../../workers/temporal/settings.js';
import type { ProjectOptions } from '../terminal/options.js';
import { say } from '../terminal/output.js';
import type { Session } from './session.js';

/** The Temporal server that a command uses. */
export interface Temporal {
  /** `temporary`: another command's, which may stop at any moment. */
  source: 'environment' | 'dev' | 'temporary' | 'own';
  /** What overrides Temporal's environment variables. */
  settings: Partial<TemporalSettings>;
  /** Set when this command started it. */
  server?: DevServer;
}

const devServers = () => import('../../workers/dev-server/dev-server.js');
const local = (address: string) => ({ address, tls: false, apiKey: undefined });

export async function temporalFromEnvironment(): Promise<Temporal | undefined> {
  const { configuredTemporal } = await import('../../workers/temporal/settings.js');
  return configuredTemporal(process.env).address ? { source: 'environment', settings: {} } : undefined;
}

/** The server that `TEMPORAL_ADDRESS` or `temporal.toml` names, else the one that is up on the data directory. */
export async function findTemporal({ dataDir }: ProjectOptions): Promise<Temporal | undefined> {
  const named = await temporalFromEnvironment();
  if (named) return named;
  const running = await (await devServers()).runningDevServer(dataDir);
  return running && { source: running.temporary ? 'temporary' : 'dev', settings: local(running.address) };
}

export async function startTemporal(
  session: Pick<Session, 'options' | 'defer'>,
  options: Partial<DevServerOptions>,
): Promise<Temporal> {
  const { startDevServer } = await devServers();
  const namespace = variable(process.env, 'TEMPORAL_NAMESPACE');
  const server = await startDevServer({
    ...options,
    dataDir: session.options.dataDir,
    namespace,
    onProgress: say,
  });
  session.defer(() => server.stop());
  return { source: 'own', settings: local(server.address), server };
}

/** A server that will stay up for this command: one that is there, else its own. Such commands take turns. */
export async function findOrStartTemporal(session: Session, signal?: AbortSignal): Promise<Temporal> {
  for (let tries = 0; !signal?.aborted; tries++) {
    const found = await findTemporal(session.options);
    if (found && found.source !== 'temporary') return found;
    try {
      return await startTemporal(session, { port: 0, ui: false, temporary: true });
    } catch (error) {
      if (!(error instanceof PerdureError && error.code === 'conflict')) throw error;
    }
    if (tries === 0) say(`Waiting for another perdure command that is using ${session.options.dataDir}.`);
    await sleep(200);
  }
  throw new PerdureError('unavailable', `Gave up waiting for ${session.options.dataDir}. Nothing was done.`);
}

/** Rejects if the command's own server dies. */
export async function whenCrashed({ server }: Temporal): Promise<never> {
  const reason = await (server?.exited ?? new Promise<never>(() => undefined));
  throw new PerdureError('unavailable', `Temporal's dev server stopped: ${reason}`);
}
