// A built-in tool whose other side says "not yet" ends its try with a Suspension, and is run again later.
// Unlike a Durable Tool, it keeps its execution class: a try that is lost is never repeated for that reason.
import { setTimeout as sleep } from 'node:timers/promises';
import { registerErrorClass } from '../../shared/errors.js';
import { canonicalJson, type Json } from '../../shared/json.js';
import { requestIdOf } from '../../shared/requests/request.js';
import { isUnderWayElsewhere, openRequests, type CallState } from '../../shared/runs/call-state.js';
import type { CallVerdict } from '../../shared/runs/protocol.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import { openRequest, type NewRequest } from '../../store/requests/open-request.js';
import { expireRequest, getRequest, responseOf } from '../../store/requests/request-rows.js';
import { syncHold } from '../../store/submissions/lane.js';
import type { LockedThread } from '../../store/threads/locked-thread.js';
import { attemptOf, type Attempt } from '../attempt/attempt.js';
import { guardError } from './guard-result.js';
import { contextOf, prepareCall, type PreparedCall } from './prepare-call.js';
import { commitKnowledge, currentCall, workId } from './record-call.js';
import { runBounded } from './run-bounded.js';
import { handlerWork } from './tries.js';

export interface Ask extends Omit<NewRequest, 'question'> {
  /** Runs in the transaction that opens the Request. */
  onOpen?: (thread: LockedThread, requestId: string) => Promise<unknown>;
}

export interface SuspensionTerms {
  /** What the next try gets back. It is in the log, so it holds no secret. */
  state: Json;
  /** The other side is at work, and later tries only ask how far it is. Otherwise, this try had no effect. */
  isUnderWay?: boolean;
  /** The next try waits until all are closed. */
  asks?: Record<string, Ask>;
  afterMs?: number;
}

/** Returned by a handler, never thrown. It is an Error so that code which knows nothing of it records no result. */
export class Suspension extends Error {
  override readonly name = 'Suspension';

  constructor(readonly terms: SuspensionTerms) {
    super('The call was not finished when its time ran out');
  }
}
registerErrorClass(Suspension, 'Suspension');

/** What the call's last Suspension left. An answer is null if its Request expired. */
export function resumed(ctx: ToolContext): { state: Json; answers: Record<string, Json> } | undefined {
  const call = attemptOf(ctx).callWith(ctx.callId);
  if (!call?.suspended) return undefined;
  const answerTo = (id: string) => call.requests.find((each) => each.id === id)?.response?.payload ?? null;
  const answers = Object.entries(call.suspended.asked).map(([key, id]) => [key, answerTo(id)] as const);
  return { state: call.suspended.state, answers: Object.fromEntries(answers) };
}

/** Another system wrote the question, so it passes the result guard. */
async function guarded(attempt: Attempt, call: CallState, ask: Ask, question: string) {
  const { error: about, guard } = await guardError({ attempt, call }, ask.about);
  return { ...ask, question, about, guard };
}

function effectOf({ call, tool }: PreparedCall, { isUnderWay }: SuspensionTerms) {
  if (isUnderWay) return 'under_way';
  const followsTries = call.failures + call.losses > 0;
  return tool.execution === 'idempotent' && followsTries ? 'unknown' : 'none';
}

const LOOK_AGAIN_MS = 1000;

/** Has the workflow run the handler again, after a timer. */
export const tryLater = ({ attempt, call, tool }: PreparedCall, afterMs = LOOK_AGAIN_MS): CallVerdict => ({
  work: [{ ...handlerWork(attempt, call, tool), afterMs }],
});

export async function suspendCall(prepared: PreparedCall, { terms }: Suspension): Promise<CallVerdict> {
  const { attempt, call } = prepared;
  const { state, asks = {}, afterMs } = terms;
  const isAsking = Object.keys(asks).length > 0;
  const isUnchanged =
    isUnderWayElsewhere(call) && canonicalJson(call.suspended?.state) === canonicalJson(state);
  // Polling adds nothing to the log.
  if (isUnchanged && !isAsking) return tryLater(prepared, afterMs);

  const number = (call.suspended?.number ?? 0) + 1;
  const stem = `${call.generation}/${number}`;
  const requests: (Ask & NewRequest)[] = [];
  const asked: [string, string][] = [];
  for (const [key, ask] of Object.entries(asks)) {
    requests.push(await guarded(attempt, call, ask, `suspended/${stem}/${key}`));
    asked.push([key, requestIdOf(call.id, `suspended/${stem}/${key}`)]);
  }
  const isRecorded = await commitKnowledge(attempt, 'request', async (thread) => {
    const current = await currentCall(thread, attempt, call);
    // Once the call is an Unknown Outcome, a person decides how it goes on.
    if (!current || current.intent?.seq !== call.intent?.seq || openRequests(current).length > 0)
      return false;
    const { inserted } = await thread.append(`${workId(call, null)}/suspended/${number}`, {
      type: 'suspended',
      ...attempt.siteOf(call),
      effect: effectOf(prepared, terms),
      state,
      asked: Object.fromEntries(asked),
    });
    if (!inserted) return false;
    for (const request of requests) {
      await openRequest(thread, attempt.submission, current, request);
      await request.onOpen?.(thread, requestIdOf(call.id, request.question));
    }
    await syncHold(thread, attempt.ref.runId);
    return true;
  });
  return isRecorded && !isAsking ? tryLater(prepared, afterMs) : {};
}

const ANSWER_POLL_MS = 250;

/**
 * Asks while the handler goes on running, for a system that can only be answered on its open connection.
 * When `signal` fires, the Request expires, and the answer is null. `key` is used once in a try.
 */
export async function askInPlace(
  ctx: ToolContext,
  key: string,
  ask: Ask,
  signal: AbortSignal,
): Promise<Json> {
  const attempt = attemptOf(ctx);
  const call = attempt.callWith(ctx.callId)!;
  const request = await guarded(attempt, call, ask, `in-place/${key}`);
  const id = requestIdOf(call.id, request.question);
  const { tenant, runId } = attempt.ref;
  const isOpened = await attempt.commit('request', async (thread) => {
    const current = await currentCall(thread, attempt, call);
    if (!current) return false;
    // Parking would fence this try out.
    await openRequest(thread, attempt.submission, current, { ...request, blocking: true });
    await syncHold(thread, runId);
    return true;
  });
  if (!isOpened) return null;
  while (!signal.aborted && (await getRequest(attempt.db, tenant, id)).status === 'open')
    await sleep(ANSWER_POLL_MS, undefined, { signal }).catch(() => {});
  return commitKnowledge(attempt, 'request', async (thread) => {
    const row = await getRequest(thread.db, tenant, id);
    if (row.status !== 'open') return responseOf(row)?.payload ?? null;
    await expireRequest(thread, row);
    await syncHold(thread, runId);
    return null;
  });
}

const CANCEL_MS = 5000;

/** As a Run is aborted, asks the systems that are at work on its calls to stop. Whether they did stays unknown. */
export async function cancelSuspended(attempt: Attempt): Promise<void> {
  const cancel = async (call: CallState) => {
    const outcome = await runBounded(CANCEL_MS, new AbortController().signal, async (signal) => {
      const prepared = await prepareCall(attempt, call);
      if ('error' in prepared) return;
      await prepared.tool.cancel?.(prepared.input, { ...(await contextOf(prepared)), signal });
    });
    if (outcome.kind !== 'returned') attempt.warn(`"${call.name}" could not be cancelled`, outcome.error);
  };
  await Promise.all((attempt.run?.calls ?? []).filter(isUnderWayElsewhere).map(cancel));
}
