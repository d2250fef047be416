// What a caller may see of a Thread that it may read. Whatever is not named here is withheld from all but operators.
import type { Registry } from '../config/registry.js';
import { notFound } from '../errors.js';
import type { Caller } from '../identity.js';
import { type Json, isJsonObject } from '../json.js';
import type { DraftContent } from '../live/draft.js';
import type { RequestView } from '../requests/request.js';
import { isInnerCall } from '../runs/inner-call.js';
import type { ChildView, WorkerView } from '../subagents/views.js';
import type { Settlement } from '../trace/settlement.js';
import type { SubmissionView } from '../submissions/submission.js';
import {
  Input,
  ToolOutput,
  Withheld,
  type AnyEvent,
  type EventOf,
  type ThreadEvent,
  type ToolResult,
} from '../trace/events.js';
import type { Auth } from '../config/auth-options.js';
import { isForStaff, type Addressed } from '../audience.js';
import { customerDraft, customerEvent, customerSettlement } from './for-customers.js';
import { hasRole, isStaff } from './roles.js';

/** Redacts each kind of record for one caller. A hidden event keeps its place, so offsets have no gaps. */
export interface Sight {
  /** Nothing is withheld. */
  isWhole: boolean;
  /** Whether the caller may know of this Request, Thread, worker, message or element at all. */
  shows: (item: Addressed) => boolean;
  event: (event: ThreadEvent) => ThreadEvent;
  draft: (draft: DraftContent) => DraftContent;
  submission: (submission: SubmissionView) => SubmissionView;
  child: (child: ChildView) => ChildView;
  worker: (worker: WorkerView) => WorkerView;
  request: (request: RequestView) => RequestView;
  /** The payload of a Worker Report. */
  report: (report: Json) => Json;
}

interface Viewer extends Pick<Auth, 'ownersApprove' | 'reveal'> {
  id: string;
  hasRole: (role: string) => boolean;
  isStaff: boolean;
}

const WITHHELD = '[withheld]';

function pick<Source extends object, Name extends keyof Source>(source: Source, ...names: Name[]) {
  const present = names.filter((name) => source[name] !== undefined);
  return Object.fromEntries(present.map((name) => [name, source[name]])) as Pick<Source, Name>;
}

type Failure = NonNullable<Settlement['failure']>;

/** The failures whose message holds nothing that a provider, a tool or a server wrote. */
const PLAIN_FAILURES = [
  'agent_error',
  'agent_not_registered',
  'budget_exhausted',
  'content_filter',
  'invalid_input',
  'model_not_registered',
  'output_blocked',
];

/** A failure with its private text redacted. Other agents' models get this too, as a model may repeat what it reads. */
export function publicFailure({ code, message }: Failure): Failure {
  if (PLAIN_FAILURES.includes(code)) return { code, message };
  const what = code.startsWith('model_') ? 'The model could not answer' : 'The Run failed';
  return { code, message: `${what}. An operator can see why` };
}

const settlement = (whole: Settlement): Settlement => ({
  ...pick(
    whole,
    'outcome',
    'output',
    'finishReason',
    'exhausted',
    'usage',
    'treeUsage',
    'citations',
    'files',
    'disposition',
    'joinedTo',
  ),
  ...(whole.failure && { failure: publicFailure(whole.failure) }),
});

const seenSettlement = (whole: Settlement, viewer: Viewer): Settlement =>
  settlement(viewer.isStaff ? whole : customerSettlement(whole));

const submission = (whole: SubmissionView, viewer: Viewer): SubmissionView => ({
  ...pick(
    whole,
    'submissionId',
    'threadId',
    'acceptedAt',
    'agent',
    'delivery',
    'status',
    'workflowId',
    'blockedBy',
    'modelWait',
    'registrationDigest',
    'retryOf',
    'retriedBy',
    'settledAt',
  ),
  ...(whole.settlement && { settlement: seenSettlement(whole.settlement, viewer) }),
});

const child = (whole: ChildView, viewer: Viewer): ChildView => ({
  ...pick(whole, 'threadId', 'agent', 'parent', 'audience'),
  submission: whole.submission && submission(whole.submission, viewer),
});

const worker = (whole: WorkerView, viewer: Viewer): WorkerView => ({
  ...pick(whole, 'workerId', 'name', 'status', 'sealed', 'audience'),
  settlement: whole.settlement && seenSettlement(whole.settlement, viewer),
});

/** Redacts a Worker Report. One in an older log holds the failure's private message. */
function report(whole: Json): Json {
  if (!isJsonObject(whole) || !isJsonObject(whole.failure)) return whole;
  return { ...whole, failure: publicFailure(whole.failure as Failure) };
}

interface Asked {
  kind: string;
  role?: string;
}

/** Whether a Request is a question for staff, of which this viewer learns only that it was asked. */
const isForOthers = ({ kind, role }: Asked, viewer: Viewer) =>
  kind === 'clarification' && role !== undefined && !viewer.hasRole(role);

/** Redacts another principal's answer: the reason for a decision, and all of an answer to a question for staff. */
function answer(payload: Json, { by, asked }: { by: string | null; asked?: Asked }, viewer: Viewer): Json {
  if (by === viewer.id || payload === null) return payload;
  if (asked && isForOthers(asked, viewer)) return WITHHELD;
  if (!isJsonObject(payload)) return payload;
  if ('approved' in payload)
    return viewer.hasRole(asked?.role ?? 'approver') ? payload : pick(payload, 'approved');
  return 'resolution' in payload ? pick(payload, 'resolution') : payload;
}

function about(asked: Asked, text: string, viewer: Viewer, ownerApproves = false) {
  const { kind, role = 'approver' } = asked;
  if (isForOthers(asked, viewer)) return 'This call waits for an answer from staff.';
  if (kind === 'clarification' || kind === 'client_tool' || kind === 'consent') return text;
  if (kind === 'approval') return ownerApproves || viewer.hasRole(role) ? text : 'This call needs approval.';
  return kind === 'unknown_outcome' ? 'It is not known whether this call took effect.' : WITHHELD;
}

function request(whole: RequestView, viewer: Viewer): RequestView {
  const { response, role } = whole;
  const seesStaffCalls = viewer.isStaff || (role !== undefined && viewer.hasRole(role));
  // A list that was not filtered fails, rather than give the call away.
  if (isForStaff(whole) && !seesStaffCalls) throw notFound('Request', whole.id);
  const earlierCalls = whole.earlierCalls?.filter((call) => seesStaffCalls || !isForStaff(call));
  const ownerApproves = viewer.ownersApprove && role === undefined && whole.barred !== viewer.id;
  return {
    ...pick(
      whole,
      'id',
      'kind',
      'status',
      'threadId',
      'submissionId',
      'callId',
      'tool',
      'arguments',
      'openedAt',
      'expiresAt',
      'notBefore',
      'barred',
      'for',
      'role',
      'blocking',
      'audience',
    ),
    url: whole.for === viewer.id ? whole.url : undefined,
    about: about(whole, whole.about, viewer, ownerApproves),
    expects: isForOthers(whole, viewer) ? {} : whole.expects,
    response: response && {
      ...pick(response, 'by', 'at'),
      payload: answer(response.payload, { by: response.by, asked: whole }, viewer),
    },
    earlierCalls: earlierCalls?.map((call) => pick(call, 'callId', 'arguments', 'at', 'outcome')),
  };
}

type ResultEvent = EventOf<'tool_output' | 'effect_result'>;

/** Redacts a tool's error, unless it was a `ToolError`, whose message is meant for users. */
function errorOf(event: ResultEvent): string | null {
  if (event.error === null || event.definite === true) return event.error;
  if ('outcomeUnknown' in event && event.outcomeUnknown) return 'The outcome of this call is unknown.';
  if ('refused' in event && event.refused) return 'The call was not run.';
  return 'The call gave no result. An operator can see why.';
}

function result(event: ResultEvent): ToolResult {
  const ending = { error: errorOf(event), ...pick(event, 'definite') };
  // Results of Steps and programmatic calls are private to the handler. A history search may quote private errors.
  const isHandlersOwn = ('step' in event && event.step !== null) || isInnerCall(event.callId ?? '');
  const isInternal = isHandlersOwn || event.origin === 'search_history';
  if (isInternal) return { ...ending, data: null, text: null, citations: [], elements: [], images: [] };
  const { data } = event;
  const isWorker = isJsonObject(data) && 'workerId' in data && data.lastRun !== undefined;
  return {
    ...ending,
    ...pick(event, 'text', 'citations', 'elements', 'images', 'files', 'blobId', 'cut'),
    data: isWorker ? { ...data, lastRun: report(data.lastRun!) } : data,
  };
}

function input(event: EventOf<'input'>, viewer: Viewer): Pick<EventOf<'input'>, 'payload' | 'text'> {
  const { payload, text, from, requestId, principalId: by, asked } = event;
  if (requestId !== null) return { payload: answer(payload, { by, asked }, viewer), text: null };
  return from?.framework && from.kind === 'report'
    ? { payload: report(payload), text: null }
    : { payload, text };
}

const STAMPS = ['stream', 'seq', 'offset', 'ts', 'origin', 'version', 'runId', 'actor', 'audience'] as const;

type Fields<Tag extends ThreadEvent['type']> = Omit<EventOf<Tag>, 'type' | (typeof STAMPS)[number]>;
type Rule<Tag extends ThreadEvent['type']> = (event: EventOf<Tag>, viewer: Viewer) => Fields<Tag>;

/** A new type of event, or a new field that is not optional, fails the type check until it is here. */
const EVENTS: { [Tag in ThreadEvent['type']]: Rule<Tag> } = {
  opened: (event) => pick(event, 'agent', 'parent'),
  forked: (event) => pick(event, 'fromThreadId', 'principalId'),
  input: (event, viewer) => ({
    ...pick(
      event,
      'model',
      'elements',
      'submissionId',
      'requestId',
      'callId',
      'principalId',
      'from',
      'files',
      'rewind',
    ),
    ...input(event, viewer),
  }),
  input_blocked: (event) => pick(event, 'principalId', 'reason', 'requestId'),
  configured: (event) => ({
    ...pick(event, 'outputSchema', 'citations'),
    digest: WITHHELD,
    instructions: WITHHELD,
    tools: [],
    settings: {},
  }),
  model_output: (event, { reveal }) => ({
    ...pick(
      event,
      'content',
      'markers',
      'model',
      'toolCalls',
      'finishReason',
      'usage',
      'toolChoice',
      'turn',
      'readThrough',
      'leftOut',
      'providerCalls',
      'usageEstimated',
      'durationMs',
      'costMicrousd',
    ),
    // Reasoning quotes the instructions freely.
    reasoning: reveal.reasoning ? event.reasoning : null,
    layout: null,
    promptCharacters: null,
    requestHash: null,
    contracts: {},
  }),
  tool_output: (event) => ({ ...pick(event, 'callId', 'outcomeUnknown'), ...result(event) }),
  pruned: (event) => pick(event, 'callIds', 'keptCharacters'),
  compaction: (event) => ({
    ...pick(
      event,
      'keptFromSeq',
      'keptFromStream',
      'readThrough',
      'model',
      'usage',
      'transcriptCharacters',
      'durationMs',
      'costMicrousd',
    ),
    summary: WITHHELD,
    instructions: WITHHELD,
    markers: [],
    requestHash: null,
  }),
  rollover: (event) => ({
    ...pick(event, 'keptFromSeq', 'keptFromStream', 'readThrough'),
    notes: event.notes && WITHHELD,
  }),
  memory_used: (event) => ({ ...pick(event, 'callId'), documents: [] }),
  withdrawn: (event) => pick(event, 'elementIds', 'callIds', 'offsets', 'since'),
  arguments_read: (event) => ({ ...pick(event, 'callId', 'values'), schemaDigest: WITHHELD }),
  arguments_edited: (event) => ({ ...pick(event, 'callId', 'edits'), argumentsDigest: WITHHELD }),
  effect_intent: (event) => pick(event, 'kind', 'args', 'callId', 'step', 'deadline'),
  effect_result: (event) => ({
    ...pick(
      event,
      'intentSeq',
      'callId',
      'step',
      'durationMs',
      'fatal',
      'refused',
      'treeUsage',
      'acted',
      'repeated',
    ),
    ...result(event),
  }),
  progress: (event) => pick(event, 'callId', 'data'),
  metered: (event) => pick(event, 'callId', 'model', 'usage', 'costMicrousd'),
  model_discarded: (event) => pick(event, 'probe', 'model', 'usage', 'costMicrousd'),
  model_wait: (event) => pick(event, 'reason', 'message', 'until', 'durationMs'),
  reserved: (event) => pick(event, 'workerId', 'totalTokens', 'costMicrousd'),
  invocation: (event) => ({ ...pick(event, 'callId', 'step', 'call'), contract: null }),
  suspended: (event) => ({ ...pick(event, 'callId', 'effect'), state: null, asked: {} }),
  tools_selected: (event) => pick(event, 'tools'),
  agent_update: (event) => pick(event, 'callId', 'value'),
  takeover: (event) => ({ ...pick(event, 'status', 'name'), principalId: null, note: null }),
  staff_message: (event) => ({ ...pick(event, 'name', 'text'), principalId: null }),
  handoff: (event) => pick(event, 'callId', 'from', 'to', 'specialists'),
  request: (event, viewer) => ({
    ...pick(event, 'kind', 'requestId', 'callId', 'expiresAt', 'role', 'blocking'),
    about: event.about && about(event, event.about, viewer),
    expects: isForOthers(event, viewer) ? null : event.expects,
  }),
  notice: (event) => ({ ...pick(event, 'kind'), text: WITHHELD }),
  budget_exceeded: (event) => pick(event, 'dimension'),
  finished: (event) => ({ settlement: event.settlement && settlement(event.settlement) }),
  cancelled: (event) => ({
    ...pick(event, 'principalId'),
    settlement: event.settlement && settlement(event.settlement),
  }),
  failure(event) {
    const shown = event.settlement && settlement(event.settlement);
    return {
      ...pick(event, 'transient', 'code', 'callId', 'step', 'attempt'),
      settlement: shown,
      error: shown?.failure?.message ?? WITHHELD,
    };
  },
};

/** The tag and fields that a user's type adds to its base, if the config reveals that type. */
function ownFields(event: AnyEvent, { reveal }: Viewer): Partial<AnyEvent> {
  if (!event.base || !reveal.eventTypes.includes(event.type)) return {};
  const inherited = { event: {}, input: Input.shape, tool_output: ToolOutput.shape }[event.base];
  return pick(event, 'type', ...Object.keys(event).filter((name) => !(name in inherited)));
}

function event(whole: ThreadEvent, viewer: Viewer): ThreadEvent {
  const type = (whole as AnyEvent).base ?? whole.type;
  const stamps = pick(whole, ...STAMPS);
  const shown = Object.hasOwn(EVENTS, type)
    ? { type, ...stamps, ...EVENTS[type as ThreadEvent['type']](whole as never, viewer) }
    : { type: Withheld.shape.type.value, ...stamps };
  return { ...shown, ...ownFields(whole, viewer) } as ThreadEvent;
}

const asItIs = <Value>(value: Value) => value;

export const WHOLE_SIGHT: Sight = {
  isWhole: true,
  shows: () => true,
  event: asItIs,
  draft: asItIs,
  submission: asItIs,
  child: asItIs,
  worker: asItIs,
  request: asItIs,
  report: asItIs,
};

export function sightOf({ caller, registry: { auth } }: { caller: Caller; registry: Registry }): Sight {
  if (!auth || hasRole(caller, 'operator')) return WHOLE_SIGHT;
  const viewer: Viewer = {
    id: caller.principal.id,
    hasRole: (role) => hasRole(caller, role),
    isStaff: isStaff(caller),
    ownersApprove: auth.ownersApprove && hasRole(caller, 'submitter'),
    reveal: auth.reveal,
  };
  return {
    isWhole: false,
    shows: (item) => viewer.isStaff || !isForStaff(item),
    event: (whole) => event(viewer.isStaff ? whole : customerEvent(whole), viewer),
    draft(whole) {
      const { text, citations, reasoning } = viewer.isStaff ? whole : customerDraft(whole);
      return { text, citations, reasoning: viewer.reveal.reasoning ? reasoning : '' };
    },
    submission: (whole) => submission(whole, viewer),
    child: (whole) => child(whole, viewer),
    worker: (whole) => worker(whole, viewer),
    request: (whole) => request(whole, viewer),
    report,
  };
}
