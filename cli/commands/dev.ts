import { dirname, join, resolve } from 'node:path';
import { Command } from 'commander';
import { urlOf } from '../../api/listening.js';
import { PerdureError } from '../../shared/errors.js';
import { DEV_CLAIM, type DevNotice } from '../session/dev-notice.js';
import { forwardPort } from '../dev/forward.js';
import type { Launch, Surroundings } from '../dev/messages.js';
import { Reloader } from '../dev/reloader.js';
import type { Watched } from '../session/sources.js';
import { requireConfig } from '../session/load-config.js';
import { metricsAddress } from '../session/metrics-address.js';
import { withCleanups, type Cleanups } from '../session/session.js';
import { startTemporal, temporalFromEnvironment, whenCrashed } from '../session/temporal.js';
import {
  addOptions,
  listenOptions,
  parsePort,
  projectOptions,
  type ListenOptions,
  type ProjectOptions,
} from '../terminal/options.js';
import { say } from '../terminal/output.js';
import { stopSignal } from '../terminal/stop-signal.js';

interface Options extends ProjectOptions, ListenOptions {
  temporalPort?: number;
  uiPort?: number;
  ui: boolean;
  watch?: string[];
}

function watchedBy(options: Options): Watched {
  const config = resolve(requireConfig(options.config));
  const settings = ['package.json', 'tsconfig.json'].map((name) => join(dirname(config), name));
  return { config, others: ['.env', ...settings, ...(options.watch ?? [])].map((path) => resolve(path)) };
}

/** Holds Temporal and the ports, which outlast reloads. The user's code runs in other processes. */
async function develop(cleanups: Cleanups, options: Options, first: Launch['first']): Promise<void> {
  const watched = watchedBy(options);
  const { claimDataDir } = await import('../../workers/dev-server/data-dir-lock.js');
  const claim = await claimDataDir<DevNotice>(options.dataDir, DEV_CLAIM);
  cleanups.defer(async () => claim.release());
  const signal = stopSignal();
  const crash = new AbortController();
  const reloader = new Reloader(watched, options, claim, AbortSignal.any([signal, crash.signal]));

  async function surround(): Promise<Surroundings> {
    const apiPort = await forwardPort(cleanups, options, async () => (await reloader.ports()).api);
    const metrics = metricsAddress(process.env);
    if (metrics) await forwardPort(cleanups, metrics, async () => (await reloader.ports()).metrics);
    const { temporalPort: port, uiPort, ui } = options;
    const temporal =
      (await temporalFromEnvironment()) ??
      (await startTemporal({ ...cleanups, options }, { port, uiPort, ui }));
    whenCrashed(temporal).catch((error: unknown) => crash.abort(error));
    const { source, settings, server } = temporal;
    return { source, settings, uiUrl: server?.uiUrl, url: urlOf(options.host, apiPort) };
  }

  try {
    await reloader.run(first, surround);
    crash.signal.throwIfAborted();
    say('Stopping once running tools have finished. Ctrl-C again stops at once.');
  } finally {
    await reloader.stop();
  }
}

export const dev = addOptions(new Command('dev'), listenOptions, projectOptions)
  .summary('start Temporal, a worker and the API')
  .description(
    'Start a worker, the API and, unless TEMPORAL_ADDRESS or temporal.toml names one, a Temporal server with its Web UI. ' +
      'A change to the config, what it imports or .env reloads them.',
  )
  .argument('[agent]', 'an agent to try once everything is up')
  .argument('[input]', 'its input')
  .option('--temporal-port <port>', "Temporal's port (default: 7233, or a free one)", parsePort)
  .option('--ui-port <port>', "the port of Temporal's Web UI (default: 8233, or a free one)", parsePort)
  .option('--no-ui', "do not serve Temporal's Web UI")
  .option(
    '--watch <path>',
    'also reload when this file or folder changes; may be repeated',
    (path: string, earlier: string[] = []) => [...earlier, path],
  )
  .action((agent: string | undefined, input: string | undefined, options: Options) => {
    if (agent && input === undefined)
      throw new PerdureError('invalid_input', `Give an input for "${agent}" too.`);
    return withCleanups((cleanups) => develop(cleanups, options, { agent, input }));
  });
