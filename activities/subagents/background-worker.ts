import { z } from 'zod';
import type { AsJson } from '../../shared/submissions/agent-types.js';
import type { AnyAgent } from '../../shared/agents/agent.js';
import { checked } from '../../shared/schemas/checks.js';
import { toJson } from '../../shared/json.js';
import {
  Delegation,
  idOf,
  inputSchemaOf,
  type ChildOptions,
  type TypesOf,
  type WorkerReport,
} from '../../shared/agents/delegation.js';
import { linkIn } from '../../shared/subagents/parent-link.js';
import { findAgent, parseAgentInput } from '../../shared/submissions/submission.js';
import { defineTool, type Tool, type ToolContext, refusalsAsToolErrors } from '../../shared/tools/tool.js';
import type { Toolkit } from '../../shared/tools/toolkit.js';
import {
  cancelWorker,
  getWorker,
  listWorkers,
  sendToWorker,
  startWorker,
  workerView,
} from '../../store/subagents/workers.js';
import { attemptOf } from '../attempt/attempt.js';
import { asSender, claimantsIn, handedInput } from './as-sender.js';
import { shownWorker, workerForHandler, type InspectedWorker } from './shown-worker.js';

export interface BackgroundWorkerOptions<Definition extends AnyAgent> extends ChildOptions<Definition> {
  /**
   * What the parent gets as each of the worker's Runs settles. Default: the Worker Report, as a message from
   * the runtime. A function maps it to the parent's own input; `false` sends none.
   */
  report?: boolean | ((report: WorkerReport<AsJson<TypesOf<Definition>['output']>>) => unknown);
  /** Whether the worker's Agent Updates are sent to the parent. Default `true`. */
  updates?: boolean;
}

/** Default: the call's own key. A handler that starts or sends more than once gives each its own. */
type Keyed = { idempotencyKey?: string };
type MessageRef = { workerId: string; messageId: string };

/** Five tools for a model, and the same five operations for a tool's handler. */
export interface BackgroundWorker<Input> extends Toolkit<Tool> {
  start(ctx: ToolContext, input: Input, options?: Keyed): Promise<MessageRef>;
  send(ctx: ToolContext, workerId: string, input: Input, options?: Keyed): Promise<MessageRef>;
  inspect(ctx: ToolContext, workerId: string): Promise<InspectedWorker>;
  list(ctx: ToolContext): Promise<InspectedWorker[]>;
  cancel(ctx: ToolContext, workerId: string): Promise<InspectedWorker>;
}

type Operations = Omit<BackgroundWorker<unknown>, keyof Toolkit>;

function operations(declared: object): Operations {
  const delegation = () => checked('worker', Delegation, declared);

  async function inputFor(
    ctx: ToolContext,
    value: unknown,
    { idempotencyKey = ctx.idempotencyKey }: Keyed = {},
  ) {
    const input = toJson(value);
    await parseAgentInput(findAgent(attemptOf(ctx).registry, idOf(delegation().agent)), input).catch(
      refusalsAsToolErrors,
    );
    return { input, idempotencyKey, principal: ctx.principal };
  }

  // Grants and visibility go by tool, so one declaration's tools must not reach another's workers.
  const own = (ctx: ToolContext, workerId: string) =>
    getWorker(attemptOf(ctx).db, ctx, workerId, delegation().name).catch(refusalsAsToolErrors);

  const inspect: Operations['inspect'] = async (ctx, workerId) =>
    workerView(attemptOf(ctx).db, await own(ctx, workerId));

  return {
    inspect,
    list: (ctx) => listWorkers(attemptOf(ctx).db, ctx, delegation().name),
    async start(ctx, value, options) {
      const attempt = attemptOf(ctx);
      const request = { ...(await inputFor(ctx, value, options)), delegation: delegation() };
      const claimants = await claimantsIn(attempt, attempt.run?.calls ?? []);
      const { id, toThreadId } = await asSender(ctx, 'start_worker', (thread, sender) =>
        startWorker(thread, attempt.registry, { ...request, sender, claimants }),
      );
      return { workerId: toThreadId, messageId: id };
    },
    async send(ctx, workerId, value, options) {
      await own(ctx, workerId);
      const request = await inputFor(ctx, value, options);
      const { id } = await asSender(ctx, 'send_message', (thread, sender) =>
        sendToWorker(thread, workerId, { ...request, sender }),
      );
      return { workerId, messageId: id };
    },
    async cancel(ctx, workerId) {
      await own(ctx, workerId);
      await asSender(ctx, 'cancel_worker', (thread) => cancelWorker(thread, workerId, ctx.principal.id));
      return inspect(ctx, workerId);
    },
  };
}

/** Lets an agent run another as Background Workers, which outlive the Run that starts them. */
export function defineBackgroundWorker<Definition extends AnyAgent>(
  options: BackgroundWorkerOptions<Definition>,
): BackgroundWorker<TypesOf<Definition>['input']> {
  const { description, ...terms } = options;
  const { name } = terms;
  const delegation = { ...terms, kind: 'background' };
  const worker = operations(delegation);
  const [input, workerId] = [inputSchemaOf(terms.agent), z.string().max(200)];
  const handed = (ctx: ToolContext) => handedInput(attemptOf(ctx), ctx.callId);
  const retry = { maximumAttempts: 10 };
  const reporting =
    terms.report === false
      ? `Check on it with ${name}_inspect.`
      : 'It reports back when it is done; do not wait for it.';

  const start = defineTool({
    name: `${name}_start`,
    description: `${description}\nStarts a background worker for this, and returns at once. ${reporting}`,
    input: z.object({ input }),
    execution: 'idempotent',
    retry,
    async run(_input, ctx) {
      const started = await worker.start(ctx, await handed(ctx));
      if (linkIn(attemptOf(ctx).submission.link)?.lifetime !== 'attached') return started;
      return { ...started, note: `No report can reach you here. Check on it with ${name}_inspect.` };
    },
  });
  const tools = [
    { ...start, delegation },
    defineTool({
      name: `${name}_send`,
      description: `Give more input to a worker that ${name}_start started.`,
      input: z.object({ workerId, input }),
      execution: 'idempotent',
      retry,
      run: async (args, ctx) => worker.send(ctx, args.workerId, await handed(ctx)),
    }),
    defineTool({
      name: `${name}_inspect`,
      description: "Read a worker's status and its latest outcome.",
      input: z.object({ workerId }),
      execution: 'readonly',
      run: async (args, ctx) => shownWorker(ctx, await worker.inspect(ctx, args.workerId)),
    }),
    defineTool({
      name: `${name}_list`,
      description: `List the workers that ${name}_start started in this conversation.`,
      input: z.object({}),
      execution: 'readonly',
      run: async (_input, ctx) =>
        (await worker.list(ctx)).map(({ workerId: id, status }) => ({ workerId: id, status })),
    }),
    defineTool({
      name: `${name}_cancel`,
      description: 'Stop a worker for good.',
      input: z.object({ workerId }),
      execution: 'idempotent',
      retry,
      run: async (args, ctx) => shownWorker(ctx, await worker.cancel(ctx, args.workerId)),
    }),
  ];
  const forHandlers: Operations = {
    ...worker,
    inspect: async (ctx, id) => workerForHandler(ctx, await worker.inspect(ctx, id)),
    cancel: async (ctx, id) => workerForHandler(ctx, await worker.cancel(ctx, id)),
    list: async (ctx) => Promise.all((await worker.list(ctx)).map((each) => workerForHandler(ctx, each))),
  };
  const forModel = terms.audience ? tools.map((tool) => ({ ...tool, audience: terms.audience })) : tools;
  return Object.freeze({ kind: 'toolkit', name, tools: forModel, ...forHandlers });
}
