import type { LanguageModel } from 'ai';
import type { z } from 'zod';
import type { Compactor } from '../context/compactor.js';
import type { ModelSettings } from '../models/model-call.js';
import type { PolicyOptions } from '../policy/policy.js';
import type { RunContext, Tool } from '../tools/tool.js';
import type { AttemptContext, ToolEntry, Toolkit } from '../tools/toolkit.js';
import type { Subtype } from '../trace/events.js';
import type { TaggedSchema } from '../trace/trace.js';
import type { Guards } from '../guards/guards.js';

/** How a tool's successful result ends the Run. Made by `completeWith`. */
export interface Completion<Output> {
  readonly tool: string;
  readonly project: (call: { input: unknown; result: unknown }) => Output;
}

/** Pairs a tool with the pure function that turns its call into the agent's output. Default: its result. */
export function completeWith<Input, Result, Output = Result>(
  tool: Tool<Input, Result, never>,
  project: (call: { input: Input; result: Result }) => Output = ({ result }) => result as unknown as Output,
): Completion<Output> {
  return { tool: tool.name, project: project as Completion<Output>['project'] };
}

export interface AgentOptions<Id, Input extends z.ZodType, Output extends z.ZodType, Tools> {
  id: Id;
  description?: string;
  /** Default: text. */
  input?: Input;
  /** Default: text. With any other schema the model is told to answer in JSON. */
  output?: Output;
  /** A function is called once, as each Run starts. */
  instructions: string | ((input: z.output<Input>, ctx: RunContext) => string | Promise<string>);
  /** What the model sees of the input. Default: all that the `input` schema gives. */
  prompt?: (input: z.output<Input>) => unknown;
  tools?: readonly Tools[];
  /** The agents that its model may hand the conversation to, each with a tool `transfer_to_<id>`. */
  handoffs?: readonly (AgentEntry | (() => AgentEntry))[];
  /** Guardrails: check, redact or block its inputs, its tools' results and its answers. */
  guards?: Guards<z.input<NoInfer<Input>>, z.output<NoInfer<Output>>>;
  policy?: PolicyOptions;
  settings?: ModelSettings;
  /** `low-latency` runs model calls and readonly tools as Temporal's local activities. Default `standard`. */
  profile?: 'standard' | 'low-latency';
  /** Asks the model to cite Sources. With `repair`, an invalid Citation earns one more Turn. Default false. */
  citations?: boolean | 'repair';
  /** `staff` keeps its reasoning from customers, whatever `auth.reveal` says. Implied by a staff tool or an output guard. */
  reasoningAudience?: 'staff';
  /** Replaces parts of how the context is reduced. */
  compactor?: Compactor;
  /** Records each input under a type made by `defineInputType`. */
  inputType?: (input: z.output<Input>) => Subtype;
  /** If given, the only types of your own that its inputs, results and tools' events may have. */
  eventTypes?: readonly TaggedSchema[];
  /** If given, the types that its attachments and its tools' elements must fit. */
  elementTypes?: readonly TaggedSchema[];
  /** The kinds of file that it takes. Only a sandbox reads `other`. Default: all, but `other` only with no input guard. */
  fileTypes?: readonly ('image' | 'pdf' | 'text' | 'other')[];
  /** The Completion Tool: called alone and with success, it ends the Run, even in the grace Turn. */
  completionTool?: Completion<z.input<NoInfer<Output>>>;
  /** Actions that may end the Run when called alone. A projection declines by returning undefined. */
  actionCompletions?: readonly Completion<z.input<NoInfer<Output>> | undefined>[];
  /** The schema of its Agent Updates. With one, the model gets a `send_update` tool. */
  update?: z.ZodType;
  /** Makes each Background Worker of this agent a Worker Assignment: one task, sealed once it is complete. */
  assignment?: { isComplete: (output: z.output<Output>) => boolean };
  /** The Run Disposition: a value that the Settlement of an ordinary completed Run carries. */
  disposition?: { schema: z.ZodType; select: (output: z.output<Output>) => unknown };
}

export interface Agent<Id extends string = string, Input = unknown, Output = unknown, Services = unknown> {
  readonly kind: 'agent';
  readonly id: Id;
  /** For type inference only. It is never set. */
  readonly types?: { input: Input; output: Output; needs: (services: Services) => void };
}

export type AnyAgent = Agent<string, unknown, unknown, never>;

type Needs<Entry> =
  Entry extends Toolkit<infer Inner>
    ? Needs<Inner>
    : Entry extends Tool<unknown, unknown, infer Services>
      ? (services: Services) => void
      : (services: unknown) => void;

/** Everything that the tools' handlers expect in `ctx.services`. */
type ServicesOf<Tools> = [Needs<Tools>] extends [(services: infer Services) => void] ? Services : unknown;

export function defineAgent<
  const Id extends string,
  Input extends z.ZodType = z.ZodString,
  Output extends z.ZodType = z.ZodString,
  Tools extends ToolEntry = Tool,
>(
  options: AgentOptions<Id, Input, Output, Tools>,
): Agent<Id, z.input<Input>, z.output<Output>, ServicesOf<Tools>> {
  return Object.freeze({ ...options, kind: 'agent' });
}

export interface RegistrationOptions<Services> {
  /** Recorded as a digest with every Submission. A tool's entry overrides its own `version`. */
  versions?: { agent?: string; model?: string; tools?: Record<string, string> };
  /** Builds `ctx.services` for one Attempt, so that no Run holds another's connections or authority. */
  attempt?: (ctx: AttemptContext) => Services | Promise<Services>;
}

/** An Agent Definition with its model (a Binding), its versions and its services. */
export interface Registration<Definition extends AnyAgent = AnyAgent> extends RegistrationOptions<unknown> {
  readonly kind: 'registration';
  readonly agent: Definition;
  readonly model?: LanguageModel;
  readonly fallbackModel?: LanguageModel;
}

export type AgentEntry<Definition extends AnyAgent = AnyAgent> = Definition | Registration<Definition>;

export const asRegistration = <Definition extends AnyAgent>(
  entry: AgentEntry<Definition>,
): Registration<Definition> =>
  entry.kind === 'registration' ? entry : { kind: 'registration', agent: entry };

/** Gives one agent its own model, and optionally one to fall back on when that keeps failing. */
export function bindAgent<Definition extends AnyAgent>(
  agent: AgentEntry<Definition>,
  model: LanguageModel,
  options: { fallbackModel?: LanguageModel } = {},
): Registration<Definition> {
  return Object.freeze({ ...asRegistration(agent), ...options, model });
}

export function registerAgent<Definition extends AnyAgent>(
  agent: AgentEntry<Definition>,
  options: RegistrationOptions<Parameters<NonNullable<Definition['types']>['needs']>[0]>,
): Registration<Definition> {
  return Object.freeze({ ...asRegistration(agent), ...options });
}
