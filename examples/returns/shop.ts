// The shop's own Temporal worker, which handles one complaint and exits.
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import * as activities from './activities.js';
import type { handleComplaint } from './workflows.js';

const address = process.env.TEMPORAL_ADDRESS ?? '127.0.0.1:7233';
Runtime.install({ logger: new DefaultLogger('WARN') });

const connection = await NativeConnection.connect({ address });
const worker = await Worker.create({
  connection,
  taskQueue: 'shop',
  workflowsPath: fileURLToPath(new URL('workflows.js', import.meta.url)),
  activities,
});

const client = new Client({ connection: await Connection.connect({ address }) });
const handle = await client.workflow.start<typeof handleComplaint>('handleComplaint', {
  taskQueue: 'shop',
  workflowId: 'complaint-A-1001',
  workflowIdConflictPolicy: 'USE_EXISTING',
  args: ['A-1001', 'The kettle leaks.'],
});
console.log(`Started ${handle.workflowId}. Its agent will ask for an approval.`);
console.log(`The complaint is ${await worker.runUntil(handle.result())}.`);
await connection.close();
