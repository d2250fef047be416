import { hasRole } from '../../shared/access/roles.js';
import { PerdureError } from '../../shared/errors.js';
import type { ThreadRow } from '../../store/database/tables.js';
import { importThread, isBlank, MAX_MESSAGES } from '../import/index.js';
import { refusal, type ChatBody, type ChatMessage } from './body.js';
import type { Chat } from './chat.js';

/** Whether a user was answered. A page's own greeting is no conversation, and nor is a message that was refused. */
function isConversation(messages: ChatBody['messages']): boolean {
  const asked = messages.findIndex(({ role }) => role === 'user');
  const answers = messages.slice(asked + 1).filter(({ role }) => role === 'assistant');
  return asked >= 0 && answers.some(({ parts }) => !Array.isArray(parts) || parts.length > 0);
}

/** Makes a conversation that began elsewhere its Thread's history, so that the model does not answer without it. */
export async function importEarlier(
  chat: Chat,
  row: ThreadRow | undefined,
  body: ChatBody,
  { id }: ChatMessage,
) {
  const { store, caller, thread, agent, logger } = chat;
  const messages = body.messages.slice(
    0,
    body.messages.findLastIndex((message) => message.id === id),
  );
  if (messages.length === 0 || (row && !(await isBlank(store.db, row)))) return;
  if (!isConversation(messages)) {
    const roles = ['system', 'user', 'assistant'].filter((role) =>
      messages.some((each) => each.role === role),
    );
    return logger.info(
      { ...thread, roles },
      "A new chat's earlier messages hold no answer, so the model does not read them",
    );
  }
  // A customer could write the agent's earlier promises, and its tools' results.
  if (!hasRole(caller, 'operator'))
    throw new PerdureError(
      'forbidden',
      'This chat has earlier messages that its Thread lacks. Start a new chat, or have your server import them with POST /v1/threads/{threadId}/import',
    );
  if (messages.length > MAX_MESSAGES) throw refusal(`At most ${MAX_MESSAGES} earlier messages are imported`);
  const { leftOut } = await importThread(chat, {
    ...caller,
    ...thread,
    agent: agent.id,
    messages,
    ownerId: row?.ownerId,
  });
  const kinds = [...new Set(leftOut.map(({ what }) => what))];
  if (kinds.length > 0)
    logger.warn({ ...thread, kinds }, "Parts of a chat's earlier messages were not imported");
}
