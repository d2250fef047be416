import { AiSdkPlugin } from '@temporalio/ai-sdk';
import * as clientSdk from '@temporalio/client';
import * as workerSdk from '@temporalio/worker';
import { mockModel } from '../mock-model.js';
import { serveWorkflow } from '../temporal-system.js';
import { expectAnswer, lookUp } from '../workload.js';

await serveWorkflow({
  clientSdk,
  workerSdk,
  workflow: 'plugin',
  check: expectAnswer,
  workflowsPath: `${import.meta.dirname}/plugin-workflow.js`,
  activities: { lookUp: async (input) => lookUp(input) },
  plugins: [new AiSdkPlugin({ modelProvider: { languageModel: () => mockModel('v4') } })],
});
