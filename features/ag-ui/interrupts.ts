import { PerdureError } from '../../shared/errors.js';
import type { Json } from '../../shared/json.js';
import type { RequestView } from '../../shared/requests/request.js';
import { mayAnswer, visibleRequest } from '../../store/access/request-access.js';
import { checkThreadAccess } from '../../store/access/thread-access.js';
import type { RequestRow, SubmissionRow } from '../../store/database/tables.js';
import { outermostRun } from '../../store/live/follow-submission.js';
import { abort } from '../../store/settlement/settle.js';
import { answerIfOpen, type Chat } from '../chat/index.js';
import type { Interrupt, ResumeEntry } from './protocol.js';

const REASONS: Partial<Record<RequestView['kind'], string>> = {
  approval: 'tool_call',
  clarification: 'input_required',
  consent: 'consent',
};

export function asInterrupt(request: RequestView): Interrupt {
  const { id, kind, about, callId, expects, expiresAt, tool, role, url, earlierCalls } = request;
  return {
    id,
    reason: REASONS[kind] ?? kind,
    message: about,
    toolCallId: callId,
    // A consent's own schema describes only declining, which here is to cancel.
    responseSchema: kind === 'consent' ? undefined : expects,
    expiresAt,
    metadata: { kind, tool, arguments: request.arguments, role, url, earlierCalls },
  };
}

/** A client can do nothing else until it has answered an interrupt, so one is only what holds the Thread up for this caller. */
export function isInterrupt({ registry, caller }: Chat, request: RequestView): boolean {
  if (!REASONS[request.kind] || request.blocking === false) return false;
  if (request.kind === 'consent') return request.for === caller.principal.id;
  return request.barred !== caller.principal.id && mayAnswer(registry, caller, request);
}

const DECLINED: Partial<Record<RequestView['kind'], Json>> = {
  approval: { approved: false },
  consent: { granted: false },
};

async function resume(chat: Chat, request: RequestRow, run: SubmissionRow, { status, payload }: ResumeEntry) {
  const { store, caller, thread } = chat;
  if (status === 'resolved') {
    // A consent is given at its link.
    if (request.kind !== 'consent') await answerIfOpen(chat, request.id, payload ?? null);
    return;
  }
  const declined = DECLINED[request.kind];
  if (declined) return answerIfOpen(chat, request.id, declined);
  // A question has no "no", so to give it up is to give up its Run.
  await checkThreadAccess(store.db, caller, thread.threadId, 'submit');
  await abort(store, { tenant: run.tenant, runId: run.id }, caller.principal.id);
}

/** Records the answers to interrupts, and returns the Runs that had asked. One that has closed meanwhile is no error. */
export async function acceptResume(chat: Chat, entries: ResumeEntry[]): Promise<SubmissionRow[]> {
  const { store, caller, thread } = chat;
  const asked: RequestRow[] = [];
  for (const { interruptId } of entries) {
    const request = await visibleRequest(store.db, caller, interruptId);
    if (request.rootId !== thread.threadId || !REASONS[request.kind])
      throw new PerdureError('not_found', `This Thread has no interrupt ${JSON.stringify(interruptId)}`);
    asked.push(request);
  }
  const runs: SubmissionRow[] = [];
  for (const [index, request] of asked.entries()) {
    const run = await outermostRun(store.db, { tenant: caller.tenant, runId: request.submissionId });
    if (request.status === 'open') await resume(chat, request, run, entries[index]!);
    // A Background Worker's Run is no part of the chat.
    if (run.threadId === thread.threadId) runs.push(run);
  }
  return runs;
}
