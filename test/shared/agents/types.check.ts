// Never run: test/docs/code-blocks.test.ts compiles it, and fails where a type stops flowing.
import { tool as sdkTool } from 'ai';
import {
  aiSdkToolkit,
  bindAgent,
  completeWith,
  createClient,
  defineAgent,
  defineConfig,
  defineTool,
  defineToolkit,
  registerAgent,
  type Json,
  type RequestView,
  type SubmissionView,
  type ThreadEvent,
  type Tool,
  type ToolContext,
} from 'perdure';
import { createEphemeralRuntime, scriptedModel } from 'perdure/testing';
import { proxyAgents } from 'perdure/workflow';
import { z } from 'zod';
import { createTransport } from '../../../api/client/transport.js';
import type { ApiOf } from '../../../api/http/route.js';
import type { threadRoutes } from '../../../api/routes/threads.js';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** Compiles only if the argument's type is exactly `Expected`, so `any` does not pass. */
declare function exactly<Expected>(): <Actual>(
  actual: Actual,
  ...mismatch: Same<Actual, Expected> extends true ? [] : [never]
) => Actual;

// @ts-expect-error The check itself can fail.
exactly<string>()(JSON.parse('1'));

const common = { name: 'tool', description: '', input: z.object({ cents: z.number().default(0) }) };

const refund = defineTool({
  ...common,
  approval: ({ cents }) => exactly<number>()(cents) > 100,
  businessKey: ({ cents }) => `${exactly<number>()(cents)}`,
  run: ({ cents }, ctx: ToolContext<{ bank: string }>) => ({
    id: ctx.services.bank,
    cents: exactly<number>()(cents),
  }),
});

defineTool({
  ...common,
  execution: 'durable',
  async run(_, ctx) {
    exactly<number>()(await ctx.step('count', () => Promise.resolve(Date.now())));
    exactly<boolean>()(await ctx.ask('sure', { about: 'Sure?', answer: z.boolean() }));
  },
});

// Hooks that come before `run`, as people write them, must not fix its result's type.
defineTool({
  ...common,
  reconcile: ({ cents }) => ({ resolution: 'completed', result: { cents } }),
  run: ({ cents }) => ({ cents }),
});
defineTool({ ...common, output: z.object({ cents: z.number() }), run: ({ cents }) => ({ cents }) });

exactly<Tool<{ cents: number }, string>>()(defineTool({ ...common, output: z.string(), expiresIn: '1m' }));
defineTool({ ...common, approval: { editable: ['cents'] }, run: () => 1 });
// @ts-expect-error Only the input's own fields can be edited.
defineTool({ ...common, approval: { editable: ['cent'] }, run: () => 1 });

// @ts-expect-error Only a Durable Tool has Steps.
defineTool({ ...common, run: (_, ctx) => void ctx.step });
// @ts-expect-error The result does not fit `output`.
defineTool({ ...common, output: z.string(), run: () => 1 });

const support = defineAgent({
  id: 'support',
  input: z.object({ order: z.string(), language: z.string().default('en') }),
  output: z.object({ refunded: z.number(), at: z.coerce.date() }),
  instructions: ({ language }) => exactly<string>()(language),
  tools: [defineToolkit({ name: 'money', tools: [refund] })],
  completionTool: completeWith(refund, ({ result }) => ({
    refunded: exactly<number>()(result.cents),
    at: 0,
  })),
  disposition: { schema: z.boolean(), select: ({ at }) => exactly<Date>()(at).getTime() > 0 },
});
const chat = defineAgent({ id: 'chat', instructions: (input) => exactly<string>()(input) });

// @ts-expect-error The completion does not fit the output, which is text.
defineAgent({ id: 'unfit', instructions: '', tools: [refund], completionTool: completeWith(refund) });
// @ts-expect-error The tools need `bank`.
registerAgent(support, { attempt: () => ({}) });

const config = defineConfig({
  agents: [chat, registerAgent(bindAgent(support, scriptedModel([])), { attempt: () => ({ bank: 'b' }) })],
});

const client = createClient<typeof config>({ baseUrl: '' });
const { output } = await client.run('support', { order: 'A' });
exactly<number | undefined>()(output?.refunded);
exactly<string | undefined>()(output?.at);
exactly<string | undefined>()((await client.run('chat', 'Hi')).output);
exactly<Json | undefined>()((await createClient({ baseUrl: '' }).run('any', 1)).output);
// @ts-expect-error There is no such agent.
await client.run('suport', { order: 'A' });
// @ts-expect-error That is another agent's input.
await client.submit('support', 'Hi');

// Queries and replies have the types of the routes' schemas.
exactly<RequestView>()(await client.request('id'));
exactly<ThreadEvent[]>()((await client.events('id', { after: 1 })).events);
exactly<string | null>()((await client.firings('id', { status: 'parked' })).next);
exactly<Response>()(await client.exportThread('id'));
void ((await client.abort('id')) satisfies SubmissionView);
// @ts-expect-error The route has no such filter.
await client.threads({ root: true });

const call = createTransport<ApiOf<typeof threadRoutes>>({ baseUrl: '' });
// @ts-expect-error There is no such route.
await call('POST /v1/threads', {});
// @ts-expect-error Its parameter is missing.
await call('GET /v1/threads/{threadId}', {});
// @ts-expect-error It takes no body.
await call('GET /v1/threads', { body: {} });
// @ts-expect-error It takes no query.
await call('GET /v1/threads/{threadId}', { params: { threadId: 'id' }, query: { limit: 1 } });

const runtime = await createEphemeralRuntime(config);
exactly<number | undefined>()((await runtime.run('support', { order: 'A' })).output?.refunded);
// @ts-expect-error A field is missing.
await runtime.run('support', {});

// A toolkit's function may give one list or another, and the agent then needs the services of both.
{
  const input = z.object({});
  const a = defineTool({
    name: 'a',
    description: '',
    input,
    run: (_, ctx: ToolContext<{ db: string }>) => ctx.services.db,
  });
  const b = defineTool({
    name: 'b',
    description: '',
    input,
    run: (_, ctx: ToolContext<{ n: number }>) => ctx.services.n,
  });
  const either = defineToolkit({ name: 'either', tools: (ctx) => (ctx.tenant ? [a] : [b]) });
  const agent = defineAgent({ id: 'either', instructions: '', tools: [either] });
  registerAgent(agent, { attempt: () => ({ db: '', n: 1 }) });
  // @ts-expect-error `b` needs `n`.
  registerAgent(agent, { attempt: () => ({ db: '' }) });
}

// `runAgent` is typed from the config, and a toolkit's options from the AI SDK's tools.
{
  const input = z.object({ orderId: z.string() });
  const agent = defineAgent({ id: 'triage', instructions: '', input, output: z.object({ due: z.date() }) });
  const own = defineConfig({ agents: [agent] });
  exactly<'triage'>()(own.agents[0]!.id);
  const { runAgent } = proxyAgents<typeof own>({ taskQueue: 'agents' });
  exactly<string>()((await runAgent('triage', { orderId: 'A-1' })).output.due);
  // @ts-expect-error No such agent.
  await runAgent('other', { orderId: 'A-1' });
  // @ts-expect-error Not its input.
  await runAgent('triage', 'A-1');

  const refund = sdkTool({ inputSchema: input, execute: ({ orderId }) => orderId });
  aiSdkToolkit(
    { refund },
    { tools: { refund: { businessKey: ({ orderId }) => exactly<string>()(orderId) } } },
  );
  // @ts-expect-error No such tool.
  aiSdkToolkit({ refund }, { tools: { refnud: {} } });
}
