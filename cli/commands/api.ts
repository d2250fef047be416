import { Command } from 'commander';
import {
  addOptions,
  listenOptions,
  projectOptions,
  type ListenOptions,
  type ProjectOptions,
} from '../options.js';
import { printResult } from '../output.js';
import { serveApi } from '../services.js';
import { deploy, withSession } from '../session.js';
import { stopSignal, whenAborted } from '../stop-signal.js';
import { findTemporal } from '../temporal.js';

export const api = addOptions(new Command('api'), listenOptions, projectOptions)
  .summary('serve the HTTP API')
  .description('Serve the HTTP API. It needs no model, and accepts Submissions while Temporal is down.')
  .action((options: ProjectOptions & ListenOptions) =>
    withSession({ ...options, logsFor: 'service' }, async (session) => {
      const stop = stopSignal();
      const deployment = await deploy(session, await findTemporal(options));
      const { url } = await serveApi(session, deployment, options);
      printResult(options, { url }, `API listening on ${url}`);
      await whenAborted(stop);
    }),
  );
