// Perdure as the suite's server. Each tool that a scenario needs is an agent of that name.
import express from 'express';
import { defineAgent, defineTool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { createRouter } from '../../../../features/routes.js';
import { listen } from '../../../api/auth/support.js';
import { startStack } from '../../../support/stack.js';

const ask = (ctx, name, fields) => ctx.ask(name, { about: `Give the ${name}`, answer: z.object(fields) });
const askName = (_input, ctx) => ask(ctx, 'name', { name: z.string() }).then(({ name }) => `Hello, ${name}!`);
const fail = () => Promise.reject(new Error('It fails on purpose'));

const WORK = {
  test_simple_text: () => 'This is a simple text response for testing.',
  test_error_handling: fail,
  test_logging_tool: () => 'Done',
  test_streaming_elicitation: askName,
  greet: ({ name }) => `Hello, ${name}!`,
  slow_compute: ({ seconds = 0 }, ctx) =>
    ctx.sleep(seconds > 0 ? seconds * 1000 + 2000 : 0).then(() => 'Computed'),
  failing_job: (_input, ctx) => ctx.sleep(3000).then(fail),
  confirm_delete: (_input, ctx) => ask(ctx, 'confirmation', { confirm: z.boolean() }),
  multi_input: (_input, ctx) =>
    Promise.all([
      ask(ctx, 'name', { name: z.string().optional() }),
      ask(ctx, 'confirmation', { confirm: z.boolean().optional() }),
    ]),
  test_input_required_result_elicitation: askName,
  test_input_required_result_tampered_state: askName,
  test_input_required_result_request_state: (_input, ctx) =>
    ask(ctx, 'confirmation', { ok: z.boolean() }).then(() => 'state-ok'),
  test_input_required_result_multi_round: async (input, ctx) => [
    await askName(input, ctx),
    await ask(ctx, 'color', { color: z.string() }),
  ],
};

const input = z.looseObject({});

const agents = Object.entries<any>(WORK).map(([id, run]) =>
  defineAgent({
    id,
    instructions: 'Work.',
    input,
    tools: [
      defineTool({ name: 'work', description: 'Works.', input, execution: 'durable', onError: 'fail', run }),
    ],
  }),
);

const model = scriptedModel(({ messages }) =>
  messages.length === 1
    ? { toolCalls: [{ name: 'work', input: JSON.parse(messages[0].text) }] }
    : messages.at(-1).text,
);

/** The suite has fixed arguments, and an agent takes its own under `input`. Nothing else of a message is touched. */
function nestArguments({ body }, _response, next) {
  if (body?.method === 'tools/call' && body.params)
    body.params.arguments = { input: body.params.arguments ?? {} };
  next();
}

export async function startServer() {
  const stack = await startStack({ model, agents, mcp: true }, { runtime: 'ephemeral' });
  const { url, close } = await listen(
    express().use(express.json(), nestArguments, createRouter(stack.backend)),
  );
  return { url: `${url}/mcp`, stop: () => close().then(() => stack.stop()) };
}
