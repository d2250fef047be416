import { join } from 'node:path';
import { bubblewrapSandbox, sandboxTools } from '../../exports/sandbox.js';
import { defineAgent, defineConfig } from '../../exports/index.js';
import { scriptedModel } from '../../exports/testing.js';

const sandbox = bubblewrapSandbox({ directory: join(process.env.PERDURE_TEST_FOLDER, 'workspaces') });

/** Runs the commands of its input, one a Turn, and answers with the last result. */
const model = scriptedModel(({ input, turn, results }) => {
  const command = input.split('\n')[turn];
  return command
    ? { toolCalls: [{ name: 'sandbox_run', input: { command } }] }
    : JSON.stringify(results[0].output);
});

export default defineConfig({
  model,
  agents: [defineAgent({ id: 'coder', instructions: 'Code.', tools: [sandboxTools(sandbox)] })],
});
