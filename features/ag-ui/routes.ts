import { z } from 'zod';
import { defineRoute } from '../../api/http/route.js';
import { controls } from '../../shared/access/roles.js';
import { teamOf } from '../../shared/agents/specialist.js';
import { PerdureError } from '../../shared/errors.js';
import { checkThreadAccess } from '../../store/access/thread-access.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { readInput } from '../../store/submissions/ledger.js';
import { endedSince, openChat, runsUnderWay, userMessage, type Chat } from '../chat/index.js';
import { acceptMessage, acceptResults } from './accept.js';
import type { Page } from './answer-events.js';
import { ClientView } from './client-view.js';
import { asUserMessage, endsWith, readHistory, snapshotsFor } from './history.js';
import { acceptResume } from './interrupts.js';
import { RunInput, type Message } from './protocol.js';
import { RunStream } from './run-stream.js';

/** The tools that a page may run: those that it names, and the agent's Client Tools. */
function pageTools({ registry, agent }: Chat, { tools }: RunInput): Set<string> {
  const own = teamOf(registry.agents, agent.id).flatMap((each) => [...each.tools.values()]);
  return new Set([...(tools ?? []), ...own.filter(({ client }) => client)].map(({ name }) => name));
}

/** The client's last message, if it is a user's that the Thread does not have. */
function newMessage(held: Message[], known: Message[]): Message | undefined {
  const last = held.at(-1);
  return last?.role === 'user' && !known.some(({ id }) => id === last.id) ? last : undefined;
}

/** What the client should hold before its new message. The whole history is read only if the end of its own differs. */
async function catchUp(chat: Chat, page: Page, held: Message[]) {
  const latest = await readHistory(chat, page, 1);
  const message = newMessage(held, latest.messages);
  const earlier = message ? held.slice(0, -1) : held;
  if (endsWith(earlier, latest.messages))
    return { messages: earlier, offset: latest.offset, message, isInSync: true };
  const whole = await readHistory(chat, page);
  return { ...whole, message: newMessage(held, whole.messages), isInSync: false };
}

function newThread(held: Message[]) {
  const asked = held.findIndex(({ role }) => role === 'user');
  // The model would answer without what the user sees above.
  if (asked >= 0 && held.slice(asked).some(({ role }) => role === 'assistant'))
    throw new PerdureError(
      'conflict',
      'This chat has earlier messages that its Thread lacks. Start a new chat, or have your server import them',
    );
  const message = newMessage(held, []);
  return { messages: message ? held.slice(0, -1) : held, offset: 0, message, isInSync: true };
}

/** A message as the Thread has it: a guard may have changed it, and its files are links, which are not sent again. */
async function asStored(chat: Chat, { id }: Message, run: SubmissionRow): Promise<Message> {
  const { input, files } = await readInput(chat.store.db, run);
  return asUserMessage(userMessage(chat, id, input, files));
}

const inLaneOrder = (runs: SubmissionRow[]) =>
  [...new Map(runs.map((run) => [run.id, run])).values()].sort((a, b) => a.position - b.position);

export const agUiRoutes = [
  defineRoute('POST /v1/agents/{agentId}/ag-ui', {
    summary: 'Run an agent for an AG-UI client: take its message, results and answers, and stream the events',
    body: RunInput,
    reply: z.looseObject({ type: z.string() }).describe('An event of AG-UI 1.0.'),
    produces: ['text/event-stream'],
    async handle(call) {
      const { store, caller, body: input } = call;
      const held = input.messages;
      // An approver need not be one who may submit.
      const { chat, row } = await openChat(call, input.threadId, 'read');
      const page = { view: new ClientView(held), tools: pageTools(chat, input) };
      // Read before anything is taken in, so that all that this request leads to is streamed.
      const underWay = row ? await runsUnderWay(chat, row) : [];
      const { message, messages, offset, isInSync } = row ? await catchUp(chat, page, held) : newThread(held);

      // Also to read: meanwhile the Thread may have been erased, and its id taken by someone else.
      await checkThreadAccess(store.db, caller, input.threadId, message ? 'submit' : 'read');
      if (row) await acceptResults(chat, page.view, { hasMessage: message !== undefined });
      const runs = await acceptResume(chat, input.resume ?? []);
      // Whoever reads the Thread only for a Request's sake follows no Run but the one that asks.
      const isOwn = !row || controls(caller, row);
      runs.push(
        ...underWay.filter(({ status }) => (isOwn ? !message || status !== 'parked' : status === 'waiting')),
      );
      if (message) {
        const run = await acceptMessage(chat, message, input);
        messages.push(await asStored(chat, message, run));
        runs.push(run);
      }
      // A client that comes back is told how its Run ended.
      const ended = row && runs.length === 0 && (await endedSince(chat, held.length > 0 ? 0 : offset));

      const isUnchanged = isInSync && (!message || endsWith([message], messages.slice(-1)));
      const snapshots = isUnchanged ? [] : snapshotsFor(held, messages);
      const view = new ClientView(snapshots.at(-1) ?? held);
      const stream = new RunStream(chat, input, { ...page, view });
      return stream.send({ snapshots, runs: ended ? [ended] : inLaneOrder(runs), seen: offset });
    },
  }),
];
