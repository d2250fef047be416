// The process of one `Version`. Node cannot unload a module, so new code needs a new process.
import { messageOf, PerdureError } from '../../shared/errors.js';
import { freePort } from '../../workers/dev-server/ports.js';
import { loadEnvFile } from '../session/env-file.js';
import { deployToWork } from '../session/deploy.js';
import { metricsAddress } from '../session/metrics-address.js';
import { checkModels, serveApi, serveWorker } from '../session/services.js';
import { withSession, type Session } from '../session/session.js';
import { EXIT } from '../terminal/exit-codes.js';
import { exitOnceWritten, ignoreClosedOutput, say } from '../terminal/output.js';
import { whenAborted } from '../terminal/stop-signal.js';
import { typedBody } from '../terminal/submission-body.js';
import type { Launch, Order, Report, Surroundings } from './messages.js';
import { welcome } from './welcome.js';

/** Time for the worker's polls to end, after which no new Run can reach it. */
const POLLS_END_MS = 1000;

const report = (message: Report) => new Promise((resolve) => process.send!(message, resolve));

const stopping = new AbortController();
const { signal } = stopping;
const started = new Promise<Surroundings | undefined>((resolve) => {
  signal.addEventListener('abort', () => resolve(undefined));
  process.on('message', (order: Order) => {
    if (order.type === 'start') resolve(order.surroundings);
    else stopping.abort();
  });
});

/** `dev` holds the metrics port, and forwards it to the one returned. */
async function moveMetricsPort(): Promise<number | undefined> {
  if (!metricsAddress(process.env)) return undefined;
  const port = await freePort();
  process.env.PERDURE_METRICS_PORT = `${port}`;
  return port;
}

async function serve(session: Session, { options, first }: Launch): Promise<void> {
  const trial = first?.agent ? await typedBody(session.registry, first.agent, first.input ?? '') : undefined;
  const announcement = await checkModels(session);
  if (announcement && first) say(announcement);
  await report({ type: 'loaded' });
  const surroundings = await started;
  if (!surroundings) return;

  // The console links each Run to it.
  if (surroundings.uiUrl) process.env.PERDURE_TEMPORAL_UI_URL ||= surroundings.uiUrl;
  const deployment = await deployToWork(session, surroundings);
  const metrics = await moveMetricsPort();
  const api = await serveApi(session, deployment, { host: options.host, port: 0 });
  const worker = await serveWorker(session, deployment);
  await report({ type: 'serving', ports: { api: Number(new URL(api.url).port), metrics } });

  async function untilStopped(where: Surroundings): Promise<void> {
    if (first) await welcome(deployment, where, { ...options, trial, signal });
    await whenAborted(signal);
  }
  await Promise.race([untilStopped(surroundings), worker.stopped]);
  const drained = worker.stop();
  await api.stop();
  setTimeout(() => void report({ type: 'draining' }), POLLS_END_MS);
  await drained;
}

ignoreClosedOutput();
// A terminal sends Ctrl-C here too, but `dev` decides what it means.
process.on('SIGINT', () => undefined).on('SIGTERM', () => stopping.abort());
// `kill -9` of `dev` is meant for this process as well.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));

try {
  const launch = JSON.parse(process.argv[2]!) as Launch;
  loadEnvFile();
  await withSession(launch.options, (session) => serve(session, launch));
} catch (error) {
  if (process.env.PERDURE_LOG_LEVEL === 'debug') console.error(error);
  const code = error instanceof PerdureError ? error.code : undefined;
  await report({ type: 'failed', code, message: messageOf(error) });
  process.exitCode = EXIT.failed;
}
exitOnceWritten();
