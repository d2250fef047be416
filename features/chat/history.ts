import type { UIMessageChunk } from 'ai';
import type { FileRef } from '../../shared/files/file.js';
import { asText, type Json } from '../../shared/json.js';
import type { ThreadEvent } from '../../shared/trace/events.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { awaitedRequests, offsetOfBatch } from '../../store/live/follow-submission.js';
import { getThread } from '../../store/log/thread-log.js';
import { readInput, selectSubmissions } from '../../store/submissions/ledger.js';
import { isImported } from '../import/index.js';
import { AnswerChunks, replayed } from './answer-chunks.js';
import type { ChatMessage } from './body.js';
import { answerId, chatParts, messageIds, unsettledIn, type Chat } from './chat.js';
import { exchangesOf, messagesIn, type Exchange } from './exchanges.js';
import { pageOfSections, readSections } from './sections.js';
import { staffMessage } from './staff-messages.js';

type Part = { type: string; [field: string]: unknown };

/**
 * A message's parts, as the SDK's client builds them from these chunks, less the retracted ones. The SDK's own
 * reader copies the whole message for every chunk.
 */
export function foldParts(chunks: UIMessageChunk[]): Part[] {
  const parts = new Set<Part>();
  const open = new Map<string, Part>();
  const add = (part: Part, key = '') => {
    parts.add(part);
    open.set(key, part);
  };
  const update = (key: string, fields: object) => Object.assign(open.get(key)!, fields);

  for (const chunk of chunks) {
    const kind = chunk.type.split('-')[0]!;
    const key = `${kind} ${'toolCallId' in chunk ? chunk.toolCallId : 'id' in chunk ? chunk.id : ''}`;
    switch (chunk.type) {
      case 'start-step':
        add({ type: 'step-start' });
        break;
      case 'text-start':
      case 'reasoning-start':
        add({ type: kind, text: '', state: 'done' }, key);
        break;
      case 'text-delta':
      case 'reasoning-delta':
        update(key, { text: (open.get(key)!.text as string) + chunk.delta });
        break;
      case 'text-end':
      case 'reasoning-end':
        if (chunk.providerMetadata?.perdure?.retracted) parts.delete(open.get(key)!);
        update(key, { providerMetadata: chunk.providerMetadata });
        break;
      case 'tool-input-available': {
        const { toolName, toolCallId, input } = chunk;
        add({ type: `tool-${toolName}`, toolCallId, state: 'input-available', input }, key);
        break;
      }
      case 'tool-approval-request':
        update(key, { state: 'approval-requested', approval: { id: chunk.approvalId } });
        break;
      case 'tool-output-denied':
        update(key, {
          state: 'output-denied',
          approval: { ...(open.get(key)!.approval as object), approved: false },
        });
        break;
      case 'tool-output-available': {
        const { output, preliminary } = chunk;
        update(key, { state: 'output-available', output, preliminary, errorText: undefined });
        break;
      }
      case 'tool-output-error':
        update(key, {
          state: 'output-error',
          errorText: chunk.errorText,
          output: undefined,
          preliminary: undefined,
        });
        break;
      default:
        if ('transient' in chunk && chunk.transient) break;
        if (kind === 'source' || kind === 'file' || kind === 'data') add({ ...chunk });
    }
  }
  return [...parts];
}

export function userMessage(chat: Chat, id: string, input: Json, files?: FileRef[]): ChatMessage {
  const written = files && input === '' ? [] : [{ type: 'text', text: asText(input) }];
  return { id, role: 'user', parts: [...chatParts(chat, files), ...written] };
}

/** `run` is the Exchange's Submission, if it has not settled. */
async function answerIn(chat: Chat, { runId, events }: Exchange, run?: SubmissionRow): Promise<ChatMessage> {
  const answer = new AnswerChunks(chat);
  const chunks: UIMessageChunk[] = [];
  for (const part of replayed(events)) for await (const chunk of answer.take(part)) chunks.push(chunk);
  if (run && !answer.settlement) {
    const awaited = await awaitedRequests(chat.store.db, run, chat.sight);
    chunks.push(...answer.calls.ask(awaited.map(chat.sight.request)));
  }
  for await (const chunk of answer.end()) chunks.push(chunk);
  const metadata = answer.metadata(runId);
  return { id: answerId(runId), role: 'assistant', metadata, parts: foldParts(chunks) };
}

/** It was left to staff, or imported. */
const mayLackAnswer = ({ events }: Exchange) =>
  events.some(
    (event) =>
      event.type === 'finished' && (event.settlement?.finishReason === 'taken-over' || isImported(event)),
  );

async function hasBegun({ store }: Chat, row: SubmissionRow, offset: number): Promise<boolean> {
  const start = row.epoch === null ? undefined : await offsetOfBatch(store.db, row, `${row.id}/0`);
  return start !== undefined && start <= offset;
}

/** The message and the failed answer of a Submission that failed before its input reached the log. */
async function* failedStart(chat: Chat, event: ThreadEvent, idOf: ReturnType<typeof messageIds>) {
  if (event.type !== 'failure' || !event.settlement || event.settlement.joinedTo || event.runId === null)
    return;
  const { db } = chat.store;
  // A fork has its source's events, but not its Submissions.
  const row = await selectSubmissions(db, chat.thread).where('id', '=', event.runId).executeTakeFirst();
  if (!row || row.retriedBy || (await hasBegun(chat, row, event.offset))) return;
  const { input, from, files, rewind } = await readInput(db, row);
  if (from?.framework) return;
  if (!rewind) yield userMessage(chat, await idOf(row.id), input, files);
  yield await answerIn(chat, { runId: row.id, events: [event] });
}

/** Whether the answer of a waiting Run has an open card, or a call that waits for no question and so for the app. */
function awaitsSdk({ parts }: ChatMessage): boolean {
  if (parts.some(({ state }) => state === 'approval-requested')) return true;
  return (
    parts.some(({ state }) => state === 'input-available') &&
    !parts.some(({ type }) => type === 'data-request')
  );
}

/**
 * The chat's messages as `useChat` takes them, from the log and the ledger alone, read as they are consumed. It returns
 * the offset that they reach, and the `before` of the page that precedes them.
 */
export async function* historyOf(chat: Chat, page: { before?: number; limit?: number }) {
  const { store, thread } = chat;
  // Read before the log, so that a message that leaves the queue meanwhile is in one of them.
  const unsettled = new Map((await unsettledIn(chat)).map((row) => [row.id, row]));
  const { lastOffset: offset } = await getThread(store.db, thread);
  const { sections, next } = await pageOfSections(chat, page, offset);
  const idOf = messageIds(chat);

  const queued = new Map(page.before === undefined ? unsettled : []);
  // It follows the messages that are queued behind it, because the SDK sends only the last message's answers.
  let asking: ChatMessage | undefined;
  for await (const events of readSections(chat, sections, offset)) {
    if (asking) yield asking;
    asking = undefined;
    for (const event of events) if ('submissionId' in event) queued.delete(event.submissionId ?? '');
    for (const exchange of exchangesOf(events)) {
      for (const { submissionId, payload, files } of messagesIn(exchange))
        yield userMessage(chat, await idOf(submissionId), payload, files);
      const run = unsettled.get(exchange.runId);
      const answer = await answerIn(chat, exchange, run);
      if (run?.status === 'waiting' && awaitsSdk(answer)) asking = answer;
      else if (answer.parts.length > 0 || !mayLackAnswer(exchange)) yield answer;
    }
    for (const event of events) {
      const fromStaff = staffMessage(event);
      if (fromStaff) yield fromStaff;
      if (event.type !== 'failure') continue;
      queued.delete(event.runId ?? '');
      yield* failedStart(chat, event, idOf);
    }
  }

  for (const row of queued.values()) {
    if (await hasBegun(chat, row, offset)) continue;
    const { input, from, files, rewind } = await readInput(store.db, row);
    if (!from?.framework && !rewind && chat.sight.shows(from ?? {}))
      yield userMessage(chat, await idOf(row.id), input, files);
  }
  if (asking) yield asking;
  return { offset, next };
}
