import type { UIMessageChunk } from 'ai';
import type { PartData } from '../../shared/live/live-part.js';
import type { RequestView } from '../../shared/requests/request.js';
import { builtIn } from '../../shared/trace/events.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { followSubmission } from '../../store/live/follow-submission.js';
import { LiveCursor } from '../../store/live/live-cursor.js';
import { isTaken } from '../takeover/index.js';
import { replayed, type AnswerChunks } from './answer-chunks.js';
import type { Chat } from './chat.js';
import { forThisApp } from './client-calls.js';
import { exchangesOf, isRootInput } from './exchanges.js';
import { pageOfSections, readSections } from './sections.js';

/** The part itself, or, for a regenerated answer's input, the parts of the earlier answer that it keeps. */
async function withKept(chat: Chat, part: PartData): Promise<Iterable<PartData>> {
  const event = part.type === 'event' ? builtIn(part.event) : undefined;
  if (!event || !isRootInput(event) || !event.rewind?.repeats) return [part];
  const { sections } = await pageOfSections(chat, { limit: 1 }, event.offset);
  for await (const events of readSections(chat, sections.slice(-1), event.offset))
    return replayed(exchangesOf(events).at(-1)!.events);
  return [];
}

/** Whether the Thread takes new messages while a Run waits for these, which the reader may know nothing of. */
async function goesOnWithout(chat: Chat, awaited: Pick<RequestView, 'blocking'>[]): Promise<boolean> {
  if (awaited.length === 0) return false;
  return awaited.every(({ blocking }) => blocking === false) || isTaken(chat.store.db, chat.thread);
}

interface Following {
  run: SubmissionRow;
  /** The offset through which the client has the answer. Chunks up to there are given as no news. */
  seen: number;
  send: (chunks: Iterable<UIMessageChunk> | AsyncIterable<UIMessageChunk>, isNews?: boolean) => Promise<void>;
  /** Whether the stream must end at these open Requests, so that the client can answer them. */
  endsAt: (open: RequestView[]) => boolean | Promise<boolean>;
}

/** Gives a Run's chunks from its start, as the caller may see them. Returns true if it stopped at open Requests. */
export async function followAnswer(chat: Chat, answer: AnswerChunks, { run, seen, send, endsAt }: Following) {
  const { store, signal, sight } = chat;
  let isPaused = false;
  async function onRequests(awaited: RequestView[], all: Pick<RequestView, 'blocking'>[]) {
    const open = await forThisApp(chat, run, awaited);
    isPaused = await endsAt(open);
    await send(answer.calls.ask(open));
    if (isPaused || open.some(({ kind }) => kind === 'client_tool')) return isPaused;
    isPaused = await goesOnWithout(chat, all);
    if (isPaused) await send(answer.setAside());
    return isPaused;
  }
  for await (const live of followSubmission(store, run, { signal, sight, onRequests })) {
    const isNews = live.type === 'event' ? live.event.offset > seen : new LiveCursor(live.id).offset >= seen;
    for (const part of await withKept(chat, live)) await send(answer.take(part), isNews);
  }
  return isPaused;
}
