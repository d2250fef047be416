import type { ListenOptions, RunningApi } from '../../api/server.js';
import { modelsFor, withModels } from '../../shared/config/registry.js';
import { quoted } from '../../shared/text.js';
import { databaseCheck } from '../../store/readiness.js';
import type { Deployment } from '../../workers/temporal/deployment.js';
import type { RunningWorker, WorkerOptions } from '../../workers/temporal/worker.js';
import { isScripted } from '../../workers/testing/scripted-model.js';
import type { Session } from './session.js';

/** Refuses an agent that has no model. Returns the announcement, if any of `agentIds` runs on a script. */
export async function checkModels({ registry }: Session, agentIds = [...registry.agents.keys()]) {
  const { modelFromEnvironment } = await import('../../activities/models/environment-model.js');
  const ready = withModels(registry, () => modelFromEnvironment());
  const scripted = [...ready.agents.values()]
    .filter((agent) => agentIds.includes(agent.id) && isScripted(modelsFor(ready, agent, null)[0]))
    .map(({ id }) => id);
  if (scripted.length === 0) return undefined;
  const advice = modelFromEnvironment() ? '' : ' OPENAI_API_KEY and OPENAI_BASE_URL are not set.';
  return `Using a scripted model, not a real one, for ${quoted(scripted)}.${advice}`;
}

export async function serveWorker(
  session: Session,
  deployment: Deployment,
  options?: WorkerOptions,
): Promise<RunningWorker> {
  const { startWorker } = await import('../../workers/temporal/worker.js');
  await (await import('./telemetry.js')).startTelemetry(session, deployment);
  const worker = await startWorker(deployment, { ...options, ownsProcess: true });
  session.defer(() => worker.stop());
  session.readyChecks.push(() => worker.checkReady());
  return worker;
}

export async function serveApi(
  session: Session,
  deployment: Deployment,
  { port, host }: ListenOptions,
): Promise<RunningApi> {
  const { startApi } = await import('../../features/routes.js');
  await (await import('./telemetry.js')).startTelemetry(session, deployment);
  const api = await startApi(deployment, { port, host });
  session.defer(() => api.stop());
  session.readyChecks.push(databaseCheck(deployment.store));
  return api;
}
