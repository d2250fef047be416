import { z } from 'zod';
import { parseInput } from '../../shared/errors.js';
import { defineRoute, Offset, optionalPageSize } from '../../api/http/route.js';
import { sendThreadList } from '../../api/http/thread-list.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import { acceptApprovals, acceptMessage } from './accept.js';
import { ChatBody, ChatMessage } from './body.js';
import { endedSince, openChat, runsUnderWay } from './open-chat.js';
import { skipClientCalls } from './client-calls.js';
import { takeEarlier } from './earlier-messages.js';
import { stopChat } from './stop.js';
import { historyOf } from './history.js';
import { refuseIfAnswerWasLost } from './lost-answers.js';
import { readChatJson } from './read-body.js';
import { streamStaffMessages } from './staff-messages.js';
import { streamAnswer } from './stream-answer.js';

// `useChat` sends the query of its `api` both with a message and when it resumes.
const Protocol = z.object({
  resetStep: z
    .stringbool()
    .default(false)
    .describe('The client knows the chunk `reset-step`, as `ai` 7.1.5 does.'),
  after: z.coerce
    .number()
    .int()
    .min(0)
    .optional()
    .describe("The history's `offset`. On resuming, an answer that has ended since is sent too."),
});
const Chunk = z.looseObject({ type: z.string() }).describe("A chunk of the AI SDK's UI message stream.");

/** The one message that a request is about: the one that it names, or else the last. */
function messageIn({ messages, messageId }: ChatBody): ChatMessage {
  const named = messages.findLastIndex(({ id }) => id === messageId);
  const index = messageId && named >= 0 ? named : messages.length - 1;
  return parseInput(ChatMessage, messages[index], `messages.${index}`);
}

export const chatRoutes = [
  defineRoute('POST /v1/agents/{agentId}/chat', {
    summary: "Send a message or an approval from the AI SDK's `useChat`, and stream the answer",
    query: Protocol,
    body: ChatBody,
    readBody: readChatJson,
    reply: Chunk,
    produces: ['text/event-stream'],
    async handle(call) {
      const { store, caller, body, query } = call;
      const message = messageIn(body);
      const canReset = query.resetStep;
      // An approver need not be one who may submit.
      const { chat, row } = await openChat(call, body.id, message.role === 'user' ? 'submit' : 'read');
      if (message.role !== 'user')
        return streamAnswer(chat, { ...(await acceptApprovals(chat, message)), canReset });
      await refuseIfAnswerWasLost(chat, body);
      await takeEarlier(chat, row, body, message);
      const runId = await acceptMessage(chat, message, body);
      const run = await getSubmission(store.db, { tenant: caller.tenant, runId });
      await skipClientCalls(chat, run);
      return streamAnswer(chat, { run, canReset });
    },
  }),
  defineRoute('GET /v1/agents/{agentId}/chat/{threadId}', {
    summary: "Read a Thread as the AI SDK's UI messages",
    query: z.object({
      limit: optionalPageSize.describe(
        'How many of the latest answers, each with its messages. Default: all.',
      ),
      before: Offset.min(2).optional().describe('The `next` of the page that follows.'),
    }),
    reply: z.object({ messages: z.array(ChatMessage), offset: z.int(), next: z.int().nullable() }),
    async handle(call) {
      const { chat, row } = await openChat(call, call.params.threadId, 'read');
      if (!row) return { messages: [], offset: 0, next: null };
      return sendThreadList(call, row, 'messages', historyOf(chat, call.query));
    },
  }),
  defineRoute('GET /v1/agents/{agentId}/chat/{threadId}/stream', {
    summary: 'Stream the answer that is under way from its start, or answer 204 if there is none',
    query: Protocol,
    reply: Chunk,
    produces: ['text/event-stream'],
    async handle(call) {
      const { params, query, response } = call;
      const { chat, row } = await openChat(call, params.threadId, 'read');
      const unsettled = row ? await runsUnderWay(chat, row) : [];
      const run =
        unsettled.find(({ status }) => status === 'waiting') ??
        unsettled.at(-1) ??
        (row && (await endedSince(chat, query.after)));
      if (!run) return void response.status(204).end();
      return streamAnswer(chat, { run, canReset: query.resetStep });
    },
  }),
  defineRoute('GET /v1/agents/{agentId}/chat/{threadId}/staff', {
    summary: 'Follow what staff write in a chat, and their coming and going, as UI messages',
    query: z.object({ after: Offset.default(0).describe("The history's `offset`.") }),
    headers: z.object({ 'Last-Event-ID': Offset.optional() }),
    reply: ChatMessage,
    produces: ['text/event-stream'],
    async handle(call) {
      const { chat } = await openChat(call, call.params.threadId, 'read');
      const after = call.request.get('last-event-id') || call.query.after;
      return streamStaffMessages(chat, parseInput(Offset, after, 'Last-Event-ID'));
    },
  }),
  defineRoute('POST /v1/agents/{agentId}/chat/{threadId}/stop', {
    summary: "Abort a Thread's unsettled work, but for Runs that wait in the background for a person",
    role: 'submitter',
    status: 202,
    reply: z.object({}),
    async handle(call) {
      const { chat, row } = await openChat(call, call.params.threadId, 'submit');
      if (row) await stopChat(chat);
      return {};
    },
  }),
];
