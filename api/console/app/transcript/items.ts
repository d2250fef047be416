import type * as Kinds from '../../../../shared/runs/call-state.js';
import type { AnyEvent, EventOf, ThreadEvent, ToolCall } from '../../../../shared/trace/events.js';

// Importing these values would bring zod into the page, which doubles its size.
const SLEEP: typeof Kinds.SLEEP = 'perdure.sleep';
const DELEGATE: typeof Kinds.DELEGATE = 'perdure.delegate';

/** A call's handler, or one of its Steps. */
export interface Work {
  startedAt?: string;
  result?: EventOf<'effect_result' | 'tool_output'>;
  failures: EventOf<'failure'>[];
  /** For a sleep: when it ends. */
  wakesAt?: string;
}

export interface Call extends ToolCall, Work {
  askedAt: string;
  steps: Map<string, Work>;
  progress: EventOf<'progress'>[];
  requests: { asked: EventOf<'request'>; answer?: EventOf<'input'> }[];
  /** The calls of other tools that its handler made. */
  invoked: Call[];
  childThreadId?: string;
  /** Its Run will not go on in this Thread. */
  abandoned?: boolean;
}

/** An event of the conversation. A reply has its calls, each with all that the log says of it. */
export interface Item {
  event: ThreadEvent;
  calls: Call[];
  /** An edit or a regenerate took it back, so the model no longer reads it. */
  isReplaced?: boolean;
  /** For a Settlement: its Run's input, if another Run's input has come between them. */
  settles?: EventOf<'input'>;
}

// The log's own `builtIn` would bring zod into the page.
function underBase(event: ThreadEvent): ThreadEvent {
  const { base } = event as AnyEvent;
  return base === 'input' || base === 'tool_output' ? ({ ...event, type: base } as ThreadEvent) : event;
}

function workOf(call: Call, step: string | null): Work {
  if (step === null) return call;
  if (!call.steps.has(step)) call.steps.set(step, { failures: [] });
  return call.steps.get(step)!;
}

function applyTo(call: Call, event: ThreadEvent): void {
  if (event.type === 'effect_intent') {
    const wakesAt =
      event.kind === SLEEP && event.deadline ? new Date(event.deadline).toISOString() : undefined;
    Object.assign(workOf(call, event.step), { startedAt: event.ts, result: undefined, wakesAt });
    if (event.kind === DELEGATE) call.childThreadId = event.args.threadId as string;
  }
  if (event.type === 'effect_result') workOf(call, event.step).result = event;
  // The call's own result has its time. One that comes late replaces an output that said "unknown".
  if (event.type === 'tool_output') call.result ??= event;
  if (event.type === 'failure') workOf(call, event.step).failures.push(event);
  if (event.type === 'progress') call.progress.push(event);
  if (event.type === 'request') call.requests.push({ asked: event });
  if (event.type === 'input') {
    const request = call.requests.find(({ asked }) => asked.requestId === event.requestId);
    if (request) request.answer = event;
  }
}

function markReplaced(items: Item[], from: number): void {
  for (let at = items.length - 1; at >= 0 && items[at]!.event.offset >= from; at--)
    items[at]!.isReplaced = true;
}

/** Any stretch of a log as a person reads it. Events of a call that was made before the stretch are passed over. */
export function itemsOf(events: readonly ThreadEvent[]): Item[] {
  const items: Item[] = [];
  const calls = new Map<string, Call>();
  const inputs = new Map<string | null, EventOf<'input'>>();
  let latestRun: string | null = null;
  function open(asked: Omit<ToolCall, 'translated'>, askedAt: string): Call {
    const empty = {
      translated: [],
      failures: [],
      steps: new Map<string, Work>(),
      progress: [],
      requests: [],
    };
    const call = { ...empty, ...asked, askedAt, invoked: [] };
    calls.set(call.id, call);
    return call;
  }
  for (const event of events.map(underBase)) {
    if ('callId' in event && event.callId !== null) {
      const call = calls.get(event.callId);
      if (call) applyTo(call, event);
      if (event.type === 'invocation') call?.invoked.push(open(event.call, event.ts));
      if (event.type !== 'agent_update' && event.type !== 'handoff') continue;
    }
    if (event.type === 'forked') for (const call of calls.values()) call.abandoned = true;
    if (event.type === 'model_wait' && items.at(-1)?.event.type === 'model_wait') items.pop();
    const made = event.type === 'model_output' ? event.toolCalls : [];
    if (event.type === 'input') {
      if (event.rewind && !event.rewind.retries) markReplaced(items, event.rewind.before);
      inputs.set(event.submissionId, event);
      latestRun = event.runId;
    }
    const settles = 'settlement' in event && event.runId !== latestRun ? inputs.get(event.runId) : undefined;
    items.push({ event, calls: made.map((call) => open(call, event.ts)), settles });
  }
  return items;
}

export function workStatus({ result, wakesAt, failures }: Work): string {
  if (!result) return wakesAt ? 'sleeping' : failures.length > 0 ? 'retrying' : 'running';
  if (result.type === 'tool_output' && result.outcomeUnknown) return 'unknown_outcome';
  if (result.type === 'effect_result' && result.refused)
    return result.refused === 'denied' ? 'denied' : 'refused';
  return result.error === null ? 'done' : 'failed';
}

const withInvoked = (call: Call): Call[] => [call, ...call.invoked.flatMap(withInvoked)];

export function callStatus(call: Call): string {
  if (call.result) return workStatus(call);
  if (call.abandoned) return 'not_continued';
  const open = withInvoked(call)
    .flatMap(({ requests, result }) => (result ? [] : requests))
    .find(({ answer }) => !answer)?.asked;
  if (open) return open.kind === 'unknown_outcome' ? open.kind : 'waiting';
  const steps = [...call.steps.values()].map(workStatus);
  return ['running', 'retrying', 'sleeping'].find((status) => steps.includes(status)) ?? workStatus(call);
}

/** When the work ran, in milliseconds since 1970. Work that needs no intent is dated back from its result. */
export function spanOf({ startedAt, result }: Work): { from?: number; to?: number } {
  const to = result && Date.parse(result.ts);
  if (startedAt) return { from: Date.parse(startedAt), to };
  return { from: result?.type === 'effect_result' ? to! - result.durationMs : undefined, to };
}

/** A call's span covers its Steps. */
export function callSpan(call: Call): { from?: number; to?: number } {
  const [first] = call.steps.values();
  return { ...spanOf(call), ...(first && { from: spanOf(first).from }) };
}
