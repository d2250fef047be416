import { join } from 'node:path';
import { bubblewrapSandbox, sandboxTools } from '../../../exports/sandbox.js';
import { defineAgent, defineConfig } from '../../../exports/index.js';
import { scriptedModel } from '../../../exports/testing.js';

const sandbox = bubblewrapSandbox({ directory: join(process.env.PERDURE_TEST_FOLDER, 'workspaces') });

/** Each line of its input is a batch of commands, parted by tabs. It answers with the last result. */
const model = scriptedModel(({ input, turn, results }) => {
  const line = input.split('\n')[turn];
  return line
    ? { toolCalls: line.split('\t').map((command) => ({ name: 'sandbox_run', input: { command } })) }
    : JSON.stringify(results[0].output);
});

export default defineConfig({
  model,
  agents: [
    defineAgent({ id: 'coder', instructions: 'Code.', tools: [sandboxTools(sandbox)] }),
    defineAgent({
      id: 'analyst',
      instructions: 'Count.',
      tools: [sandboxTools(sandbox, { rerunCommands: true })],
    }),
  ],
});
