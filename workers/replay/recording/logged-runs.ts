// A log as Runs and their calls. The recording and its replay are both read this way, and then compared.
import type { Json, JsonObject } from '../../../shared/json.js';
import { openBatch } from '../../../shared/runs/batch-state.js';
import { settlementIn } from '../../../shared/runs/thread-state.js';
import { builtIn, ROOT, type EventOf, type ThreadEvent } from '../../../shared/trace/events.js';
import type { GuardDecision } from '../../../shared/trace/guard-decision.js';
import type { Settlement } from '../../../shared/trace/settlement.js';

export interface LoggedCall {
  id: string;
  name: string;
  runId: string;
  /** The offset of the reply that made it. */
  batch: number;
  arguments: JsonObject;
  /** What the tool's schema made of the arguments, if that is something else. */
  read?: Json;
  /** Null if there was no such tool. */
  contract: string | null;
  /** The call's own stream. */
  events: ThreadEvent[];
  result?: EventOf<'effect_result'>;
}

export interface LoggedRun {
  id: string;
  input: EventOf<'input'>;
  /** The inputs that steered it or followed up, each with the number of Turns before it. */
  joined: { input: EventOf<'input'>; afterTurns: number }[];
  replies: EventOf<'model_output'>[];
  summaries: EventOf<'compaction'>[];
  calls: LoggedCall[];
  exceeded?: { event: EventOf<'budget_exceeded'>; afterTurns: number };
  end?: { offset: number; settlement: Settlement };
  /** The output guard's decision about the answer with which it completed. */
  answerGuard?: GuardDecision;
}

function addToRun(run: LoggedRun, event: ThreadEvent, streams: Map<string, LoggedCall>): void {
  const afterTurns = run.replies.length;
  const settlement = settlementIn(event);
  if (settlement) run.end = { offset: event.offset, settlement };
  if (event.type === 'finished') {
    const last = run.replies.at(-1);
    run.answerGuard = event.guard ?? (last?.verdict?.ok ? last.guard : undefined);
  }
  if (event.type === 'input') run.joined.push({ input: event, afterTurns });
  if (event.type === 'compaction') run.summaries.push(event);
  if (event.type === 'budget_exceeded') run.exceeded = { event, afterTurns };
  if (event.type !== 'model_output') return;
  run.replies.push(event);
  for (const { id, name, arguments: written, contract, stream } of openBatch(event)) {
    const call = { id, name, runId: run.id, batch: event.offset, arguments: written, contract, events: [] };
    run.calls.push(call);
    streams.set(stream, call);
  }
}

function addToCall(call: LoggedCall, event: ThreadEvent): void {
  call.events.push(event);
  if (event.type === 'arguments_read') call.read = event.values;
  if (event.type === 'effect_result' && event.step === null) call.result = event;
}

/** The Runs that have an input in the log, by id, in the order in which they began. */
export function runsIn(events: readonly ThreadEvent[]): Map<string, LoggedRun> {
  const runs = new Map<string, LoggedRun>();
  const streams = new Map<string, LoggedCall>();
  for (const stored of events) {
    const call = streams.get(stored.stream);
    if (call) addToCall(call, stored);
    const event = builtIn(stored);
    const id = event.runId;
    if (event.stream !== ROOT || id === null) continue;
    const run = runs.get(id);
    if (run) addToRun(run, event, streams);
    else if (event.type === 'input')
      runs.set(id, { id, input: event, joined: [], replies: [], summaries: [], calls: [] });
  }
  return runs;
}

/** Why the runtime itself turned a call down, if it did. Today's code decides that anew, so it is never copied. */
export function rejectionOf({ name, contract, result }: LoggedCall): string | undefined {
  if (!result?.error || result.definite || result.intentSeq !== null) return undefined;
  const isInvalid = result.error.startsWith(`Invalid arguments for ${name}: `);
  return contract === null || result.refused === 'budget' || isInvalid ? result.error : undefined;
}

/** The failures that follow from the config, the replies and the results, and so happen again with the same ones. */
const OWN_FAILURES = [
  'invalid_output',
  'output_blocked',
  'repeated_tool_failures',
  'tool_failed',
  'content_filter',
];

/** The limits that do not depend on the clock, on prices or on other Threads. */
export const COUNTED_LIMITS: readonly unknown[] = ['turns', 'toolCalls', 'tokens'];

/** Whether something outside the agent ended the Run, such as an abort, an outage or staff, or it has not ended. */
export function wasCutShort({ end, exceeded }: LoggedRun): boolean {
  if (!end) return true;
  const { outcome, finishReason, failure } = end.settlement;
  if (!failure) return outcome === 'aborted' || finishReason === 'taken-over';
  if (failure.code === 'budget_exhausted') return !COUNTED_LIMITS.includes(exceeded?.event.dimension);
  return !OWN_FAILURES.includes(failure.code);
}
