import { z } from 'zod';
import { JsonRecord, JsonValue } from '../json.js';
import { FinishReason, ModelSettings, TokenUsage, ToolDeclaration } from '../models/model-call.js';
import { BudgetDimension, Settlement } from '../submissions/settlement.js';
import { Citation, Element, Marker } from './elements.js';

export const ROOT = 'root';

export const Actor = z.enum(['user', 'model', 'tool', 'system']);
export type Actor = z.infer<typeof Actor>;

const maybe = <Schema extends z.ZodType>(schema: Schema) => schema.nullable().default(null);
const many = <Schema extends z.ZodType>(schema: Schema) => z.array(schema).default([]);

function event<const Tag extends string, Shape extends z.ZodRawShape>(tag: Tag, actor: Actor, shape: Shape) {
  return z.object({
    type: z.literal(tag),
    stream: z.string().default(ROOT),
    seq: maybe(z.int()),
    offset: maybe(z.int()),
    ts: maybe(z.string()),
    actor: Actor.default(actor),
    origin: maybe(z.string()),
    version: maybe(z.string()),
    /** The Submission whose Run this event belongs to. */
    runId: maybe(z.string()),
    ...shape,
  });
}

export const Opened = event('opened', 'system', { agent: z.string() });

/** A Submission's input, on `root`, or the response to a Request, in the stream that asked. */
export const Input = event('input', 'user', {
  payload: JsonValue,
  model: maybe(z.string()),
  elements: many(Element),
  /** What the model reads in place of `payload`, when the agent projects its input. */
  text: maybe(z.string()),
  submissionId: maybe(z.string()),
  requestId: maybe(z.string()),
  callId: maybe(z.string()),
  principalId: maybe(z.string()),
});

/** What every later model request is built from. It is recorded only when it differs from the last. */
export const Configured = event('configured', 'system', {
  digest: z.string(),
  instructions: z.string(),
  tools: z.array(ToolDeclaration),
  /** The JSON Schema of the answer, or null for plain text. */
  outputSchema: maybe(JsonRecord),
  settings: ModelSettings,
});

export const Translation = z.object({ path: z.string(), written: JsonValue });

export const ToolCall = z.object({
  id: z.string(),
  name: z.string(),
  arguments: JsonRecord,
  translated: many(Translation),
  /** The text that the model wrote, when it was not a JSON object. */
  malformed: z.string().optional(),
});
export type ToolCall = z.infer<typeof ToolCall>;

export const ModelOutput = event('model_output', 'model', {
  content: z.string(),
  markers: many(Marker),
  model: maybe(z.string()),
  toolCalls: many(ToolCall),
  reasoning: maybe(z.string()),
  finishReason: maybe(FinishReason),
  usage: maybe(TokenUsage),
  promptCharacters: maybe(z.int()),
  requestHash: maybe(z.string()),
  /** The Turn within its Run, from 1. */
  turn: z.int().default(1),
  /** The offset of the last event that the request was built from. */
  readThrough: maybe(z.int()),
  /** How many calls the provider ran itself. They count toward the Run's Tool Calls. */
  providerCalls: z.int().default(0),
  /** For each called tool, the version and execution class under which its calls may run. */
  contracts: z.record(z.string(), z.string()).default({}),
  durationMs: z.number().default(0),
  costMicrousd: z.number().default(0),
});

export const Image = z.object({ data: z.base64(), mime: z.string().default('image/png') });

/** What a Tool Call gave. */
export const ToolResult = z.object({
  data: JsonValue.default(null),
  text: maybe(z.string()),
  error: maybe(z.string()),
  citations: many(Citation),
  elements: many(Element),
  images: many(Image),
  /** Set when `data` is the bounded form of a larger result: the id of the blob that holds the whole. */
  blobId: z.string().optional(),
});
export type ToolResult = z.infer<typeof ToolResult>;

/** A call's result as the model sees it. A batch's outputs commit together, in declaration order. */
export const ToolOutput = event('tool_output', 'tool', {
  callId: maybe(z.string()),
  ...ToolResult.shape,
  /** The Run settled while the call's Unknown Outcome was open. A later `effect_result` may close it. */
  outcomeUnknown: z.boolean().optional(),
});

/** Commits before a handler or a Step may act on the world. */
export const EffectIntent = event('effect_intent', 'system', {
  kind: z.string(),
  args: JsonRecord,
  callId: maybe(z.string()),
  step: maybe(z.string()),
  /** When the attempt must have given up, or when a sleep ends, in milliseconds since 1970. */
  deadline: maybe(z.number()),
});

/** The result of a Step, or with no `step` of the call. `intentSeq` is null where no intent was needed. */
export const EffectResult = event('effect_result', 'system', {
  intentSeq: maybe(z.int()),
  callId: maybe(z.string()),
  step: maybe(z.string()),
  ...ToolResult.shape,
  durationMs: z.number().default(0),
  /** The tool asked that its error fail the Run. */
  fatal: z.boolean().optional(),
});

export const Progress = event('progress', 'tool', { callId: z.string(), data: JsonValue });

export const Request = event('request', 'system', {
  kind: z.string(),
  about: maybe(z.string()),
  expects: maybe(JsonRecord),
  requestId: maybe(z.string()),
  callId: maybe(z.string()),
  expiresAt: maybe(z.string()),
  /** For an approval, the digest of the arguments that it covers. */
  argumentsDigest: z.string().optional(),
});

/** A message from the runtime to the model, such as why its answer was refused. */
export const Notice = event('notice', 'system', { kind: z.string(), text: z.string() });

export const BudgetExceeded = event('budget_exceeded', 'system', { dimension: maybe(BudgetDimension) });

export const Finished = event('finished', 'system', { settlement: maybe(Settlement) });
export const Cancelled = event('cancelled', 'user', { settlement: maybe(Settlement) });

/** With a `settlement` it ends the Run. Without, one try of a model call, a tool or a Step failed. */
export const Failure = event('failure', 'system', {
  error: z.string(),
  transient: z.boolean().default(false),
  settlement: maybe(Settlement),
  code: maybe(z.string()),
  callId: maybe(z.string()),
  step: maybe(z.string()),
  attempt: maybe(z.int()),
});

export const BuiltInEvent = z.discriminatedUnion('type', [
  Opened,
  Input,
  Configured,
  ModelOutput,
  ToolOutput,
  EffectIntent,
  EffectResult,
  Progress,
  Request,
  Notice,
  BudgetExceeded,
  Finished,
  Cancelled,
  Failure,
]);

/** An event as its producer writes it: defaults may be left out, and the store adds the stamps. */
export type EventDraft = z.input<typeof BuiltInEvent>;

/** An event that the store has appended: a Canonical Record. */
export type ThreadEvent = z.output<typeof BuiltInEvent> & { seq: number; offset: number; ts: string };

export type EventOf<Tag extends ThreadEvent['type']> = Extract<ThreadEvent, { type: Tag }>;
export type DraftOf<Tag extends ThreadEvent['type']> = Extract<EventDraft, { type: Tag }>;

/** Fills in a draft's defaults. Throws if it does not fit its type. */
export const completeEvent = (draft: EventDraft) => BuiltInEvent.parse(draft);
