import { realpathSync } from 'node:fs';
import { PerdureError } from '../../shared/errors.js';
import type { RunRef } from '../../shared/runs/protocol.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import type { Deployment } from '../../workers/temporal/deployment.js';
import { untilDevIsCurrent } from './dev-notice.js';
import { EXIT } from '../terminal/exit-codes.js';
import { follow, report } from '../terminal/follow.js';
import type { StoreOptions, WaitOptions } from '../terminal/options.js';
import { say } from '../terminal/output.js';
import { ReplyPrinter } from '../terminal/reply-printer.js';
import { checkModels, serveWorker } from './services.js';
import { deployToWork, openLedger } from './deploy.js';
import { requireConfig } from './load-config.js';
import type { Session } from './session.js';
import { stopSignal } from '../terminal/stop-signal.js';
import { findOrStartTemporal, findTemporal, whenCrashed } from './temporal.js';
import { saveFiles } from '../terminal/save-files.js';

interface SeeThroughOptions extends StoreOptions, WaitOptions {
  /** The agents to warn about if they run on a scripted model. Default: all. */
  agentIds?: string[];
}

/** `dev`'s worker would run its own config's code in place of the one asked for. */
function requireSameConfig(devConfig: string, options: StoreOptions): void {
  const own = requireConfig(options.config);
  if (realpathSync(own) === realpathSync(devConfig)) return;
  throw new PerdureError(
    'conflict',
    `\`perdure dev\` runs ${devConfig} on ${options.dataDir}, not ${own}. Name that config, or another --data-dir`,
  );
}

/** Starts Temporal and a worker, unless they are running. Each of `failures` rejects if that part dies. */
export async function provide(session: Session, options: SeeThroughOptions, signal: AbortSignal) {
  const devConfig = await untilDevIsCurrent(options.dataDir, signal);
  const besideDev = (await findTemporal(options))?.source === 'dev';
  if (besideDev && devConfig && options.worker) requireSameConfig(devConfig, options);
  if (besideDev || !options.worker) return { deployment: await openLedger(session), failures: [] };

  const announcement = await checkModels(session, options.agentIds);
  if (announcement) say(announcement);
  const temporal = await findOrStartTemporal(session, signal);
  const deployment = await deployToWork(session, temporal);
  const worker = await serveWorker(session, deployment, { temporary: true });
  return {
    deployment,
    failures: [worker.stopped.then(() => new Promise<never>(() => undefined)), whenCrashed(temporal)],
  };
}

/** The command's own worker leaves such a Run alone, so the wait would have no end. */
async function requireAgent({ store, registry }: Deployment, run: RunRef): Promise<void> {
  const { agentId, status, abortedBy } = await getSubmission(store.db, run);
  if (registry.agents.has(agentId) || status === 'settled' || abortedBy) return;
  const { hasWorkerFor } = await import('../../workers/temporal/presence.js');
  if (await hasWorkerFor(store, agentId)) return;
  throw new PerdureError(
    'invalid_config',
    `Neither this config nor any worker has the agent "${agentId}". Pass the --config that has it, or abort the Submission`,
  );
}

/** Takes the Submission whose id `pick` returns to its Settlement, and sets the exit code by its outcome. */
export async function seeThrough(
  session: Session,
  options: SeeThroughOptions,
  pick: (deployment: Deployment) => Promise<string>,
): Promise<void> {
  const stop = stopSignal();
  // The clock starts again for the wait itself, so that starting servers does not use it up.
  const patience = () => (options.timeout === undefined ? stop : abortAfter(stop, options.timeout));
  const { deployment, failures } = await provide(session, options, patience());
  const failed = Promise.race(failures);
  failed.catch(() => undefined); // Stopping the parts rejects it too, when nothing waits on it.
  if (stop.aborted) {
    process.exitCode = EXIT.interrupted;
    return;
  }

  const run = { tenant: options.tenant, runId: await pick(deployment) };
  if (failures.length > 0) await requireAgent(deployment, run);
  // A pipe cannot take back what a retry retracts, so it gets the settled answer alone.
  const to = process.stdout.isTTY && !options.json ? process.stdout : process.stderr;
  const printer = options.quiet ? undefined : new ReplyPrinter(to);
  const view = await Promise.race([
    follow(deployment.store, run, { ...options, printer, signal: patience() }),
    failed,
  ]);
  process.exitCode = report(view, { ...options, printer });
  await saveFiles(deployment.store, view, options);
}

// Not `AbortSignal.any` over `AbortSignal.timeout`, whose timer Node 20 may collect before it fires.
function abortAfter(signal: AbortSignal, ms: number): AbortSignal {
  const timer = new AbortController();
  setTimeout(() => timer.abort(), ms);
  return AbortSignal.any([signal, timer.signal]);
}
