import { z } from 'zod';
import { FileRef } from '../files/file.js';
import { JsonRecord, JsonValue } from '../json.js';
import {
  FinishReason,
  ModelSettings,
  TokenUsage,
  ToolDeclaration,
  ModelWaitView,
  WaitReason,
} from '../models/model-call.js';
import { BudgetDimension, ReachedCap, RunUsage, Settlement } from './settlement.js';
import { Citation, Element, Marker } from './elements.js';
import { Audience } from '../audience.js';
import { AnswerVerdict, GuardDecision } from './guard-decision.js';

export const ROOT = 'root';

export const Actor = z.enum(['user', 'model', 'tool', 'system']);
export type Actor = z.infer<typeof Actor>;

const maybe = <Schema extends z.ZodType>(schema: Schema) => schema.nullable().default(null);
const many = <Schema extends z.ZodType>(schema: Schema) => z.array(schema).default([]);

const maybeText = maybe(z.string());
const maybeInt = maybe(z.int());

/** What every event has. The store stamps `seq`, `offset` and `ts` together when it appends one. */
const STAMPS = {
  stream: z.string().default(ROOT),
  seq: maybeInt,
  offset: maybeInt,
  ts: maybeText,
  origin: maybeText,
  version: maybeText,
  /** The Submission whose Run this event belongs to. */
  runId: maybeText,
  /** Set on an event that customers do not see. Those in a staff call's stream need none. */
  audience: Audience.optional(),
};

/** An event of any type, read without its schema. */
export const AnyEvent = z.looseObject({
  type: z.string(),
  /** Set on an event of a user's type: what the runtime takes it for. */
  base: z.enum(['event', 'input', 'tool_output']).optional(),
  actor: Actor,
  ...STAMPS,
});
export type AnyEvent = z.infer<typeof AnyEvent>;

/** Asks that an input or a tool output be stored under a type of its own, with more fields. */
const Subtype = z.object({ type: z.string(), fields: JsonRecord });
export type Subtype = z.infer<typeof Subtype>;

function event<const Tag extends string, Shape extends z.ZodRawShape>(tag: Tag, actor: Actor, shape: Shape) {
  return z.object({ type: z.literal(tag), ...STAMPS, actor: Actor.default(actor), ...shape });
}

export const Opened = event('opened', 'system', {
  agent: z.string(),
  /** A Subagent's Parent Link. */
  parent: JsonRecord.optional(),
});

/** The events before it are a copy of another Thread's. Their Runs are that Thread's, and none goes on here. */
export const Forked = event('forked', 'user', { fromThreadId: z.string(), principalId: maybeText });

/**
 * Takes the conversation from the offset `before` on out of later prompts; the log keeps it. With `repeats`, the
 * input that carries this is the last one kept, so the model is not shown it again. A retry names the failed Run that
 * it goes on from, which need not have had the last input.
 */
export const Rewind = z.object({ before: z.int(), repeats: z.boolean(), retries: z.string().optional() });
export type Rewind = z.infer<typeof Rewind>;

export const UsedDocument = z.object({ namespace: z.string(), id: z.string(), revision: z.int() });
export type UsedDocument = z.infer<typeof UsedDocument>;

/** Where an input from another agent came from. The runtime writes it; it grants nothing. */
export const Provenance = z.object({
  kind: z.enum(['delegation', 'report', 'update', 'peer']),
  /** The sender's Thread, which is also the return address. */
  threadId: z.string(),
  agent: z.string(),
  submissionId: z.string().optional(),
  messageId: z.string().optional(),
  /** How many messages between agents led to this one, itself included. */
  hops: z.int(),
  /** What the model reads before the input. */
  heading: z.string().optional(),
  /** The input is the runtime's own message, which the agent's schema and projection do not apply to. */
  framework: z.boolean().optional(),
  audience: Audience.optional(),
});
export type Provenance = z.infer<typeof Provenance>;

/** A Submission's input, on `root`, or the response to a Request, in the stream that asked. */
export const Input = event('input', 'user', {
  payload: JsonValue,
  model: maybeText,
  elements: many(Element),
  files: z.array(FileRef).optional(),
  /** What the model reads in place of `payload`, when the agent projects its input. */
  text: maybeText,
  submissionId: maybeText,
  requestId: maybeText,
  callId: maybeText,
  principalId: maybeText,
  /** For a response: its Request, if that named a role, and who made the link that it came through. */
  asked: z.object({ kind: z.string(), role: z.string() }).optional(),
  linkFrom: z.string().optional(),
  from: Provenance.optional(),
  /** What the agent that sent it cited, within `text`. */
  citations: z.array(Citation).optional(),
  /** The Memory documents that the agent that sent it had recalled, and repeats in it. */
  recalled: z.array(UsedDocument).optional(),
  rewind: Rewind.optional(),
  guard: GuardDecision.optional(),
  subtype: Subtype.optional(),
});

/** The input guard blocked a Submission, or an answer to a Request. Nothing of it was stored. */
export const InputBlocked = event('input_blocked', 'system', {
  principalId: z.string(),
  reason: z.string(),
  requestId: z.string().optional(),
});

/** What every later model request is built from. It is recorded only when it differs from the last. */
export const Configured = event('configured', 'system', {
  digest: z.string(),
  /** After a Hand-off, the agent that this is the setup of. */
  specialist: z.string().optional(),
  instructions: z.string(),
  tools: z.array(ToolDeclaration),
  /** The JSON Schema of the answer, or null for plain text. */
  outputSchema: maybe(JsonRecord),
  settings: ModelSettings,
  /** The model is asked to cite, and Markers are cut out of what it writes. */
  citations: z.boolean().default(false),
  reasoningAudience: Audience.optional(),
  /** The limits that the Run Status Message shows, if the agent has one. */
  statusLimits: z
    .object({
      maxTurns: z.number(),
      maxToolCalls: z.number(),
      tokenBudget: z.number().optional(),
      maxDuration: z.number(),
    })
    .optional(),
});

export const Translation = z.object({ path: z.string(), written: JsonValue });
export type Translation = z.infer<typeof Translation>;

export const ToolCall = z.object({
  id: z.string(),
  name: z.string(),
  arguments: JsonRecord,
  translated: many(Translation),
  /** The text that the model wrote, when it was not a JSON object. */
  malformed: z.string().optional(),
  audience: Audience.optional(),
  /** Set if customers see the call, but not what the model wrote in it. */
  argumentsAudience: Audience.optional(),
});
export type ToolCall = z.infer<typeof ToolCall>;

const metadata = { providerMetadata: z.record(z.string(), JsonRecord).optional() };
const providerCall = { id: z.string(), name: z.string(), ...metadata };

/** One part of a reply. Text and reasoning are the next `length` UTF-16 units of what the model wrote. */
export const LayoutPart = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['text', 'reasoning']), length: z.int(), ...metadata }),
  z.object({ type: z.literal('tool_call'), ...metadata }),
  z.object({ type: z.literal('provider_call'), arguments: JsonValue, ...providerCall }),
  z.object({
    type: z.literal('provider_result'),
    result: JsonValue,
    isError: z.boolean().optional(),
    ...providerCall,
  }),
]);
export type LayoutPart = z.infer<typeof LayoutPart>;

/** A part of the history that a provider refused. With no `offset`, it is that part of every earlier reply. */
export const LeftOut = z.object({
  /** `reasoning` includes signatures and item ids. With `call_format`, calls and results are sent as text. */
  part: z.enum(['text', 'arguments', 'result', 'files', 'reasoning', 'call_format']),
  offset: z.int().optional(),
  callId: z.string().optional(),
});
export type LeftOut = z.infer<typeof LeftOut>;

export const ModelOutput = event('model_output', 'model', {
  content: z.string(),
  markers: many(Marker),
  /** What the model wrote, where a guard or the output schema let only `content` be shown. Prompts use it. */
  written: z.object({ content: z.string(), markers: many(Marker) }).optional(),
  guard: GuardDecision.optional(),
  verdict: AnswerVerdict.optional(),
  model: maybeText,
  toolCalls: many(ToolCall),
  reasoning: maybeText,
  reasoningAudience: Audience.optional(),
  /** The order of the reply's parts. Null stands for reasoning, text, calls, with no provider metadata. */
  layout: maybe(z.array(LayoutPart)),
  finishReason: maybe(FinishReason),
  usage: maybe(TokenUsage),
  /** The provider reported none. */
  usageEstimated: z.boolean().optional(),
  promptCharacters: maybeInt,
  requestHash: maybeText,
  /** With `readThrough`, what a rebuild of the request needs beyond the events before it. */
  toolChoice: z.enum(['auto', 'none']).default('auto'),
  /** The Turn within its Run, from 1. */
  turn: z.int().default(1),
  /** The offset of the last event that the request was built from. */
  readThrough: maybeInt,
  /** What was left out so that the provider would accept the request. Later requests leave it out too. */
  leftOut: z.array(LeftOut).optional(),
  /** How many calls the provider ran itself. They count toward the Run's Tool Calls. */
  providerCalls: z.int().default(0),
  /** For each called tool, the version and execution class under which its calls may run. */
  contracts: z.record(z.string(), z.string()).default({}),
  durationMs: z.number().default(0),
  costMicrousd: z.number().default(0),
});

export const Image = z.object({ data: z.base64(), mime: z.string().default('image/png') });

export const ToolResult = z.object({
  data: JsonValue.default(null),
  text: maybeText,
  error: maybeText,
  /**
   * True when `error` is a `ToolError`'s message: a refusal that its author wrote to be read. False when a Step
   * failed in a way that may hide an effect.
   */
  definite: z.boolean().optional(),
  citations: many(Citation),
  elements: many(Element),
  /** Only in results that release 0.1.0 recorded. Images are among the `files` since. */
  images: many(Image),
  files: z.array(FileRef).optional(),
  /** Set when `data` is the bounded form of a larger result: the id of the blob that holds the whole. */
  blobId: z.string().optional(),
  /** The Citations of a text that was cut. Their `at` counts in the whole, where `data.tail` starts at `tailAt`. */
  cut: z.object({ citations: z.array(Citation), tailAt: z.int() }).optional(),
  subtype: Subtype.optional(),
});
export type ToolResult = z.infer<typeof ToolResult>;

/** A call's result as the model sees it. A batch's outputs commit together, in declaration order. */
export const ToolOutput = event('tool_output', 'tool', {
  callId: maybeText,
  ...ToolResult.shape,
  /** The Run settled while the call's Unknown Outcome was open. A later `effect_result` may close it. */
  outcomeUnknown: z.boolean().optional(),
});

/** A tool output that shows earlier content again. It holds ids only; the content is read from the log. */
export const Reopened = ToolOutput.extend({
  type: z.literal('reopened'),
  base: z.literal('tool_output').default('tool_output'),
  reopenedElements: many(z.string()),
  reopenedResults: many(z.string()),
  /** Which part of the content is shown, from 1. */
  page: z.int().default(1),
  pageCharacters: z.int(),
});

/** The output of the call with which the model asked for a fresh Context Window. */
export const RolloverAsked = ToolOutput.extend({
  type: z.literal('rollover_asked'),
  base: Reopened.shape.base,
});

const keptFrom = {
  /** The first event still sent in full. If it is not in the view, none is. */
  keptFromSeq: z.int(),
  keptFromStream: z.string().default(ROOT),
  /** The offset of the last event that the cut was planned from. Later ones stay. */
  readThrough: maybeInt,
};

/** Later requests show only a stub, and the first `keptCharacters`, of each of these calls' results. */
export const Pruned = event('pruned', 'system', {
  callIds: z.array(z.string()),
  keptCharacters: z.int().default(0),
});

/** A summary that stands for the events before the kept one in every later request. */
export const Compaction = event('compaction', 'model', {
  summary: z.string(),
  markers: many(Marker),
  ...keptFrom,
  model: maybeText,
  usage: maybe(TokenUsage),
  requestHash: maybeText,
  /** With the events through `readThrough`, what the request for the summary is built from. */
  instructions: z.string().default(''),
  transcriptCharacters: z.int().default(0),
  /** It replaces a summary that a withdrawal removed, and was written from the messages themselves. */
  rereads: z.boolean().optional(),
  durationMs: z.number().default(0),
  costMicrousd: z.number().default(0),
});

/** Starts a fresh Context Window: the Run's inputs, the notes, and the events from the kept one on. */
export const Rollover = event('rollover', 'system', { notes: maybeText, ...keptFrom });

/** A call read or wrote these documents of a Memory, so its arguments and result may hold their text. */
export const MemoryUsed = event('memory_used', 'tool', {
  callId: z.string(),
  documents: z.array(UsedDocument),
});

/** Takes what came from a Memory that no longer holds it out of later requests. The log keeps it. */
export const Withdrawn = event('withdrawn', 'system', {
  elementIds: many(z.string()),
  /** The calls whose results are removed. */
  callIds: many(z.string()),
  /** The replies, and other agents' messages, that repeated it. */
  offsets: many(z.int()),
  /**
   * The offset at which the Memory first appeared. Later summaries and the calls' arguments are removed. Null mid-Run.
   */
  since: maybeInt,
});

/** A call's arguments as its schema read them, where that is not as they were written. They hold for the whole call. */
export const ArgumentsRead = event('arguments_read', 'system', {
  callId: z.string(),
  values: JsonValue,
  schemaDigest: z.string(),
  /** What was written, with the defaults that transforms read, if it left any out. */
  filled: JsonValue.optional(),
});

/** An approver changed these fields. They hold, in place of the model's, for the rest of the call. */
export const ArgumentsEdited = event('arguments_edited', 'system', {
  callId: z.string(),
  edits: JsonRecord,
  /** As in `arguments_read`, for the edited arguments. */
  fixed: ArgumentsRead.pick({ values: true, schemaDigest: true, filled: true }).optional(),
  /** The digest of the arguments that the approval now covers. */
  argumentsDigest: z.string(),
});

/** Commits before a handler or a Step may act on the world. */
export const EffectIntent = event('effect_intent', 'system', {
  kind: z.string(),
  args: JsonRecord,
  callId: maybeText,
  step: maybeText,
  /** When the attempt must have given up, or when a sleep ends, in milliseconds since 1970. */
  deadline: maybe(z.number()),
  businessKey: z.string().optional(),
});

/** The result of a Step, or with no `step` of the call. `intentSeq` is null where no intent was needed. */
export const EffectResult = event('effect_result', 'system', {
  intentSeq: maybeInt,
  callId: maybeText,
  step: maybeText,
  ...ToolResult.shape,
  durationMs: z.number().default(0),
  guard: GuardDecision.optional(),
  /** The tool asked that its error fail the Run. */
  fatal: z.boolean().optional(),
  /** The result is an error, though part of the call took effect, or may have. */
  acted: z.boolean().optional(),
  /** The handler did not run: this is the result of an earlier call with the same business key. */
  repeated: z.boolean().optional(),
  /** The handler never ran, and the call does not count as a failure. */
  refused: z.enum(['denied', 'budget']).optional(),
  /** An attached child's usage, with its descendants'. */
  treeUsage: RunUsage.optional(),
});

export const Progress = event('progress', 'tool', {
  callId: z.string(),
  data: JsonValue,
  guard: GuardDecision.optional(),
});

/** A try ended with its call unfinished, as when an MCP server wants an answer first, or has started a task. */
export const Suspended = event('suspended', 'tool', {
  callId: z.string(),
  /** `none`: the call starts anew, under a new intent. `unknown`: an earlier try may have acted. */
  effect: z.enum(['none', 'under_way', 'unknown']),
  /** What the tool needs to go on. */
  state: JsonValue,
  /** The ids of the Requests that it waits for. */
  asked: z.record(z.string(), z.string()),
});

/** A model call that a tool made itself. It counts toward the Run's tokens and cost. */
export const Metered = event('metered', 'tool', {
  callId: z.string(),
  model: z.string(),
  usage: TokenUsage,
  costMicrousd: z.number(),
});

/** A reply that the provider bills, but that broke or was cut off. It counts toward the Run's tokens and cost. */
export const ModelDiscarded = event('model_discarded', 'model', {
  /** It was asked for only to learn whether the provider accepts a part of a refused prompt. */
  probe: z.boolean().optional(),
  /** The worker was lost, so the model is asked again. The usage is zero if no piece of a reply had come. */
  workerLost: z.boolean().optional(),
  model: z.string(),
  usage: TokenUsage,
  costMicrousd: z.number(),
});

/** The Run waits on a timer before it calls a model. `durationMs` counts toward its `maxDuration`. */
export const ModelWait = event('model_wait', 'system', { ...ModelWaitView.shape, durationMs: z.number() });

/**
 * A change in what a Run's budgets hold for a Background Worker: the reservation as the worker starts, then, as
 * its first Run settles, what that spent less the reservation.
 */
export const Reserved = event('reserved', 'system', {
  workerId: z.string(),
  totalTokens: z.int(),
  costMicrousd: z.number(),
});

/** A programmatic Tool Call, in its caller's stream. Its own events go to a stream below. */
export const Invocation = event('invocation', 'tool', {
  callId: z.string(),
  /** The name that the caller gave it. */
  step: z.string(),
  call: ToolCall,
  contract: maybeText,
});

/** What Tool discovery found. From the end of the batch, these are the exposed tools that are not pinned. */
export const ToolsSelected = event('tools_selected', 'tool', { tools: z.array(z.string()) });

/** An intermediate finding that the agent's model sent to its parent. */
export const AgentUpdate = event('agent_update', 'model', { callId: z.string(), value: JsonValue });

/** Another agent has the conversation, from the end of the call's batch. With no `callId`, a deploy removed `from`. */
export const Handoff = event('handoff', 'model', {
  callId: maybeText,
  from: z.string(),
  to: z.string(),
  /** The agents that led from the Thread's own to `to`, in order. Empty when the Thread's own has it back. */
  specialists: z.array(z.string()),
});

/** The agent asked for a person, one took the Thread, or the agent has it again. It belongs to no Run. */
export const Takeover = event('takeover', 'user', {
  status: z.enum(['requested', 'taken', 'ended']),
  principalId: maybeText,
  /** What the customer knows the person as. Null if nobody took the Thread. */
  name: maybeText,
  /** Why the agent asked, or what it is told as it gets the Thread back. */
  note: maybeText,
});

/** What the person who has taken the Thread wrote to the customer. It belongs to no Run. */
export const StaffMessage = event('staff_message', 'user', {
  guard: GuardDecision.optional(),
  /** With `guard`: tells a repeat of what was sent from another text. */
  sent: z.string().optional(),
  principalId: maybeText,
  name: z.string(),
  text: z.string(),
});

export const Request = event('request', 'system', {
  kind: z.string(),
  about: maybeText,
  expects: maybe(JsonRecord),
  requestId: maybeText,
  callId: maybeText,
  expiresAt: maybeText,
  /** For an Unknown Outcome: what the result guard made of its cause. */
  guard: GuardDecision.optional(),
  /** For an approval, the digest of the arguments that it covers. */
  argumentsDigest: z.string().optional(),
  role: z.string().optional(),
  /** Whether the Run keeps its Thread's lane while it waits. Not set for an Unknown Outcome, or by release 0.1.0. */
  blocking: z.boolean().optional(),
});

/** A message from the runtime to the model, such as why its answer was refused. */
export const Notice = event('notice', 'system', {
  kind: z.string(),
  text: z.string(),
  guard: GuardDecision.optional(),
});

export const BudgetExceeded = event('budget_exceeded', 'system', {
  dimension: maybe(BudgetDimension),
  /** For `spending`. Only operators see it. */
  cap: ReachedCap.optional(),
});

export const Finished = event('finished', 'system', {
  settlement: maybe(Settlement),
  /** For an output that a tool's call gave. A reply's decision is on its `model_output`. */
  guard: GuardDecision.optional(),
});
export const Cancelled = event('cancelled', 'user', {
  settlement: maybe(Settlement),
  principalId: maybeText,
});

/** With a `settlement` it ends the Run. Without, one try of a model call, a tool or a Step failed. */
export const Failure = event('failure', 'system', {
  error: z.string(),
  guard: GuardDecision.optional(),
  transient: z.boolean().default(false),
  settlement: maybe(Settlement),
  code: maybeText,
  callId: maybeText,
  step: maybeText,
  attempt: maybeInt,
  /** For a model call: when that model may be tried again, in milliseconds since 1970, or null for never. */
  modelTry: z
    .object({ model: z.string(), reason: WaitReason, retryAt: z.number().nullable(), durationMs: z.number() })
    .optional(),
  /** The provider refused what this request held. */
  refused: z.object({ model: z.string(), request: z.enum(['turn', 'summary']) }).optional(),
  /** The per-minute limit that the prompt was too large for. */
  tokenLimit: z.int().optional(),
});

/** Sent in place of an event that the caller may not see. It is never stored. */
export const Withheld = event('perdure.withheld', 'system', {});

export const BuiltInEvent = z.discriminatedUnion('type', [
  Opened,
  Forked,
  Input,
  InputBlocked,
  Configured,
  ModelOutput,
  ToolOutput,
  Pruned,
  Compaction,
  Rollover,
  MemoryUsed,
  Withdrawn,
  ArgumentsRead,
  ArgumentsEdited,
  EffectIntent,
  EffectResult,
  Progress,
  Metered,
  ModelDiscarded,
  ModelWait,
  Reserved,
  Invocation,
  Suspended,
  ToolsSelected,
  AgentUpdate,
  Handoff,
  Takeover,
  StaffMessage,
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

/** Fills in a draft's defaults and applies its `subtype`. Throws if it does not fit its type. */
export function completeEvent(draft: EventDraft): z.output<typeof BuiltInEvent> {
  // A user's type checked its own fields when it made the draft.
  if ('base' in draft) return AnyEvent.parse(draft) as z.output<typeof BuiltInEvent>;
  const complete = BuiltInEvent.parse(draft);
  if (complete.type !== 'input' && complete.type !== 'tool_output') return complete;
  const { subtype, ...rest } = complete;
  if (!subtype) return complete;
  const lifted: AnyEvent = { ...subtype.fields, ...rest, type: subtype.type, base: complete.type };
  return lifted as typeof complete;
}

/**
 * An input or a tool output of a type of its own, under its base's tag. Any other event comes back as it
 * is, so a fold must pass over tags that it does not know.
 */
export function builtIn(event: ThreadEvent): ThreadEvent {
  const { base } = event as AnyEvent;
  return base === 'input' || base === 'tool_output' ? ({ ...event, type: base } as ThreadEvent) : event;
}

/** An event as HTTP replies carry it. Images are for the model; the log keeps them. */
export const withoutImages = (event: ThreadEvent): ThreadEvent =>
  'images' in event && 'callId' in event && event.images.length > 0 ? { ...event, images: [] } : event;
