import type { WaitReason } from '../models/model-call.js';
import { withFailure, type ModelTries } from '../policy/model-retry.js';
import { addUsage, NO_USAGE, type BudgetDimension, type RunUsage } from '../trace/settlement.js';
import { ROOT, type EventOf, type ThreadEvent, ToolResult, type EventDraft } from '../trace/events.js';
import { applyToBatch, openBatch, declaredIn } from './batch-state.js';
import type { CallState } from './call-state.js';
import { applyToRefusals, NO_REFUSALS, type Refusals } from '../conversation/refusals.js';
import { audienceOf } from '../audience.js';
import { withHandedBack, type SettledFile } from '../files/handed-back.js';

/** What the log says of one unsettled Run. Every counter is derived here, so all of them survive recovery. */
export interface RunState {
  /**
   * `asking`: the model is to be called. `calling`: a Tool Batch is open. `answered`: the model would stop.
   */
  phase: 'asking' | 'calling' | 'answered';
  /** How many root events it has. Its next root batch takes this as its id, so racing writers collide. */
  position: number;
  /** The `seq` of its latest root event, after which a new stream forks. */
  seq: number;
  setup: EventOf<'configured'> | null;
  /** The latest model output. */
  reply: EventOf<'model_output'> | null;
  /** The open Tool Batch, then the programmatic calls that it has made. */
  calls: CallState[];
  /** The exposed tools that are not pinned. */
  selection: string[];
  /** The agents that Hand-offs have led through. The last has the conversation; with none, the Thread's own has. */
  specialists: string[];
  handoffs: number;
  /** Staff have the Thread: the Run takes no Turn, and never holds the lane while it waits. */
  isTakenOver: boolean;
  usage: RunUsage;
  /** What its attached children and their descendants have spent, and what its workers hold. */
  childUsage: RunUsage;
  activeMs: number;
  lastPromptTokens: number;
  /** Tool Batches in which every call failed. */
  failuresInARow: number;
  /** The codes of the model failures since the last reply. */
  modelFailures: string[];
  /** By model, the failed tries since the last reply or summary. */
  modelTries: Record<string, ModelTries>;
  /** The latest wait for a model since the last reply, with the count and total length of those waits. */
  modelWait: { reason: WaitReason; until: number; count: number; totalMs: number } | null;
  /** The per-minute limit that a prompt of this Run was too large for. */
  tokenLimit: number | null;
  refusals: Refusals;
  /** The context has been compacted for the coming Turn, and no provider has refused it since. */
  compacted: boolean;
  /** The kinds of the notices since the last input. */
  notices: string[];
  /** Once set, the next Turn is the grace Turn. */
  exhausted: BudgetDimension | null;
  graceSpent: boolean;
  /** What its tools have handed back. */
  files?: SettledFile[];
}

/** The answer did not fit the output schema. */
export const OUTPUT_REPAIR = 'output_repair';

/** The output guard blocked the answer. It is also the code of the Run's failure. */
export const OUTPUT_BLOCKED = 'output_blocked';

/** The reply held neither an answer nor a call. */
export const EMPTY_REPLY = 'empty_reply';

export const newRun = (start: Pick<RunState, 'setup' | 'specialists' | 'isTakenOver'>): RunState => ({
  ...start,
  phase: 'asking',
  position: 0,
  seq: 0,
  reply: null,
  calls: [],
  selection: [],
  handoffs: 0,
  usage: NO_USAGE,
  childUsage: NO_USAGE,
  activeMs: 0,
  lastPromptTokens: 0,
  failuresInARow: 0,
  modelFailures: [],
  modelTries: {},
  modelWait: null,
  tokenLimit: null,
  refusals: NO_REFUSALS,
  compacted: false,
  notices: [],
  exhausted: null,
  graceSpent: false,
});

export const callIdOf = (runId: string, turn: number, index: number): string => `${runId}.${turn}.${index}`;

/** Where the failures and waits of the Run's next model call go. */
export const modelStreamOf = (run: RunState): string => `${ROOT}/model@${run.seq}`;

function phaseAfter({ toolCalls, finishReason }: EventOf<'model_output'>): RunState['phase'] {
  if (toolCalls.length > 0) return 'calling';
  return finishReason === 'paused' ? 'asking' : 'answered';
}

function afterReply(run: RunState, reply: EventOf<'model_output'>): RunState {
  const { usage, costMicrousd, providerCalls } = reply;
  return {
    ...run,
    phase: phaseAfter(reply),
    reply,
    calls: openBatch(reply),
    usage: addUsage(run.usage, { ...usage, costMicrousd, turns: 1, toolCalls: providerCalls }),
    activeMs: run.activeMs + reply.durationMs,
    lastPromptTokens: usage?.promptTokens ?? run.lastPromptTokens,
    modelFailures: [],
    modelTries: {},
    modelWait: null,
    compacted: false,
    // Empty replies count only in a row: some models send one now and then in a long Run.
    notices: run.notices.filter((kind) => kind !== EMPTY_REPLY || reply.toolCalls.length === 0),
    graceSpent: run.exhausted !== null,
  };
}

const timeSpent = (call: CallState) =>
  [call, ...Object.values(call.steps)].reduce((sum, { result }) => sum + (result?.durationMs ?? 0), 0);

/** The model chose a batch's calls before it had seen any of them fail, so together they are one failure at most. */
function failuresAfter({ calls, failuresInARow }: RunState): number {
  const tried = calls.filter(({ caller, result }) => !caller && !result?.refused);
  if (tried.length === 0) return failuresInARow;
  return tried.some(({ result }) => result?.error === null) ? 0 : failuresInARow + 1;
}

function afterHandoff(run: RunState): RunState {
  const { specialists } = run.calls.find((call) => call.specialists) ?? {};
  return specialists ? { ...run, specialists, handoffs: run.handoffs + 1 } : run;
}

/** A batch's outputs commit together, so the first closes it. Its calls overlap: the longest is charged. */
export function closeBatch(run: RunState): RunState {
  let { usage, childUsage } = run;
  const failuresInARow = failuresAfter(run);
  for (const { result } of run.calls) {
    if (result?.refused !== 'budget') usage = addUsage(usage, { toolCalls: 1 });
    if (result?.treeUsage) childUsage = addUsage(childUsage, result.treeUsage);
  }
  const activeMs = run.activeMs + run.calls.reduce((longest, call) => Math.max(longest, timeSpent(call)), 0);
  const selected = run.calls.flatMap((call) => call.selected ?? []);
  const selection = selected.length > 0 ? [...new Set(selected)] : run.selection;
  return { ...run, phase: 'asking', calls: [], selection, failuresInARow, usage, childUsage, activeMs };
}

const UNKNOWN =
  'The outcome of this call is unknown: its effect may or may not have happened. Do not repeat it.';

/** The open batch's results as the model will see them, in declaration order. */
export const toolOutputs = (runId: string, run: RunState): EventDraft[] =>
  declaredIn(run.calls).map(({ id, result, contract, name, audience }) => ({
    type: 'tool_output',
    runId,
    callId: id,
    origin: contract === null ? 'tools' : name,
    ...audienceOf({ audience }),
    ...(result ? ToolResult.parse(result) : { error: UNKNOWN, outcomeUnknown: true }),
  }));

function applyToRoot(run: RunState, event: ThreadEvent): RunState {
  switch (event.type) {
    case 'input': {
      const asking: RunState = { ...run, phase: 'asking', notices: [], compacted: false };
      return event.files ? { ...asking, files: withHandedBack(run.files, event) } : asking;
    }
    case 'configured':
      return { ...run, setup: event };
    case 'model_output':
      return afterReply(run, event);
    case 'tool_output': {
      const closed = run.calls.length > 0 ? closeBatch(afterHandoff(run)) : run;
      return event.files ? { ...closed, files: withHandedBack(run.files, event) } : closed;
    }
    case 'handoff':
      return { ...run, specialists: event.specialists };
    case 'notice':
      return { ...run, phase: 'asking', notices: [...run.notices, event.kind] };
    case 'pruned':
    case 'rollover':
      return { ...run, compacted: true };
    case 'withdrawn':
      return { ...run, compacted: run.compacted && event.since === null }; // A removed summary must be written again.
    case 'compaction': {
      const usage = addUsage(run.usage, { ...event.usage, costMicrousd: event.costMicrousd });
      const activeMs = run.activeMs + event.durationMs;
      return { ...run, usage, activeMs, compacted: true, modelTries: {}, modelWait: null };
    }
    case 'budget_exceeded':
      return { ...run, exhausted: event.dimension };
    default:
      return run;
  }
}

function afterModelFailure(run: RunState, { code, modelTry, tokenLimit }: EventOf<'failure'>): RunState {
  const modelFailures = [...run.modelFailures, code ?? ''];
  if (!modelTry) return { ...run, modelFailures, tokenLimit: tokenLimit ?? run.tokenLimit };
  const { model, durationMs } = modelTry;
  const modelTries = { ...run.modelTries, [model]: withFailure(run.modelTries[model], modelTry) };
  return { ...run, modelFailures, modelTries, activeMs: run.activeMs + durationMs };
}

function afterModelWait(run: RunState, { reason, until, durationMs }: EventOf<'model_wait'>): RunState {
  const { count = 0, totalMs = 0 } = run.modelWait ?? {};
  const modelWait = { reason, until: Date.parse(until), count: count + 1, totalMs: totalMs + durationMs };
  return { ...run, modelWait, activeMs: run.activeMs + durationMs };
}

function withRefusals(run: RunState, event: ThreadEvent): RunState {
  const refusals = applyToRefusals(run.refusals, event);
  if (refusals === run.refusals) return run;
  return { ...run, refusals, compacted: run.compacted && refusals.overflows <= run.refusals.overflows };
}

export function applyToRun(before: RunState, event: ThreadEvent): RunState {
  const run = withRefusals(before, event);
  if (event.stream === ROOT)
    return { ...applyToRoot(run, event), position: run.position + 1, seq: event.seq };
  if (event.type === 'metered' || event.type === 'model_discarded')
    return { ...run, usage: addUsage(run.usage, { ...event.usage, costMicrousd: event.costMicrousd }) };
  if (event.type === 'reserved') return { ...run, childUsage: addUsage(run.childUsage, event) };
  if (event.type === 'failure' && event.callId === null) return afterModelFailure(run, event);
  if (event.type === 'model_wait') return afterModelWait(run, event);
  return {
    ...run,
    calls: applyToBatch(run.calls, event),
  };
}
