import { defineAgent, defineConfig, defineTool, runWorkflow } from 'perdure';
import { ModelError, scriptedModel } from 'perdure/testing';
import { z } from 'zod';

const ship = defineTool({
  name: 'ship',
  description: '',
  input: z.object({ tag: z.string(), how: z.string() }),
  execution: 'durable',
  run: ({ tag, how }, ctx) =>
    runWorkflow(ctx, 'ship', { taskQueue: 'shop', args: [tag, how], workflowId: `ship-${tag}` }),
});
const whoami = defineTool({
  name: 'whoami',
  description: '',
  input: z.object({}),
  approval: true,
  run: (_input, { tenant, principal }) => `${tenant}/${principal.id}`,
});

const model = scriptedModel(({ input, results: [result] }) => {
  const [name, tag, how] = input.split(' ');
  if (result) return `${result.output}`;
  if (name === 'break') throw new ModelError('bad_request', 'The key sk-secret is not valid');
  if (name === 'huge') return 'x'.repeat(2 ** 20);
  return name === 'ship' || name === 'whoami'
    ? { toolCalls: [{ name, input: { tag, how } }] }
    : `Heard ${input}`;
});

export default defineConfig({
  model,
  agents: [defineAgent({ id: 'clerk', instructions: '', tools: [ship, whoami] })],
});
