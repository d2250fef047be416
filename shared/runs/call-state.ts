import { isJsonObject, type Json, type JsonObject } from '../json.js';
import type { FixedArguments } from '../tools/fixed-arguments.js';
import { DELEGATE } from '../trace/delegate-intent.js';
import type { EventOf, ThreadEvent, ToolCall } from '../trace/events.js';

/** What the log says of one piece of work: a call's handler, or one of its Steps. */
export interface WorkState {
  intent: { seq: number; deadline: number | null; kind: string } | null;
  result: EventOf<'effect_result'> | null;
  /** Tries that threw or timed out. */
  failures: number;
  /** Tries whose worker was lost. */
  losses: number;
  /** The activity attempt of the latest failure or loss. */
  failedAttempt: number;
  /** A try timed out or was lost, so it may have acted. */
  unheard: boolean;
  /** For a programmatic call, as its caller's Step: it has changed nothing. */
  harmless?: boolean;
}

export interface RequestState {
  id: string;
  kind: string;
  expiresAt: string | null;
  argumentsDigest?: string;
  blocking?: boolean;
  /** Null while it is open. `expired` when the runtime closed it unanswered. */
  response: { payload: Json; expired: boolean } | null;
}

/** One call of the open Tool Batch. */
export interface CallState extends ToolCall, WorkState {
  stream: string;
  /** The tool's contract when the model asked, or null if there was no such tool. */
  contract: string | null;
  fixed?: FixedArguments;
  /** Set once `arguments` hold an approver's edits. */
  edited?: { argumentsDigest: string };
  /** How often it has started anew: after a `retry` resolution, or a suspended try that had no effect. */
  generation: number;
  /** Its last `suspended` event, which is its `number`th. */
  suspended?: Pick<EventOf<'suspended'>, 'effect' | 'state' | 'asked'> & { number: number };
  requests: RequestState[];
  /** Keyed by `stepKey`. */
  steps: Record<string, WorkState>;
  progressEvents: number;
  /** For a programmatic call: the call that made it, and the name that it gave. */
  caller?: { id: string; step: string };
  /** The tools that it discovered. */
  selected?: string[];
  /** For a Hand-off that it made, the Run's specialists once the batch has ended. */
  specialists?: string[];
  /** What it threw under `onError: 'fail'`. That fails the Run, and leaves the call's outcome unknown. */
  fatalDoubt?: string;
}

const NO_WORK: WorkState = {
  intent: null,
  result: null,
  failures: 0,
  losses: 0,
  failedAttempt: 0,
  unheard: false,
};

// The runtime's own kinds of intent. The dot keeps them apart from tools' names.
export const SLEEP = 'perdure.sleep';
export { DELEGATE };
/** A caller's record of a programmatic call, while that call is not uncertain itself. */
export const INVOKE = 'perdure.invoke';
/** The intent with which a Durable Tool claims its business key. It has no effect: only Steps do. */
export const KEYED = 'perdure.key';

// Codes of a call's `failure` events.
export const WORKER_LOST = 'worker_lost';
export const FATAL_DOUBT = 'fatal_doubt';

// Prefixed, so that a Step may be named `constructor`.
const stepKey = (name: string) => `$${name}`;

export const newCall = (call: ToolCall, stream: string, contract: string | null): CallState => ({
  ...call,
  ...NO_WORK,
  stream,
  contract,
  generation: 0,
  requests: [],
  steps: {},
  progressEvents: 0,
});

/** The arguments that the tool's code gets, as JSON. */
export const argumentsOf = ({ fixed, arguments: written }: CallState): JsonObject =>
  isJsonObject(fixed?.values) ? fixed.values : written;

export const workOf = (call: CallState, step: string | null): WorkState =>
  step === null ? call : (call.steps[stepKey(step)] ?? NO_WORK);

export const openRequests = (call: CallState): RequestState[] =>
  call.result ? [] : call.requests.filter((request) => !request.response);

export const clientRequestOf = (call: CallState) => call.requests.find(({ kind }) => kind === 'client_tool');

/** Whether another system is at work on the call, so that its handler only asks how far that is. */
export const isUnderWayElsewhere = (call: CallState): boolean =>
  !call.result && call.suspended?.effect === 'under_way';

export const hasStarted = (call: CallState): boolean =>
  call.intent !== null ||
  isUnderWayElsewhere(call) ||
  Object.keys(call.steps).length > 0 ||
  clientRequestOf(call) !== undefined;

export const isDelegated = (call: CallState): boolean => call.intent?.kind === DELEGATE;

/** Whether a Step sleeps with no deadline, until a workflow of the user's has ended. */
export const awaitsWorkflow = (call: CallState): boolean =>
  Object.values(call.steps).some(
    ({ intent, result }) => intent?.kind === SLEEP && intent.deadline === null && !result,
  );

const actingSteps = (call: CallState): WorkState[] =>
  Object.values(call.steps).filter(({ intent, harmless }) => intent && intent.kind !== SLEEP && !harmless);

/** Whether any code of the call that can change the world has begun. */
export const hasBegunToAct = (call: CallState): boolean =>
  (call.intent !== null && call.intent.kind !== KEYED) || actingSteps(call).length > 0;

export const hasStepUnderWay = (call: CallState): boolean =>
  actingSteps(call).some(({ intent, result }) => !result && intent?.kind !== INVOKE);

export const finishedSteps = (call: CallState): string[] =>
  actingSteps(call).flatMap(({ result }) => (result?.step && result.error === null ? [result.step] : []));

/** The Steps that failed in a way that may hide an effect. */
export const doubtfulSteps = (call: CallState): string[] =>
  actingSteps(call).flatMap(({ result }) =>
    result?.step && (result.definite === false || result.acted) ? [result.step] : [],
  );

/** Whether the call may have changed the world in a way that the log does not confirm. */
export function isUncertain(call: CallState): boolean {
  // A child's Unknown Outcomes are tracked in the child's own log.
  if (call.result || isDelegated(call)) return false;
  if (call.fatalDoubt !== undefined) return true;
  if (openRequests(call).some(({ kind }) => kind === 'unknown_outcome')) return true;
  if (Object.keys(call.steps).length === 0) return hasBegunToAct(call);
  return hasStepUnderWay(call) || doubtfulSteps(call).length > 0;
}

/** The error with which this call fails its Run, if it does. */
export const fatalErrorOf = ({ result, fatalDoubt }: CallState): string | undefined =>
  fatalDoubt ?? (result?.fatal ? (result.error ?? '') : undefined);

/** The time until which a try with no recorded end may still have an effect. */
export function deadlineOf(call: CallState): number {
  const steps = Object.values(call.steps).filter(({ result }) => !result);
  return Math.max(
    0,
    ...[call, ...steps].map(({ intent }) => (intent?.kind === SLEEP ? 0 : (intent?.deadline ?? 0))),
  );
}

export function updateWork(call: CallState, step: string | null, change: Partial<WorkState>): CallState {
  if (step === null) return { ...call, ...change };
  return { ...call, steps: { ...call.steps, [stepKey(step)]: { ...workOf(call, step), ...change } } };
}

/** `retry` starts a new generation: whatever is not known to have succeeded runs again. */
function retry(call: CallState): CallState {
  const steps = Object.entries(call.steps).filter(([, step]) => step.result?.error === null);
  return {
    ...call,
    ...NO_WORK,
    generation: call.generation + 1,
    steps: Object.fromEntries(steps),
    suspended: undefined,
  };
}

function suspend(call: CallState, { effect, state, asked }: EventOf<'suspended'>): CallState {
  const suspended = { effect, state, asked, number: (call.suspended?.number ?? 0) + 1 };
  return { ...(effect === 'none' ? retry(call) : call), suspended };
}

export function applyToCall(call: CallState, event: ThreadEvent): CallState {
  switch (event.type) {
    case 'arguments_read':
      return {
        ...call,
        fixed: { values: event.values, schemaDigest: event.schemaDigest, filled: event.filled },
      };
    case 'arguments_edited': {
      const { edits, fixed, argumentsDigest } = event;
      return { ...call, arguments: { ...call.arguments, ...edits }, fixed, edited: { argumentsDigest } };
    }
    case 'effect_intent':
      return updateWork(call, event.step, {
        intent: { seq: event.seq, deadline: event.deadline, kind: event.kind },
      });
    case 'effect_result':
      return updateWork(call, event.step, { result: event });
    case 'failure': {
      if (event.code === FATAL_DOUBT) return { ...call, fatalDoubt: event.error };
      const { failures, losses, unheard } = workOf(call, event.step);
      const count = event.code === WORKER_LOST ? { losses: losses + 1 } : { failures: failures + 1 };
      return updateWork(call, event.step, {
        ...count,
        failedAttempt: event.attempt ?? 0,
        unheard: unheard || event.code !== 'error',
      });
    }
    case 'progress':
      return { ...call, progressEvents: call.progressEvents + 1 };
    case 'suspended':
      return suspend(call, event);
    case 'tools_selected':
      return { ...call, selected: event.tools };
    case 'handoff':
      return { ...call, specialists: event.specialists };
    case 'request': {
      const { requestId, kind, expiresAt, argumentsDigest, blocking } = event;
      const request = { id: requestId ?? '', kind, expiresAt, argumentsDigest, blocking, response: null };
      return { ...call, requests: [...call.requests, request] };
    }
    case 'input': {
      const asked = call.requests.find(({ id }) => id === event.requestId);
      const isOutcome = asked?.kind === 'unknown_outcome';
      const response = { payload: event.payload, expired: event.actor === 'system' && !isOutcome };
      const requests = call.requests.map((request) =>
        request === asked ? { ...request, response } : request,
      );
      const retried = isOutcome && (event.payload as { resolution: string }).resolution === 'retry';
      return retried ? retry({ ...call, requests }) : { ...call, requests };
    }
    default:
      return call;
  }
}

/** The calls that must succeed before `call` starts. A programmatic call has none: its caller gives the order. */
export function earlierInSequence(
  calls: CallState[],
  call: CallState,
  tools: ReadonlyMap<string, { sequence?: string }>,
): CallState[] {
  const sequence = tools.get(call.name)?.sequence;
  if (sequence === undefined || call.caller) return [];
  return calls.slice(0, calls.indexOf(call)).filter(({ name }) => tools.get(name)?.sequence === sequence);
}
