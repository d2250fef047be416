import { Command } from 'commander';
import { addOptions, parseCount, projectOptions, type ProjectOptions } from '../options.js';
import { printResult } from '../output.js';
import { checkModels, serveWorker } from '../services.js';
import { deploy, withSession } from '../session.js';
import { stopSignal, whenAborted } from '../stop-signal.js';
import { findTemporal } from '../temporal.js';

export const worker = addOptions(new Command('worker'), projectOptions)
  .summary('run agents')
  .description('Run agents. On SIGTERM it takes no new work, and exits once its running tools have finished.')
  .option('--concurrency <count>', 'model calls, Tool Calls and Steps under way at once', parseCount)
  .action((options: ProjectOptions & { concurrency?: number }) =>
    withSession({ ...options, logsFor: 'service' }, async (session) => {
      const stop = stopSignal();
      const announcement = await checkModels(session);
      if (announcement) session.logger.warn({}, announcement);
      const deployment = await deploy(session, await findTemporal(options));
      const { stopped } = await serveWorker(session, deployment, {
        maxConcurrentActivities: options.concurrency,
      });
      const { address, namespace, taskQueue } = deployment.temporal;
      printResult(
        options,
        { address, namespace, taskQueue },
        `Worker ready on task queue ${taskQueue} at ${address}`,
      );
      await Promise.race([whenAborted(stop), stopped]);
      session.logger.info({}, 'Draining');
    }),
  );
