import { z } from 'zod';
import { requireControl } from '../../shared/access/roles.js';
import { PerdureError } from '../../shared/errors.js';
import { toJson } from '../../shared/json.js';
import type { ApprovalAnswer } from '../../shared/requests/request.js';
import { checkAdmission, identify, type Admission } from '../../shared/submissions/submission.js';
import { respondAs, visibleRequest } from '../../store/access/request-access.js';
import type { RequestRow } from '../../store/database/tables.js';
import { outermostRun } from '../../store/live/follow-submission.js';
import { getThread } from '../../store/log/thread-log.js';
import { responseOf } from '../../store/requests/request-rows.js';
import { abort } from '../../store/settlement/settle.js';
import { admitInto, refusalOfWork, submit } from '../../store/submissions/admit.js';
import { waitForSubmission } from '../../store/submissions/view.js';
import { withThread } from '../../store/threads/locked-thread.js';
import { admissionFrom } from '../../store/submissions/guarded-admission.js';
import { filesIn, inputIn, refusal, type ChatBody, type ChatMessage } from './body.js';
import { keyFor, unsettledIn, type Chat } from './chat.js';
import { acceptOutputs } from './client-calls.js';
import { planRewind } from './exchanges.js';
import { locate } from './locate.js';

const busy = () =>
  new PerdureError('conflict', 'The Thread has other work under way. Wait for it or stop it, then try again');

/** The SDK's `stop()` only closes the connection, so the answer that is to be replaced may still be running. */
async function stopAnswering(chat: Chat, runId: string): Promise<void> {
  const { store, caller, signal } = chat;
  const unsettled = await unsettledIn(chat);
  if (unsettled.some(({ id, status }) => id !== runId || status === 'parked')) throw busy();
  if (unsettled.length === 0) return;
  const run = { tenant: caller.tenant, runId };
  await abort(store, run, caller.principal.id);
  if (!(await waitForSubmission(store, run, { signal })).settlement) throw busy();
}

/** Admits an edit of a message that the log has, or a request for another answer to it. */
async function redo(chat: Chat, message: ChatMessage, { trigger, model }: ChatBody) {
  const { store, registry, caller, agent, thread } = chat;
  const repeats = trigger === 'regenerate-message';
  const seen = await locate(chat, message.id);
  if (!seen) return undefined;
  const input = repeats ? seen.input.payload : inputIn(message, agent.inputSchema);
  const attachments = repeats ? undefined : seen.input.elements;
  const named = repeats ? undefined : await filesIn(chat, message);
  const request = identify(
    { agent: agent.id, input, model, attachments, files: named },
    { ...caller, ...thread },
  );
  // An input that the log has was guarded as it came.
  const admission = await (repeats
    ? checkAdmission(registry, request)
    : admissionFrom(store, registry, request));
  // Checked first, so that a refused edit does not abort the running answer.
  planRewind(seen, repeats);
  const refused = await refusalOfWork(store, caller);
  if (refused) throw refused;
  await stopAnswering(chat, seen.exchange.runId);

  const stopped = await locate(chat, message.id);
  if (!stopped) throw busy();
  const { lastOffset } = stopped;
  const rewind = planRewind(stopped, repeats);
  return withThread(store, 'admit', thread, async (locked) => {
    requireControl(caller, locked.row);
    if (locked.row.lastOffset !== lastOffset || locked.row.laneHolder !== null) throw busy();
    const idempotencyKey = keyFor(message.id, lastOffset);
    return admitInto(locked, { ...admission, idempotencyKey, rewind }, { limits: registry.limits });
  });
}

/** Admits a user's message, and returns its Submission's id. The same message sent again gets the same one. */
export async function submitMessage(
  chat: Chat,
  message: ChatMessage,
  {
    model,
    attachments,
    frontEndTools,
  }: Pick<ChatBody, 'model'> & Pick<Admission, 'attachments' | 'frontEndTools'>,
): Promise<string> {
  const { store, registry, caller, agent, thread } = chat;
  const input = inputIn(message, agent.inputSchema);
  const submission = { agent: agent.id, input, model, attachments, files: await filesIn(chat, message) };
  const how = { ...caller, ...thread, idempotencyKey: keyFor(message.id), frontEndTools };
  return (await submit(store, registry, submission, how)).submissionId;
}

/** Admits a new message, an edit or a request for another answer, and returns its Submission's id. */
export async function acceptMessage(chat: Chat, message: ChatMessage, body: ChatBody): Promise<string> {
  const isRedo = body.trigger === 'regenerate-message' || body.messageId === message.id;
  // An app's Retry button regenerates a message that may never have arrived.
  const redone = isRedo ? await redo(chat, message, body) : undefined;
  return redone?.submissionId ?? submitMessage(chat, message, { model: body.model });
}

/** How much of the assistant message a client already has when it answers approvals. */
export interface Continuation {
  offset: number;
  toolCallIds: string[];
  /** Its cards, each with the answer that stands, whoever gave it. */
  cards: { approvalId: string; toolCallId: string; approved: boolean }[];
}

const Metadata = z.object({ offset: z.int() });

/**
 * Records an assistant message's outputs of Client Tools, and the answers on its cards. Only a Request's id and the answer are taken from it: what
 * is approved is the call as the log has it.
 */
export async function acceptApprovals(chat: Chat, message: ChatMessage) {
  const { store, registry, caller, thread } = chat;
  const answers = new Map(
    message.parts.flatMap(({ state, approval }) =>
      state === 'approval-responded' && approval ? [[approval.id, approval] as const] : [],
    ),
  );
  const asked: RequestRow[] = [];
  for (const id of answers.keys()) {
    const request = await visibleRequest(store.db, caller, id);
    if (request.rootId !== thread.threadId || request.kind !== 'approval')
      throw new PerdureError('not_found', `This chat has no approval ${JSON.stringify(id)}`);
    asked.push(request);
  }
  const lastOutput = await acceptOutputs(chat, message);
  const last = asked.at(-1) ?? lastOutput;
  if (!last) throw refusal("Must end with a user's message, or answer an approval or a Client Tool's call");

  const offset =
    Metadata.safeParse(message.metadata).data?.offset ?? (await getThread(store.db, thread)).lastOffset;
  const cards: Continuation['cards'] = [];
  for (const request of asked) {
    const { approved, reason } = answers.get(request.id)!;
    const payload = toJson({ approved, reason: reason ?? undefined });
    // One that was closed meanwhile is no error: the stream shows what became of its call.
    const { response } =
      request.status === 'open'
        ? await respondAs(store, registry, { ...caller, requestId: request.id, payload })
        : { response: responseOf(request) };
    const standing = response?.payload as ApprovalAnswer | null | undefined;
    cards.push({ approvalId: request.id, toolCallId: request.callId, approved: standing?.approved === true });
  }
  const run = await outermostRun(store.db, { tenant: caller.tenant, runId: last.submissionId });
  const toolCallIds = message.parts.flatMap(({ toolCallId }) => toolCallId ?? []);
  return { run, continuation: { offset, toolCallIds, cards } };
}
