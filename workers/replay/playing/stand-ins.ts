// The config as a replay runs it. Each tool is rebuilt from a list of harmless fields, so a handler, a hook or a
// field that is added later is absent unless it is named here.
import { attemptOf } from '../../../activities/attempt/attempt.js';
import type { ResolvedAgent } from '../../../shared/agents/resolve-agent.js';
import { resolveTool, type ResolvedTool } from '../../../shared/agents/resolve-tool.js';
import { memoized } from '../../../shared/collections.js';
import type { Authorize } from '../../../shared/config/config.js';
import type { Registry } from '../../../shared/config/registry.js';
import type { ProviderModel } from '../../../shared/models/provider-model.js';
import { ToolError, type AnyTool, type ToolContext } from '../../../shared/tools/tool.js';
import type { Toolkit } from '../../../shared/tools/toolkit.js';
import type { ReplaySettings } from '../comparing/options.js';

/** A Run waits out an outage for half an hour. A replay gives up after about a minute. */
const MODEL_TRIES = 8;

function neverCalled(): never {
  throw new Error('A replay does not call this');
}

const recordedModel = (modelId: string): ProviderModel => ({
  specificationVersion: 'v3',
  provider: 'perdure.recorded',
  modelId,
  supportedUrls: {},
  doGenerate: neverCalled,
  doStream: neverCalled,
});
const RECORDED_REPLIES = recordedModel('recorded');
export const RECORDED_SUMMARIES = recordedModel('recorded-summaries');

/** In place of what an agent's `attempt` hook builds, which may be a connection or a lease. */
export const NO_SERVICES = {};

const originals = new WeakMap<ResolvedTool['run'], ResolvedTool>();

/** The tool that a stand-in was made from. */
export const originalOf = (tool: ResolvedTool): ResolvedTool => originals.get(tool.run) ?? tool;

export const mayRunLive = (tool: ResolvedTool, { liveReads }: ReplaySettings): boolean =>
  liveReads && tool.execution === 'readonly' && !tool.approval;

/** The error of a live read that needs the deployment's database, such as Memory's or a sandbox's. */
export const NEEDS_DEPLOYMENT = "It reads the deployment's database, which a replay leaves alone";

/** The replay's own database is empty, so what a tool read there would be wrong. */
function withoutDatabase(ctx: ToolContext): ToolContext {
  const attempt = attemptOf(ctx);
  const refused = {
    get() {
      throw new ToolError(NEEDS_DEPLOYMENT);
    },
  };
  const backend: unknown = Object.create(attempt.backend, { store: refused });
  const host = Object.create(attempt, { db: refused, backend: { value: backend } }) as typeof attempt;
  return { ...ctx, host: () => host };
}

function liveHandler(tool: ResolvedTool, authorize: Authorize | undefined): ResolvedTool['run'] {
  return async (input, given) => {
    const ctx = withoutDatabase(given);
    const allowed = authorize ? await authorize({ tool: tool.name, input }, ctx) : true;
    if (allowed !== true) throw new ToolError(`The call is not authorized${allowed ? `: ${allowed}` : '.'}`);
    return tool.run(input, ctx);
  };
}

function handlerOf(tool: ResolvedTool, { authorize }: Registry, settings: ReplaySettings) {
  const { output, timeout, retry, onError } = tool;
  if (tool.selfContained) return { run: (input: unknown, ctx: ToolContext) => tool.run(input, ctx) };
  if (mayRunLive(tool, settings))
    return { run: liveHandler(tool, authorize), output, timeout, retry, onError };
  return { run: () => neverCalled() };
}

function standIn(tool: ResolvedTool, registry: Registry, settings: ReplaySettings): AnyTool {
  const { name, description, input, execution, version, audience, showsContext, handsTo } = tool;
  const { pinned, foundBy, readsFiles, sequence } = tool;
  const handler = handlerOf(tool, registry, settings);
  originals.set(handler.run, tool);
  const definition = {
    kind: 'tool' as const,
    name,
    description,
    input,
    inputSchema: tool.declaration.inputSchema,
    execution,
    version,
    audience,
    showsContext,
    handsTo,
    pinned,
    foundBy,
    readsFiles,
    sequence,
    ...handler,
  };
  return definition;
}

function standInAgent(agent: ResolvedAgent, registry: Registry, settings: ReplaySettings): ResolvedAgent {
  const forListed = memoized((tool: AnyTool) => standIn(resolveTool(tool), registry, settings));
  const forToolkit = ({ kind, name, audience, tools }: Toolkit): Toolkit => ({
    kind,
    name,
    audience,
    tools: async (ctx) => (typeof tools === 'function' ? await tools(ctx) : tools).map(forListed),
  });
  const tools = [...agent.tools.values()].map((tool) => resolveTool(standIn(tool, registry, settings)));
  const { modelRetry } = agent.policy;
  const maximumAttempts = modelRetry.maximumAttempts ?? MODEL_TRIES;
  const harmless = {
    ...agent,
    tools: new Map(tools.map((tool) => [tool.name, tool])),
    dynamicToolkits: agent.dynamicToolkits.map(forToolkit),
    attempt: settings.liveReads ? agent.attempt : agent.attempt && (() => NO_SERVICES),
    policy: { ...agent.policy, modelRetry: { ...modelRetry, maximumAttempts } },
  };
  if (settings.model === 'live') {
    const providerTools = agent.providerTools.filter(({ name }) => settings.providerTools.includes(name));
    return { ...harmless, providerTools };
  }
  const compactor = { ...agent.compactor, model: RECORDED_SUMMARIES };
  return { ...harmless, model: undefined, fallbackModel: undefined, compactor };
}

export function standInRegistry(registry: Registry, settings: ReplaySettings): Registry {
  const agents = [...registry.agents.values()].map((agent) => standInAgent(agent, registry, settings));
  const harmless = {
    ...registry,
    agents: new Map(agents.map((agent) => [agent.id, agent])),
    authorize: undefined,
  };
  if (settings.model === 'live') return harmless;
  const models = new Map([...registry.models.keys()].map((name) => [name, RECORDED_REPLIES]));
  return { ...harmless, model: RECORDED_REPLIES, fallbackModel: undefined, models };
}
