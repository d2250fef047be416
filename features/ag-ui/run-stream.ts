import type { UIMessageChunk } from 'ai';
import { openEventStream } from '../../api/http/event-stream.js';
import type { RequestView } from '../../shared/requests/request.js';
import type { Settlement } from '../../shared/trace/settlement.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { AnswerChunks, answerId, followAnswer, type Chat } from '../chat/index.js';
import { AnswerEvents, type Page } from './answer-events.js';
import { asInterrupt, isInterrupt } from './interrupts.js';
import { PROTOCOL_VERSION, type AgUiEvent, type Interrupt, type Message, type RunInput } from './protocol.js';

/** How far an answer came: to its Settlement, or to what it waits for. */
interface Stop {
  settlement?: Settlement;
  interrupts: Interrupt[];
  /** The calls that the page is to run. */
  pending: RequestView[];
}

function lastEvent({ threadId, runId }: RunInput, { settlement, interrupts, pending }: Stop): AgUiEvent {
  const finished = { type: 'RUN_FINISHED' as const, threadId, runId };
  // Calls first, as they expire soon. The next run ends at any interrupt that is still open.
  if (pending.length > 0)
    return {
      ...finished,
      outcome: { type: 'success', pendingToolCallIds: pending.map(({ callId }) => callId) },
    };
  if (interrupts.length > 0) return { ...finished, outcome: { type: 'interrupt', interrupts } };
  if (!settlement) return { ...finished, outcome: { type: 'success' } };
  if (settlement.failure) return { type: 'RUN_ERROR', ...settlement.failure };
  if (settlement.outcome === 'aborted') return { ...finished, outcome: { type: 'cancelled' } };
  const { promptTokens, completionTokens, totalTokens, cachedTokens } =
    settlement.treeUsage ?? settlement.usage;
  const usage = {
    inputTokens: promptTokens,
    outputTokens: completionTokens,
    totalTokens,
    cachedInputTokens: cachedTokens,
  };
  return {
    ...finished,
    outcome: { type: 'success' },
    result: settlement.output ?? undefined,
    usage: [usage],
  };
}

/** The reply to one request: one run, as AG-UI counts them. */
export class RunStream {
  private readonly stream;
  /** The messages that this stream has begun. The history may have had one whose end comes later. */
  private readonly begun = new Set<string>();
  private waitsForOthers = false;

  constructor(
    private readonly chat: Chat,
    private readonly input: RunInput,
    private readonly page: Page,
  ) {
    this.stream = openEventStream(chat.response, chat.signal);
  }

  /** Sends the snapshots, then each Run's answer from the offset `seen`, until one waits for this caller. */
  async send({ snapshots, runs, seen }: { snapshots: Message[][]; runs: SubmissionRow[]; seen: number }) {
    const { threadId, runId } = this.input;
    await this.emit([{ type: 'RUN_STARTED', threadId, runId, protocolVersion: PROTOCOL_VERSION }]);
    await this.emit(snapshots.map((messages) => ({ type: 'MESSAGES_SNAPSHOT', messages })));
    let stop: Stop | undefined = { interrupts: [], pending: [] };
    for (const run of runs) {
      stop = await this.sendAnswer(run, seen);
      // A clean end would pass for a whole answer.
      if (!stop) return void this.chat.response.destroy();
      if (stop.interrupts.length + stop.pending.length > 0) break;
    }
    await this.emit([lastEvent(this.input, stop)]);
    this.stream.end();
  }

  private async sendAnswer(run: SubmissionRow, seen: number): Promise<Stop | undefined> {
    const chunks = new AnswerChunks(this.chat, true);
    const answer = new AnswerEvents(answerId(run.id), this.page);
    const stop: Stop = { interrupts: [], pending: [] };
    const send = async (given: Iterable<UIMessageChunk> | AsyncIterable<UIMessageChunk>, isNews = true) => {
      for await (const chunk of given) {
        const events = this.eventsFor(answer, chunk, isNews);
        if (isNews) await this.emit(events);
      }
    };
    const endsAt = (open: RequestView[]) => this.sortRequests(open, stop);
    const isPaused = await followAnswer(this.chat, chunks, { run, seen, send, endsAt });
    const { settlement } = chunks;
    if (!isPaused && !settlement) return undefined;
    await send(chunks.end());
    for (const { callId: toolCallId, tool: toolName, arguments: input } of stop.pending)
      await this.emit(answer.call({ toolCallId, toolName, input }));
    if (settlement?.failure) await this.emit(answer.failed(settlement.failure));
    return { ...stop, settlement };
  }

  private eventsFor(answer: AnswerEvents, chunk: UIMessageChunk, isNews: boolean): AgUiEvent[] {
    const { view } = this.page;
    if ((chunk.type as string) !== 'reset-step') {
      const events = [...answer.take(chunk)];
      const isKnown =
        chunk.type === 'tool-input-available' &&
        view.argumentsOf(chunk.toolCallId) === JSON.stringify(chunk.input);
      return isKnown ? [] : events;
    }
    const { events, messageIds } = answer.retract();
    if (!isNews || messageIds.length === 0) return events;
    // AG-UI takes a message back only by a snapshot without it. One with no activity leaves the client's as it is.
    for (const id of messageIds) view.retract(id);
    const messages = view.messages.filter(({ role }) => role !== 'activity');
    return [...events, { type: 'MESSAGES_SNAPSHOT', messages }];
  }

  /** Puts in `stop` what this caller must answer, and tells it of the rest. Returns whether there is any of the first. */
  private async sortRequests(open: RequestView[], stop: Stop): Promise<boolean> {
    const others: Interrupt[] = [];
    for (const request of open) {
      if (request.kind === 'client_tool') stop.pending.push(request);
      else if (isInterrupt(this.chat, request)) stop.interrupts.push(asInterrupt(request));
      else others.push(asInterrupt(request));
    }
    if (others.length > 0 || this.waitsForOthers)
      await this.emit([{ type: 'CUSTOM', name: 'perdure.waiting', value: others }]);
    this.waitsForOthers = others.length > 0;
    return stop.interrupts.length + stop.pending.length > 0;
  }

  private async emit(events: Iterable<AgUiEvent>): Promise<void> {
    for (const event of events) {
      if ('messageId' in event && event.type.endsWith('_START')) this.begun.add(event.messageId);
      if ('messageId' in event && event.type.endsWith('_END') && !this.begun.has(event.messageId)) continue;
      this.page.view.apply(event);
      await this.stream.sendLine(JSON.stringify(event));
    }
  }
}
