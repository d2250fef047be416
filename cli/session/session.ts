import { type Config, resolveConfig } from '../../features/config.js';
import type { Registry } from '../../shared/config/registry.js';
import type { Logger } from '../../shared/logger.js';
import { loadConfig } from './load-config.js';
import { createLogger } from '../terminal/logger.js';
import type { ProjectOptions } from '../terminal/options.js';

// Temporal's SDK, the model SDK and Express are imported where they are first needed, in this
// folder, so that `--help` and a refused command answer at once.

export interface Cleanups {
  /** Runs `stop` when the command ends. What started last stops first. */
  defer: (stop: () => Promise<unknown>) => void;
}

/** What one command has loaded and started. */
export interface Session extends Cleanups {
  options: ProjectOptions;
  config: Config;
  registry: Registry;
  logger: Logger;
  /** One for each service that it has started. Each rejects while its service cannot work. */
  readyChecks: (() => Promise<void>)[];
}

export async function withCleanups(use: (cleanups: Cleanups) => Promise<void>): Promise<void> {
  const stops: (() => Promise<unknown>)[] = [];
  const failures: unknown[] = [];
  const keep = (error: unknown) => failures.push(error);
  await use({ defer: (stop) => stops.unshift(stop) }).catch(keep);
  for (const stop of stops) await stop().catch(keep);
  if (failures.length > 0) throw failures[0];
}

export async function withSession(
  options: ProjectOptions & { logsFor?: 'service' | 'person' },
  use: (session: Session) => Promise<void>,
): Promise<void> {
  const config = await loadConfig(options.config);
  const registry = resolveConfig(config);
  const logger = await createLogger(options.logsFor ?? 'person');
  await withCleanups(({ defer }) => use({ options, config, registry, logger, readyChecks: [], defer }));
}
