import { expect, test } from '@jest/globals';
import { workflowBundle } from '../../workers/workflow-bundle.js';

test('the workflow bundle holds no package but the Temporal SDK and what that needs', async () => {
  const { code } = await workflowBundle();
  const packages = [...code.matchAll(/^\/\*\*\*\/ "[^"]*node_modules\/((?:@[^/]+\/)?[^/]+)/gm)].map(
    ([, name]) => name,
  );
  expect(packages).toContain('@temporalio/workflow');
  // zod alone would double a worker's CPU.
  expect(packages.filter((name) => !/^(@temporalio\/.*|long|ms|nexus-rpc)$/.test(name))).toEqual([]);
});
