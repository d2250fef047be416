import { RunFailure } from '../../activities/attempt/run-failure.js';
import { contractOf, resolveTool } from '../../shared/agents/resolve-tool.js';
import { PerdureError } from '../../shared/errors.js';
import { JsonRecord, type JsonObject } from '../../shared/json.js';
import type { CallState } from '../../shared/runs/call-state.js';
import { clip, quoted } from '../../shared/text.js';
import { defineTool, type Tool, type ToolContext } from '../../shared/tools/tool.js';
import { defineToolkit, type AttemptContext, type Toolkit } from '../../shared/tools/toolkit.js';
import { cancelTask } from './await-task.js';
import { progressOf, type CallProgress } from './call-progress.js';
import { CallTry } from './call-try.js';
import { connectTool, connectToolName } from './connect-tool.js';
import { McpFailure } from './failure.js';
import { toolNamer, type ListedTool, type Listing, type ToolIdentity } from './list-tools.js';
import { settingsOf, targetOf, type McpToolkitOptions, type Settings } from './options.js';
import type { Lease } from './pool.js';
import { RemoteServer } from './remote-server.js';
import { executionOf, runCall } from './run-call.js';

function approvalOf({ approval }: Settings, tool: string) {
  if (!approval) return false;
  const { when, ...rest } = approval;
  if (typeof when !== 'function') return (when?.includes(tool) ?? true) && rest;
  return { ...rest, when: (input: JsonObject, ctx: ToolContext) => when({ tool, input }, ctx) };
}

type Described = Pick<ListedTool, 'name' | 'version' | 'hinted' | 'description' | 'inputSchema'>;

function forwarded(settings: Settings, lease: Lease, listed: Described, name: string): Tool {
  const identity: ToolIdentity = {
    server: settings.name,
    name: listed.name,
    version: listed.version,
    hinted: listed.hinted,
  };
  const execution = executionOf(settings, identity);
  const serverFor = (ctx: ToolContext) => new RemoteServer(settings, lease, ctx.host());
  // Options that only built-in tools have. The server checks the arguments against the schema that the model is shown.
  const builtIn = {
    inputSchema: listed.inputSchema,
    cancel: (_input: unknown, ctx: ToolContext) =>
      cancelTask(new CallTry(serverFor(ctx), ctx, progressOf(ctx).progress)),
  };
  return defineTool({
    name,
    description: listed.description,
    version: listed.version,
    execution,
    input: JsonRecord,
    run: (input: JsonObject, ctx: ToolContext) => runCall(serverFor(ctx), identity, input, ctx),
    ...builtIn,
    approval: approvalOf(settings, listed.name),
    timeout: settings.timeout,
    retry: execution === 'ordinary' ? undefined : { maximumAttempts: 3 },
  });
}

/** The tools that `settings` picks from a server's list. A misspelt name must not pass for "no approval". */
function forwardedTools(settings: Settings, lease: Lease, listing: Listing): Tool[] {
  const { tools: wanted, approval } = settings;
  for (const [option, names] of Object.entries({ tools: wanted, approval: approval?.when })) {
    const missing = Array.isArray(names) ? names.filter((name) => !listing.has(name)) : [];
    if (missing.length > 0)
      throw new PerdureError(
        'invalid_config',
        `\`${option}\` names ${quoted(missing)}, which it does not offer`,
        {
          cause: `It offers ${clip(quoted(listing.keys()), 4000)}`,
        },
      );
  }
  const isWanted = typeof wanted === 'function' ? wanted : (name: string) => wanted?.includes(name) ?? true;
  const nameOf = toolNamer(settings.name, [...listing.keys()]);
  return [...listing.values()]
    .filter(({ name }) => isWanted(name))
    .map((listed) => forwarded(settings, lease, listed, nameOf(listed.name)));
}

/** The tools of the calls that this server has suspended, as they were when the calls began. */
function suspendedTools(settings: Settings, lease: Lease, pending: CallState[]): Tool[] {
  return pending.flatMap(({ name, suspended }) => {
    const { tool } = (suspended?.state ?? {}) as Partial<CallProgress>;
    if (tool?.server !== settings.name) return [];
    const inputSchema = { type: 'object', properties: {} };
    return [forwarded(settings, lease, { ...tool, description: '', inputSchema }, name)];
  });
}

/** A replay has no user's OAuth tokens, and may run where the server is out of reach. Undefined outside a replay. */
function recordedTools(settings: Settings, lease: Lease, ctx: AttemptContext): Tool[] | undefined {
  const host = ctx.host();
  return host.backend
    .recordedTools?.(settings.name, host)
    .map(({ name, description, inputSchema, isReadonly }) => {
      const listed = {
        name: name.slice(settings.name.length + 1),
        description,
        inputSchema,
        version: 'recorded',
      };
      return forwarded(settings, lease, { ...listed, hinted: isReadonly ? 'readonly' : 'ordinary' }, name);
    });
}

const isSameContract = (one: Tool, other: Tool) =>
  contractOf(resolveTool(one)) === contractOf(resolveTool(other));

/** During an outage the last tool list is used, so that the model sees a failed call and the Run goes on. */
async function listingOf(server: RemoteServer, ctx: AttemptContext): Promise<Listing> {
  // A signal of its own, as any number of toolkits may be listening to the Attempt's.
  const signal = AbortSignal.any([ctx.signal]);
  try {
    return await server.use(signal, (link) => link.tools(signal));
  } catch (error) {
    const known = server.link?.known;
    if (!known || !(error instanceof McpFailure)) throw error;
    ctx
      .host()
      .warn(`The MCP server "${server.settings.name}" cannot be listed: ${error.message}`, error.detail);
    return known;
  }
}

function runFailure(server: string, error: unknown): unknown {
  if (!(error instanceof McpFailure) && !(error instanceof PerdureError)) return error;
  const how =
    error instanceof McpFailure
      ? { cause: error.detail || undefined, mayPass: true }
      : { cause: error.cause };
  return new RunFailure(
    'mcp_unavailable',
    `The MCP server "${server}" cannot be used: ${error.message}`,
    how,
  );
}

async function leaseOf(settings: Settings, ctx: AttemptContext): Promise<Lease> {
  const { name, idleTimeout, stateless, elicitation } = settings;
  const isShared = stateless && !('oauth' in settings && settings.oauth);
  const principalId = isShared ? null : ctx.principal.id;
  const target = await targetOf(settings, ctx);
  return { tenant: ctx.tenant, principalId, name, target, idleTimeout, elicits: elicitation !== false };
}

/** The tools of an MCP server, for an agent's `tools`. A worker connects when a Run first needs them. */
export function mcpToolkit(options: McpToolkitOptions): Toolkit<Tool> {
  const settings = settingsOf(options);
  // A listing comes from one link, and so belongs to one lease.
  const made = new WeakMap<Listing, Tool[]>();

  async function tools(ctx: AttemptContext, lease: Lease): Promise<Tool[]> {
    const pending = ctx.host().run?.calls.filter(({ result }) => !result) ?? [];
    const connect = () => connectTool(settings, (call) => new RemoteServer(settings, lease, call.host()));
    // A call that has begun keeps its tool, whatever has become of the list.
    const begun = suspendedTools(settings, lease, pending);
    if (pending.some(({ name }) => name === connectToolName(settings))) begun.push(connect());
    const isAsBegun = (tool: Tool) =>
      begun.every((each) => each.name !== tool.name || isSameContract(each, tool));
    const withBegun = (listed: Tool[]) =>
      begun.length === 0
        ? listed
        : [...new Map([...begun, ...listed.filter(isAsBegun)].map((tool) => [tool.name, tool])).values()];
    try {
      const listing = await listingOf(new RemoteServer(settings, lease, ctx.host()), ctx);
      if (!made.has(listing)) made.set(listing, forwardedTools(settings, lease, listing));
      return withBegun(made.get(listing)!);
    } catch (error) {
      if (!(error instanceof McpFailure)) throw error;
      const recorded = recordedTools(settings, lease, ctx);
      // A recorded Turn that had none of an OAuth server's tools came before the account was connected.
      if (recorded?.length === 0 && 'oauth' in settings && settings.oauth) return [connect()];
      if (recorded) return recorded;
      if (error.challenge) return withBegun([connect()]);
      if (begun.length === 0) throw error;
      return withBegun([]);
    }
  }

  return defineToolkit({
    name: settings.name,
    async tools(ctx) {
      const lease = await leaseOf(settings, ctx);
      return tools(ctx, lease).catch((error: unknown) => {
        throw runFailure(settings.name, error);
      });
    },
  });
}
