import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { mirrored } from '../../scripts/mirror.js';

/** As a user would bundle their workflows, with today's `perdure/workflow` in them. */
export const usersBundle = () =>
  bundleWorkflowCode({
    workflowsPath: mirrored('test/stored/users-workflows.ts'),
    logger: new DefaultLogger('ERROR'),
  });
