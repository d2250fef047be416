import { randomUUID } from 'node:crypto';
import { historyBytes } from './history-bytes.js';
import { serve, settings, timing } from './system.js';

/** As many as a Perdure worker has. */
const SLOTS = { maxConcurrentActivityTaskExecutions: 200, maxConcurrentWorkflowTaskExecutions: 240 };

/** Serves a system that is one workflow. The SDK is passed in, since the plugin pins its own version. */
export async function serveWorkflow({ clientSdk, workerSdk, workflow, check = () => {}, ...options }) {
  const { address } = settings();
  const taskQueue = workflow;
  workerSdk.Runtime.install({ logger: new workerSdk.DefaultLogger('ERROR') });
  const connection = await workerSdk.NativeConnection.connect({ address });
  const worker = await workerSdk.Worker.create({ connection, taskQueue, ...SLOTS, ...options });
  void worker.run();
  const client = new clientSdk.Client({ connection: await clientSdk.Connection.connect({ address }) });
  const eager = new clientSdk.Client({ connection });
  serve(
    timing({
      async run(turns, variant) {
        const workflowId = randomUUID();
        const options = { taskQueue, workflowId, args: [turns] };
        if (variant === 'local-floor')
          await eager.workflow.start(workflow, { ...options, args: [turns, true], requestEagerStart: true });
        else await client.workflow.start(workflow, options);
        check(await client.workflow.getHandle(workflowId).result());
        return workflowId;
      },
      bytes: (workflowId) => historyBytes(client, workflowId),
    }),
  );
}
