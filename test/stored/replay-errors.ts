import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';

try {
  Runtime.install({
    logger: new DefaultLogger('ERROR', () => {}),
    telemetryOptions: { logging: { filter: { core: 'ERROR' }, forward: {} } },
  });
} catch {
  // An earlier file of this Jest worker has left one, which only logs more.
}

export async function replayErrors(workflowBundle, histories) {
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories))
    if (error) errors.push(error);
  return errors;
}
