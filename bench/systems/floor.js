// The least that Temporal can do for a Turn: two activities that do nothing. And for a whole low-latency Run: an eager
// start, and one local activity that does nothing.
import * as clientSdk from '@temporalio/client';
import * as workerSdk from '@temporalio/worker';
import { serveWorkflow } from '../temporal-system.js';

await serveWorkflow({
  clientSdk,
  workerSdk,
  workflow: 'floor',
  workflowsPath: `${import.meta.dirname}/floor-workflow.js`,
  activities: { nothing: async () => {} },
});
