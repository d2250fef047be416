import { Client } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { modelFromEnvironment } from '../../activities/models/environment-model.js';
import { runActivities } from '../../activities/runs/run-activities.js';
import type { Runtime } from '../../activities/runtime.js';
import { withModels, type Registry } from '../../shared/config/registry.js';
import { messageOf, PerdureError } from '../../shared/errors.js';
import { CHECK_TIMEOUT_MS, sharedCheck } from '../../shared/shared-check.js';
import { databaseCheck } from '../../store/readiness.js';
import type { Deployment } from './deployment.js';
import { featureActivities, featureChores, stopFeatures, RUN_HOOKS } from '../assemble.js';
import { guardFromStrayErrors } from '../load/stray-errors.js';
import { tunerFor } from '../load/tuner.js';
import { WorkerLoad } from '../load/worker-load.js';
import { repeat } from '../repeat.js';
import { workflowBundle } from '../workflow-bundle.js';
import { activityRunner } from './activity-runner.js';
import { cannotReach, connectAsWorker } from './connect.js';
import { joinWorkers } from './copies.js';
import { Heartbeats, QUICK_HEARTBEAT_MS } from './leases/heartbeats.js';
import { sweepAtStart, sweepLostWorkers } from './leases/lost-workers.js';
import { holdLease } from './leases/own-lease.js';
import { announcePresence, hasWorkerFor } from './presence.js';
import { reconcilerChores } from './reconciler.js';
import { registerSearchAttributes } from './search-attributes.js';

export interface WorkerOptions {
  /** Model calls, Tool Calls and Steps under way at once. Default 200. */
  maxConcurrentActivities?: number;
  /** Runs whose workflow state stays in memory. Default 250, or 40 more than `maxConcurrentActivities` if that is more. */
  maxCachedRuns?: number;
  /** @internal It ends with one command, so an agent that its config lacks is not taken to be gone. */
  temporary?: boolean;
  /** @internal The process is a command of Perdure's, not a user's program. */
  ownsProcess?: boolean;
}

export interface RunningWorker {
  /** @internal The config with its models filled in. */
  registry: Registry;
  /** Resolves once the worker has drained, and rejects if it cannot go on. */
  stopped: Promise<void>;
  /** For a readiness probe. Rejects, with the reason, unless it is taking work and both Temporal and the database answer. */
  checkReady(): Promise<void>;
  /** Takes no new work and lets handlers with effects finish, so a deploy makes no Unknown Outcome. */
  stop(): Promise<void>;
}

/** In a drain, model calls and readonly tools get this long before they are handed to another worker. */
const DRAIN_GRACE_MS = 5000;
/** How long a started handler that ignores its time-out can hold up a drain. */
const STRAGGLER_GRACE_MS = 20_000;

export async function startWorker(
  deployment: Deployment,
  options: WorkerOptions = {},
): Promise<RunningWorker> {
  const { store, logger, temporal, env } = deployment;
  const { maxConcurrentActivities = 200, maxCachedRuns = Math.max(250, maxConcurrentActivities + 40) } =
    options;
  const registry = withModels(deployment.registry, () => modelFromEnvironment(env));
  const load = new WorkerLoad(deployment);
  let crash: Error | undefined;
  const runtime: Runtime = {
    store,
    logger,
    registry,
    temporal: { client: temporal.client, taskQueue: temporal.taskQueue },
    hooks: RUN_HOOKS,
    stragglers: new Set(),
    placeFor: (task, scope) => load.placeFor(task, scope),
    hasCrashed: () => crash !== undefined,
    leavesToOthers: async (agentId) => options.temporary === true || hasWorkerFor(store, agentId),
    hasWorkerFor: (agentId) => hasWorkerFor(store, agentId),
  };
  const connection = await connectAsWorker(temporal, logger);
  async function giveUp(error: unknown): Promise<never> {
    await connection.close();
    throw error;
  }
  await registerSearchAttributes(temporal.client, logger).catch((cause: unknown) =>
    giveUp(cannotReach(temporal.address, cause)),
  );
  const { identity, stay } = await joinWorkers(deployment).catch(giveUp);
  const heartbeats = new Heartbeats(store, temporal.client, (): boolean => lease.wasAway());
  const inScope = activityRunner(logger, heartbeats);
  const worker = await Worker.create({
    connection,
    identity,
    namespace: temporal.namespace,
    taskQueue: temporal.taskQueue,
    dataConverter: temporal.dataConverter,
    workflowBundle: await workflowBundle().catch(giveUp),
    activities: { ...runActivities(runtime, inScope), ...featureActivities(runtime, inScope) },
    // The default is a 64-digit hash, and every workflow task repeats it in history.
    buildId: 'perdure',
    tuner: tunerFor(load, { activities: maxConcurrentActivities, cachedRuns: maxCachedRuns }),
    maxCachedWorkflows: maxCachedRuns,
    // A Run's next workflow task waits this long for a worker that may be lost.
    stickyQueueScheduleToStartTimeout: 1000,
    maxHeartbeatThrottleInterval: QUICK_HEARTBEAT_MS,
    shutdownGraceTime: DRAIN_GRACE_MS,
  }).catch(giveUp);

  const lease = await holdLease(deployment, identity, () => heartbeats.checkAll()).catch(
    async (error: unknown) => {
      // The SDK lets go of the connection only once its worker has run.
      await worker.runUntil(Promise.resolve());
      return giveUp(error);
    },
  );
  await sweepAtStart(deployment, lease);

  const stopChores = repeat(
    [
      stay,
      sweepLostWorkers(deployment, lease),
      announcePresence(deployment),
      ...reconcilerChores(deployment),
      ...featureChores({ ...deployment, registry }),
    ],
    logger,
  );
  const client = new Client({
    connection,
    identity,
    namespace: temporal.namespace,
    dataConverter: temporal.dataConverter,
  });
  deployment.workerClients.add(client);
  const drained = worker.run().finally(async () => {
    deployment.workerClients.delete(client);
    await stopChores();
    await lease.end();
    const patience = new Promise((resolve) => setTimeout(resolve, STRAGGLER_GRACE_MS).unref());
    await Promise.race([Promise.all(runtime.stragglers), patience]);
    await stopFeatures(runtime);
    await connection.close();
  });
  const unguard = guardFromStrayErrors({
    logger,
    ownsProcess: options.ownsProcess === true,
    drain(cause) {
      crash = new Error(`The worker stopped after an uncaught exception: ${messageOf(cause)}`, { cause });
      load.noteCrash();
      deployment.courier.noteCrash();
      return stop();
    },
  });
  const stopped = drained.finally(unguard).then(() => {
    if (crash) throw crash;
  });
  stopped.catch((error: unknown) => logger.error({ error: messageOf(error) }, 'The worker has stopped'));
  function stop(): Promise<void> {
    deployment.workerClients.delete(client);
    if (worker.getState() === 'RUNNING') {
      worker.shutdown();
      setTimeout(() => heartbeats.handOverLocal(), DRAIN_GRACE_MS).unref();
    }
    return stopped;
  }
  const checkDatabase = databaseCheck(store);
  // On the connection that polls, which may be down while the deployment's own is up.
  const checkTemporal = sharedCheck('Temporal does not answer', () =>
    connection.withDeadline(Date.now() + CHECK_TIMEOUT_MS, () =>
      connection.workflowService.describeNamespace({ namespace: temporal.namespace }),
    ),
  );
  async function checkReady(): Promise<void> {
    if (worker.getState() !== 'RUNNING') throw new PerdureError('unavailable', 'The worker is stopping');
    await Promise.all([checkDatabase(), checkTemporal()]);
  }
  return { registry, stopped, checkReady, stop };
}
