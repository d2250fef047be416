import type { RouteCall } from '../../api/http/route.js';
import { withoutHeldText } from '../../shared/access/for-customers.js';
import type { Sight } from '../../shared/access/sight.js';
import { PerdureError } from '../../shared/errors.js';
import { findAgent, onlyListed } from '../../shared/submissions/submission.js';
import { checkThreadAccess } from '../../store/access/thread-access.js';
import type { ThreadRow } from '../../store/database/tables.js';
import { isPastSettlement } from '../../store/live/follow-submission.js';
import { selectThread } from '../../store/log/thread-log.js';
import { selectSubmissions } from '../../store/submissions/ledger.js';
import { unsettledIn, type Chat } from './chat.js';

/** Access is checked after the Thread is read: until then, someone else could have opened it. */
export async function openChat(
  call: RouteCall<{ agentId: string }>,
  threadId: string,
  to: 'read' | 'submit',
) {
  const { store, registry, caller, params, request } = call;
  const thread = { tenant: caller.tenant, threadId };
  const row = await selectThread(store.db, thread).executeTakeFirst();
  await checkThreadAccess(store.db, caller, threadId, to);
  const agent = findAgent(onlyListed(registry), params.agentId);
  if (row && row.agentId !== agent.id)
    throw new PerdureError('conflict', `This Thread belongs to the agent "${row.agentId}"`);
  const filesUrl = `${request.baseUrl}/v1/threads/${encodeURIComponent(threadId)}/files`;
  // A chat is what customers read, and cannot take text back. Even staff wait there for the output guard.
  const sight: Sight = { ...call.sight, draft: (whole) => call.sight.draft(withoutHeldText(whole)) };
  const chat: Chat = { ...call, sight, agent, thread, filesUrl };
  return { chat, row };
}

/** Oldest first. An earlier message that is parked is whole in the history, and must not hide the latest answer. */
export const runsUnderWay = async (chat: Chat, { lastPosition }: ThreadRow) =>
  (await unsettledIn(chat)).filter(
    ({ status, position }) => status !== 'parked' || position === lastPosition,
  );

/** The latest Run, unless a history that reached the offset `after` has had its end. */
export async function endedSince({ store, thread }: Chat, after: number | undefined) {
  if (after === undefined) return undefined;
  const begun = selectSubmissions(store.db, thread).where('epoch', 'is not', null);
  const latest = await begun.clearOrderBy().orderBy('position', 'desc').limit(1).executeTakeFirst();
  return latest && !(await isPastSettlement(store.db, latest, `${after}`)) ? latest : undefined;
}
