// Client Tools in a chat: `onToolCall` gets a call once its Request is open, and `addToolOutput` answers that.
import { PerdureError } from '../../shared/errors.js';
import type { Json } from '../../shared/json.js';
import { requestIdOf, type RequestView } from '../../shared/requests/request.js';
import { clip } from '../../shared/text.js';
import { CLIENT_ERROR_LIMIT, CLIENT_QUESTION } from '../../shared/tools/client-answer.js';
import { respondAs } from '../../store/access/request-access.js';
import type { RequestRow, SubmissionRow } from '../../store/database/tables.js';
import { awaitedRequests } from '../../store/live/follow-submission.js';
import { getThread } from '../../store/log/thread-log.js';
import { selectRequests } from '../../store/requests/request-rows.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import type { ChatMessage } from './body.js';
import type { Chat } from './chat.js';

/** The most tool parts of a message that are looked at, from its end. */
const MAX_PARTS = 1000;

const MOVED_ON =
  'The user wrote again before their app sent a result. It is not known whether it ran the call.';

const isClientCall = ({ kind }: RequestView) => kind === 'client_tool';

/** A Request that has expired, or that another tab has answered, is no error: the stream shows what stands. */
export async function answerIfOpen(
  { store, registry, caller }: Chat,
  requestId: string,
  payload: Json,
): Promise<void> {
  try {
    await respondAs(store, registry, { ...caller, requestId, payload });
  } catch (error) {
    if (!(error instanceof PerdureError) || error.code !== 'conflict') throw error;
  }
}

/** Leaves out Client Tools' calls for staff who look at someone else's chat, or their browser would run them. */
export async function forThisApp(
  chat: Chat,
  run: SubmissionRow,
  open: RequestView[],
): Promise<RequestView[]> {
  const { id } = chat.caller.principal;
  if (run.principalId === id || !open.some(isClientCall)) return open;
  const { ownerId } = await getThread(chat.store.db, chat.thread);
  return ownerId === id ? open : open.filter((request) => !isClientCall(request));
}

function answersIn({ parts }: ChatMessage): Map<string, Json> {
  const answers = new Map<string, Json>();
  for (const { toolCallId, state, output, errorText } of parts) {
    if (toolCallId === undefined) continue;
    const id = requestIdOf(toolCallId, CLIENT_QUESTION);
    if (state === 'output-available') answers.set(id, { output: (output as Json | undefined) ?? null });
    if (state === 'output-error')
      answers.set(id, { error: clip(typeof errorText === 'string' ? errorText : '', CLIENT_ERROR_LIMIT) });
  }
  return answers;
}

/**
 * Records the outputs that a message gives for open calls of Client Tools. What it says of any other call is
 * ignored. Returns the Request of its last such call, whether or not that was still open.
 */
export async function acceptOutputs(chat: Chat, message: ChatMessage): Promise<RequestRow | undefined> {
  const answers = answersIn(message);
  if (answers.size === 0) return undefined;
  const asked = await selectRequests(chat.store.db, chat.thread.tenant)
    .where('id', 'in', [...answers.keys()].slice(-MAX_PARTS))
    .where('rootId', '=', chat.thread.threadId)
    .orderBy('openedAt')
    .execute();
  for (const { id, status } of asked) if (status === 'open') await answerIfOpen(chat, id, answers.get(id)!);
  return asked.at(-1);
}

/** The SDK sends outputs only from a chat's last message, so a new message would wait for them until they expire. */
export async function skipClientCalls(chat: Chat, next: SubmissionRow): Promise<void> {
  if (next.status !== 'queued') return;
  const { db } = chat.store;
  const { laneHolder } = await getThread(db, chat.thread);
  if (laneHolder === null || laneHolder === next.id) return;
  const holder = await getSubmission(db, { tenant: next.tenant, runId: laneHolder });
  for (const request of await forThisApp(chat, holder, await awaitedRequests(db, holder, chat.sight)))
    if (isClientCall(request)) await answerIfOpen(chat, request.id, { error: MOVED_ON });
}
