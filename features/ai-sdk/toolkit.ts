import type { InferSchema } from 'ai';
import type { z } from 'zod';
import { configError } from '../../shared/schemas/checks.js';
import { quoted } from '../../shared/text.js';
import {
  defineTool,
  PrivateToolError,
  type Tool,
  type ToolContext,
  type ToolOptions,
} from '../../shared/tools/tool.js';
import { defineToolkit, type Toolkit } from '../../shared/tools/toolkit.js';
import { toolResult } from '../../shared/trace/tool-result.js';
import { callOptions, type CallOptions } from './call-options.js';
import { foreignSchemas, isZod4, type InputSchemas } from './input-schema.js';
import { readModelOutput } from './model-output.js';

/** What is read of a `tool()`, in version 6 or 7 of the AI SDK. */
interface SdkTool {
  type?: string;
  description?: string | ((options: { context: unknown }) => string);
  inputSchema: unknown;
  outputSchema?: unknown;
  needsApproval?: boolean | ((input: unknown, options: CallOptions) => boolean | PromiseLike<boolean>);
  onInputAvailable?(options: CallOptions & { input: unknown }): unknown;
  execute?(input: unknown, options: CallOptions): unknown;
  toModelOutput?(options: { toolCallId: string; input: unknown; output: unknown }): unknown;
}

/** The options of `defineTool` that a `tool()` has no place for. */
type Additions<Input> = Omit<
  ToolOptions<z.ZodType<Input, Input>, unknown, unknown>,
  'name' | 'description' | 'input' | 'output' | 'run'
>;

type InputOf<Given> = Given extends { inputSchema: infer Schema } ? InferSchema<Schema> : unknown;

export interface AiSdkToolkitOptions<Tools> extends Pick<
  Additions<unknown>,
  'execution' | 'timeout' | 'onError' | 'audience'
> {
  /** Default `ai-sdk`. */
  name?: string;
  /** What the tools get as `context`, or `experimental_context`. Default: `ctx.services`. */
  context?: (ctx: ToolContext) => unknown;
  /** Options of `defineTool` for single tools. They override the toolkit's. */
  tools?: { [Name in keyof Tools]?: Additions<InputOf<Tools[Name]>> };
}

type Options = AiSdkToolkitOptions<Record<string, unknown>>;

const isStream = (value: unknown): value is AsyncIterable<unknown> => Symbol.asyncIterator in Object(value);

/** Each value of a streamed result is progress, and the last is the result. */
async function finalOutput(returned: unknown, ctx: ToolContext): Promise<unknown> {
  if (!isStream(returned)) return returned;
  let last: unknown;
  for await (const value of returned) {
    ctx.progress(value);
    last = value;
  }
  return last;
}

async function run(tool: SdkTool, input: unknown, ctx: ToolContext, options: CallOptions) {
  await tool.onInputAvailable?.({ ...options, input });
  const output = await finalOutput(await tool.execute!(input, options), ctx);
  if (!tool.toModelOutput) return output ?? null;
  const shown = await tool.toModelOutput({ toolCallId: options.toolCallId, input, output });
  const { error, ...result } = readModelOutput(shown, 'toModelOutput');
  if (error !== undefined) throw new PrivateToolError(error);
  return toolResult(result);
}

function adapt(name: string, tool: SdkTool, schemas: InputSchemas, options: Options): Tool {
  const { execution, timeout, onError, context = (ctx: ToolContext) => ctx.services } = options;
  const { needsApproval, description = '' } = tool;
  const optionsFor = async (ctx: ToolContext) => callOptions(ctx, await context(ctx));
  const own = options.tools?.[name] ?? {};
  const when =
    typeof needsApproval === 'function'
      ? async (input: unknown, ctx: ToolContext) => needsApproval(input, await optionsFor(ctx))
      : undefined;
  // Options such as `role` say how to ask. Unless they also say when, `needsApproval` still does.
  const approval =
    typeof own.approval === 'object'
      ? { when, ...own.approval }
      : (own.approval ?? when ?? Boolean(needsApproval));
  const common = {
    name,
    description: typeof description === 'string' ? description : description({ context: undefined }),
    ...schemas,
    ...own,
    approval,
  };
  if (!tool.execute)
    return defineTool({ ...common, output: isZod4(tool.outputSchema) ? tool.outputSchema : undefined });
  return defineTool({
    execution,
    timeout,
    onError,
    ...common,
    run: async (input, ctx) => run(tool, input, ctx, await optionsFor(ctx)),
  });
}

function checkTools(subject: string, tools: Record<string, SdkTool>, options: Options): void {
  for (const [name, tool] of Object.entries(tools)) {
    if (!('inputSchema' in Object(tool)))
      throw configError(
        subject,
        `"${name}" has no inputSchema. Expected a tool() of the AI SDK, version 6 or 7`,
      );
    if (tool.type === 'provider' && !tool.execute)
      throw configError(
        subject,
        `"${name}" runs at its provider. List it in the agent's tools with providerTool`,
      );
  }
  // A misspelt name must not pass for "no approval".
  const unknown = Object.keys(options.tools ?? {}).filter((name) => !Object.hasOwn(tools, name));
  if (unknown.length > 0)
    throw configError(subject, `tools: There is no ${quoted(unknown)} among ${quoted(Object.keys(tools))}`);
}

/** Tools that were written for the AI SDK, unchanged, for an agent's `tools`. Each is `ordinary` by default. */
export function aiSdkToolkit<Tools extends Record<string, { inputSchema: unknown }>>(
  tools: Tools,
  options?: AiSdkToolkitOptions<NoInfer<Tools>>,
): Toolkit<Tool>;
export function aiSdkToolkit(tools: Record<string, SdkTool>, options: Options = {}): Toolkit<Tool> {
  const { name = 'ai-sdk', audience } = options;
  checkTools(`toolkit "${name}"`, tools, options);
  const entries = Object.entries(tools);
  const withZod = (key: string, tool: SdkTool) =>
    adapt(key, tool, { input: tool.inputSchema as z.ZodType }, options);
  if (entries.every(([, tool]) => isZod4(tool.inputSchema)))
    return defineToolkit({ name, audience, tools: entries.map(([key, tool]) => withZod(key, tool)) });

  // Other schemas give their JSON Schema asynchronously.
  let adapted: Tool[] | undefined;
  async function adaptAll(): Promise<Tool[]> {
    adapted ??= await Promise.all(
      entries.map(async ([key, tool]) =>
        isZod4(tool.inputSchema)
          ? withZod(key, tool)
          : adapt(key, tool, await foreignSchemas(tool.inputSchema), options),
      ),
    );
    return adapted;
  }
  return defineToolkit({ name, audience, tools: adaptAll });
}
