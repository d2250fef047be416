import type { JsonObject } from '../../shared/json.js';
import { EXPECTS_RESOLUTION, requestIdOf, type RequestKind } from '../../shared/requests/request.js';
import { argumentsOf, deadlineOf, finishedSteps, type CallState } from '../../shared/runs/call-state.js';
import { withStepEffects } from '../../shared/runs/step-effects.js';
import { clip, quoted } from '../../shared/text.js';
import type { SubmissionRow } from '../database/tables.js';
import type { LockedThread } from '../threads/locked-thread.js';
import { markKeyUncertain } from '../tools/business-keys.js';
import { siteOf } from '../tools/call-results.js';
import { earlierCalls } from '../tools/earlier-calls.js';
import type { RequestDetail } from './request-rows.js';
import { audienceIn, audienceOf } from '../../shared/audience.js';
import type { GuardDecision } from '../../shared/trace/guard-decision.js';

export interface NewRequest extends Pick<
  RequestDetail,
  'notBefore' | 'barred' | 'resultSchema' | 'for' | 'url'
> {
  /** Unique within the call. */
  question: string;
  kind: RequestKind;
  about: string;
  expects: JsonObject;
  expiresInMs?: number;
  argumentsDigest?: string;
  guard?: GuardDecision;
  role?: string;
  /** Default `true`. */
  blocking?: boolean;
}

const ABOUT_LIMIT = 4000;

/**
 * Now, or just after the latest Request that is open in this Thread's tree. The inbox is ordered by this time, and
 * a batch opens several Requests in one millisecond.
 */
async function nextOpening({ db, row }: LockedThread): Promise<string> {
  const { latest } = await db
    .selectFrom('requests')
    .select(({ fn }) => fn.max<string | null>('openedAt').as('latest'))
    .where('tenant', '=', row.tenant)
    .where('rootId', '=', row.rootId)
    .where('status', '=', 'open')
    .executeTakeFirstOrThrow();
  return new Date(Math.max(Date.now(), latest === null ? 0 : Date.parse(latest) + 1)).toISOString();
}

/** Opens a Request, in the log and in the inbox, unless the call has asked this question before. */
export async function openRequest(
  thread: LockedThread,
  submission: SubmissionRow,
  call: CallState,
  request: NewRequest,
) {
  const { kind, expects, expiresInMs, argumentsDigest, notBefore, barred, resultSchema, role } = request;
  const blocking = kind === 'unknown_outcome' ? undefined : request.blocking !== false;
  const id = requestIdOf(call.id, request.question);
  const about = clip(request.about, ABOUT_LIMIT);
  const expiresAt = expiresInMs === undefined ? undefined : new Date(Date.now() + expiresInMs).toISOString();
  const site = siteOf(submission, call);
  const actor = kind === 'clarification' ? 'model' : 'system';
  const { inserted } = await thread.append(id, {
    type: 'request',
    ...site,
    actor,
    requestId: id,
    kind,
    about,
    expects,
    expiresAt,
    argumentsDigest,
    guard: request.guard,
    role,
    blocking,
  });
  if (!inserted) return;
  const finished = finishedSteps(call);
  const detail: RequestDetail = {
    about,
    expects,
    tool: call.name,
    arguments: argumentsOf(call),
    earlierCalls: kind === 'approval' ? await earlierCalls(thread, call) : undefined,
    resultSchema,
    site,
    expiresAt,
    notBefore,
    barred,
    for: request.for,
    url: request.url,
    blocking: blocking === false ? false : undefined,
    partlyDone: finished.length > 0,
    finished: clip(quoted(finished), 1000),
  };
  await thread.db
    .insertInto('requests')
    .values({
      ...thread.ref,
      id,
      kind,
      role,
      rootId: thread.row.rootId,
      ownerId: thread.row.ownerId,
      submissionId: submission.id,
      callId: call.id,
      ...audienceOf(thread.row),
      ...audienceIn(call.stream),
      status: 'open',
      openedAt: await nextOpening(thread),
      detail: JSON.stringify(detail),
    })
    .execute();
}

export const describeCall = (call: CallState): string =>
  `${call.name}(${clip(JSON.stringify(argumentsOf(call)), 1000)})`;

export const outcomeQuestion = (generation: number): string => `outcome/${generation}`;

/** Why a call may or may not have taken effect. */
export interface Doubt {
  cause: string;
  /** What the result guard made of `cause`. */
  guard?: GuardDecision;
  /** Until when the old try may still act. Default: its intent's deadline. */
  deadline?: number;
  /** What the tool's author can change so that nobody is asked next time. */
  advice?: string;
  resultSchema?: JsonObject;
}

export async function openUnknownOutcome(
  thread: LockedThread,
  submission: SubmissionRow,
  call: CallState,
  { cause, deadline = deadlineOf(call), advice, resultSchema, guard }: Doubt,
) {
  const why = withStepEffects(`${clip(cause, 600).replace(/\.$/, '')}.`, call);
  const question = `Did ${describeCall(call)} take effect? ${why} Its idempotency key is ${call.id}.`;
  await markKeyUncertain(thread, call.id);
  await openRequest(thread, submission, call, {
    question: outcomeQuestion(call.generation),
    kind: 'unknown_outcome',
    about: advice ? `${question} ${advice}` : question,
    expects: EXPECTS_RESOLUTION,
    guard,
    resultSchema,
    notBefore: deadline > Date.now() ? new Date(deadline).toISOString() : undefined,
  });
}
