import type { UIMessageChunk } from 'ai';
import { historyOf, type Chat, type ChatMessage } from '../chat/index.js';
import { AnswerEvents, type Page } from './answer-events.js';
import { ClientView } from './client-view.js';
import type { Message } from './protocol.js';

type Part = ChatMessage['parts'][number];

function contentPart({ type, text, url, mediaType, filename }: Part) {
  if (type === 'text') return { type, text };
  const source = { type: 'url', value: url, mimeType: mediaType };
  return {
    type: String(mediaType).startsWith('image/') ? 'image' : 'document',
    source,
    metadata: { filename },
  };
}

export function asUserMessage({ id, parts }: ChatMessage): Message {
  const isText = parts.every(({ type }) => type === 'text');
  return {
    id,
    role: 'user',
    content: isText ? parts.map(({ text }) => text).join('') : parts.map(contentPart),
  };
}

/** The chunks that a part was made of. */
function chunksOf(part: Part): object[] {
  const { type, toolCallId, state } = part;
  if (type === 'text' || type === 'reasoning')
    return [
      { type: `${type}-start` },
      { type: `${type}-delta`, delta: part.text },
      { type: `${type}-end`, providerMetadata: part.providerMetadata },
    ];
  if (toolCallId === undefined) return [part];
  const call = { ...part, type: 'tool-input-available', toolName: type.slice('tool-'.length) };
  return state?.startsWith('output-') ? [call, { ...part, type: `tool-${state}` }] : [call];
}

function addAnswer(history: ClientView, { id, parts, metadata }: ChatMessage, page: Page): void {
  const { staff, failure } = (metadata ?? {}) as { staff?: { name: string | null }; failure?: object };
  const answer = new AnswerEvents(id, page, staff?.name ?? undefined);
  for (const part of parts) {
    for (const chunk of chunksOf(part) as UIMessageChunk[])
      for (const event of answer.take(chunk)) history.apply(event);
    // The result that this request brings is not in the log yet.
    const brought =
      part.toolCallId && !history.resultOf(part.toolCallId) && page.view.resultOf(part.toolCallId);
    if (brought) history.add(brought);
  }
  if (failure) for (const event of answer.failed(failure)) history.apply(event);
}

/** The chat's history as AG-UI's messages, and the offset that they reach. `limit` counts the latest answers. */
export async function readHistory(chat: Chat, page: Page, limit?: number) {
  const history = new ClientView();
  const reading = historyOf(chat, { limit });
  let step = await reading.next();
  while (!step.done) {
    if (step.value.role === 'user') history.add(asUserMessage(step.value));
    else addAnswer(history, step.value, page);
    step = await reading.next();
  }
  return { messages: history.messages, offset: step.value.offset };
}

/** A client sends no activity back, and the result of a call of its own is as it wrote it. */
const comparable = (messages: Message[]) =>
  messages
    .filter(({ role, content }) => role !== 'activity' && !(role === 'reasoning' && content === ''))
    .map(({ id, role, content, toolCalls }) => {
      const calls = toolCalls?.map((call) => `${call.id} ${call.function.arguments}`).sort() ?? [];
      return JSON.stringify([id, role === 'tool' || !content ? '' : content, calls]);
    });

/** Whether a client's messages end as the Thread does. Calls end in any order, so the order is not compared. */
export function endsWith(held: Message[], latest: Message[]): boolean {
  const expected = comparable(latest).sort();
  const ending = comparable(held).slice(-expected.length).sort();
  return ending.join() === expected.join();
}

/**
 * The snapshots that make a client's messages these. A client adds what is new to it at the end, so if anything must go
 * between its own, a first snapshot cuts them back to there.
 */
export function snapshotsFor(held: Message[], messages: Message[]): Message[][] {
  const ids = new Set(messages.map(({ id }) => id));
  const kept = held.filter(({ id }) => ids.has(id));
  const sent = messages.filter(({ role }) => role !== 'activity');
  const differsAt = kept.findIndex(({ id }, index) => id !== sent[index]?.id);
  // A client keeps reasoning that a snapshot leaves out, and the next try would be added to it.
  const stale = held.filter(({ id, role }) => role === 'reasoning' && !ids.has(id));
  const whole = [...messages, ...stale.map((message) => ({ ...message, content: '' }))];
  return differsAt < 0 ? [whole] : [sent.slice(0, differsAt), whole];
}
