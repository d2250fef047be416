import type { LanguageModel } from 'ai';
import { z } from 'zod';
import { aFunction, aSchema, checked, configError, jsonSchemaOf } from '../schemas/checks.js';
import type { Compactor } from '../context/compactor.js';
import { messageOf } from '../errors.js';
import { FileKind } from '../files/file.js';
import { digestOf } from '../hash.js';
import { Name } from '../identity.js';
import { JsonRecord, type JsonObject } from '../json.js';
import { ModelSettings } from '../models/model-call.js';
import { Policy } from '../policy/policy.js';
import { aTarget, updateTool } from './delegation.js';
import { handoffToolFor } from './handoff.js';
import { contractOf, resolveTool, type ResolvedTool } from './resolve-tool.js';
import type { AnyTool, RunContext } from '../tools/tool.js';
import {
  toolsOf,
  type AttemptContext,
  type ProviderTool,
  type ToolEntry,
  type Toolkit,
} from '../tools/toolkit.js';
import { ElementTypes } from '../trace/element-types.js';
import { EventTypes } from '../trace/event-types.js';
import type { Subtype } from '../trace/events.js';
import type { TaggedSchema } from '../trace/trace.js';
import { asRegistration, type AgentEntry, type Completion } from './agent.js';
import { Audience } from '../audience.js';
import { GuardsShape } from '../guards/guards.js';

export const aModel = z.custom<LanguageModel>(
  (model) => typeof model === 'string' || 'doStream' in Object(model),
  'Expected an AI SDK language model',
);

export const modelIdOf = (model: LanguageModel): string =>
  typeof model === 'string' ? model : model.modelId;

const aCompletion = z.strictObject({
  tool: z.string(),
  project: aFunction<Completion<unknown>['project']>(),
});

const aToolEntry = z.custom<ToolEntry>(
  (entry) => ['tool', 'toolkit', 'provider-tool'].includes((Object(entry) as ToolEntry).kind),
  'Expected a tool made by defineTool, or a toolkit',
);

const ProviderToolShape = z.object({
  name: Name,
  id: z.string('Expected a provider tool'),
  args: JsonRecord,
});

const CompactorShape = z.strictObject({
  plan: aFunction<NonNullable<Compactor['plan']>>().optional(),
  estimateTokens: aFunction<NonNullable<Compactor['estimateTokens']>>().optional(),
  summaryInstructions: z.string().optional(),
  model: aModel.optional(),
});

const someTypes = z.array(z.custom<TaggedSchema>((type) => 'shape' in Object(type), 'Expected a type'));

/** The input and the output of an agent that declares none. */
export const PLAIN_TEXT: z.ZodType = z.string();

const AgentShape = z.strictObject({
  kind: z.literal('agent', 'Expected an agent made by defineAgent'),
  id: Name,
  description: z.string().optional(),
  input: aSchema.default(PLAIN_TEXT),
  output: aSchema.default(PLAIN_TEXT),
  instructions: z.union(
    [z.string(), aFunction<(input: unknown, ctx: RunContext) => string | Promise<string>>()],
    'Expected text or a function',
  ),
  prompt: aFunction<(input: unknown) => unknown>().optional(),
  tools: z.array(aToolEntry).default([]),
  handoffs: z.array(aTarget).default([]),
  guards: GuardsShape.default({}),
  policy: Policy.prefault({}),
  settings: ModelSettings.default({}),
  profile: z.enum(['standard', 'low-latency']).default('standard'),
  citations: z.literal([true, false, 'repair']).default(false),
  reasoningAudience: Audience.optional(),
  compactor: CompactorShape.default({}),
  inputType: aFunction<(input: unknown) => Subtype>().optional(),
  eventTypes: someTypes.transform((types) => new EventTypes(...types)).optional(),
  elementTypes: someTypes.transform((types) => new ElementTypes(...types)).optional(),
  fileTypes: z.array(z.enum([...FileKind.options, 'other'])).optional(),
  completionTool: aCompletion.optional(),
  actionCompletions: z.array(aCompletion).default([]),
  update: aSchema.optional(),
  assignment: z.strictObject({ isComplete: aFunction<(output: unknown) => boolean>() }).optional(),
  disposition: z
    .strictObject({ schema: aSchema, select: aFunction<(output: unknown) => unknown>() })
    .optional(),
});

const RegistrationShape = z.strictObject({
  kind: z.literal('registration'),
  agent: z.unknown(),
  model: aModel.optional(),
  fallbackModel: aModel.optional(),
  versions: z
    .strictObject({
      agent: z.string().default('1'),
      model: z.string().default('1'),
      tools: z.record(z.string(), z.string()).default({}),
    })
    .prefault({}),
  attempt: aFunction<(ctx: AttemptContext) => unknown>().optional(),
});

type Declared = Omit<z.output<typeof AgentShape>, 'kind' | 'tools'> &
  Omit<z.output<typeof RegistrationShape>, 'kind' | 'agent'>;

/** A Registration that has been checked, with its defaults filled in. */
export interface ResolvedAgent extends Declared {
  tools: ReadonlyMap<string, ResolvedTool>;
  /** Toolkits whose tools are only known in an Attempt. */
  dynamicToolkits: Toolkit[];
  providerTools: ProviderTool[];
  inputSchema: JsonObject;
  /** Null when the answer is plain text. */
  outputSchema: JsonObject | null;
  /** The digest of the version declarations. */
  digest: string;
  /** The fields of `policy` that the definition sets itself. */
  policyKeys: string[];
  /** After a Hand-off, the id of the agent whose instructions, tools and model these are. */
  specialist?: string;
}

/** Adds tools to a set, refusing a name that is taken. */
export function withTools(agent: Pick<ResolvedAgent, 'tools' | 'versions'>, more: readonly AnyTool[]) {
  const tools = new Map(agent.tools);
  const versions = new Map(Object.entries(agent.versions.tools));
  for (const tool of more.map(resolveTool)) {
    if (tools.has(tool.name)) throw configError(`tool "${tool.name}"`, 'Two tools have this name');
    tools.set(tool.name, { ...tool, version: versions.get(tool.name) ?? tool.version });
  }
  return tools;
}

function resolve(entry: AgentEntry): ResolvedAgent {
  const { agent: definition, ...registration } = checked(
    'registration',
    RegistrationShape,
    asRegistration(entry),
  );
  if ('model' in Object(definition))
    throw configError('model', 'An agent holds no model. Give the config a `model`, or use bindAgent');
  const { tools: entries, ...agent } = checked('definition', AgentShape, definition);
  const toolkits = entries.filter((item) => item.kind === 'toolkit');
  const dynamicToolkits = toolkits.filter((toolkit) => typeof toolkit.tools === 'function');
  const providerTools = entries.filter((item) => item.kind === 'provider-tool');
  const builtIn = [
    ...(agent.update ? [updateTool(agent.update)] : []),
    ...agent.handoffs.map(handoffToolFor),
  ];
  const tools = withTools(
    { tools: new Map(), versions: registration.versions },
    [...entries, ...builtIn].flatMap((item) => {
      if (item.kind === 'toolkit') return typeof item.tools === 'function' ? [] : toolsOf(item, item.tools);
      return item.kind === 'tool' ? [item] : [];
    }),
  );
  for (const tool of providerTools) {
    checked(`tool "${tool.name}"`, ProviderToolShape, tool);
    if (tools.has(tool.name)) throw configError(`tool "${tool.name}"`, 'Two tools have this name');
  }
  const completions = [...(agent.completionTool ? [agent.completionTool] : []), ...agent.actionCompletions];
  const named = [...completions.map(({ tool }) => tool), ...Object.keys(registration.versions.tools)];
  const missing = dynamicToolkits.length === 0 && named.find((name) => !tools.has(name));
  if (missing)
    throw configError(`tool "${missing}"`, 'It has a completion or a version, but is not in `tools`');

  const outputSchema = jsonSchemaOf('output', agent.output);
  const isText = outputSchema.type === 'string' && !('enum' in outputSchema || 'const' in outputSchema);
  const contracts = [...tools.values()].map((tool) => [tool.name, contractOf(tool)]);
  return {
    ...agent,
    ...registration,
    tools,
    dynamicToolkits,
    providerTools,
    inputSchema: jsonSchemaOf('input', agent.input),
    outputSchema: isText ? null : outputSchema,
    digest: digestOf({ id: agent.id, versions: registration.versions, contracts }),
    policyKeys: Object.keys((definition as { policy?: object }).policy ?? {}),
  };
}

export function resolveAgent(entry: AgentEntry): ResolvedAgent {
  try {
    return resolve(entry);
  } catch (error) {
    const { id } = Object(asRegistration(entry).agent) as { id?: unknown };
    throw configError(
      `agent ${JSON.stringify(id)}`,
      messageOf(error).replace(/^(definition|registration): /, ''),
    );
  }
}
