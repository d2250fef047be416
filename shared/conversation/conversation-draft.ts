import type { z } from 'zod';
import { CatalogueDraft } from '../citations/catalogue.js';
import { citedContent, citedText } from '../citations/cited-result.js';
import { inserted } from '../citations/inserted.js';
import { takesHandle } from '../citations/naming-arguments.js';
import { writtenArguments } from '../citations/translate-arguments.js';
import { withoutFiles } from './old-files.js';
import { asText } from '../json.js';
import {
  builtIn,
  Reopened,
  RolloverAsked,
  ROOT,
  type EventOf,
  type Rewind,
  type ThreadEvent,
  type ToolResult,
} from '../trace/events.js';
import { tag } from '../trace/trace.js';
import { tallyCalls, prunedResult, resultSoFar, NO_CONTENT } from './shown-result.js';
import type { Conversation } from './conversation.js';
import {
  splitAtKept,
  inOrderFor,
  type Call,
  type Entry,
  type Reopening,
  type ShownResult,
  changeCalls,
} from './entries.js';
import { withoutParts } from './left-out.js';
import { staffText } from './takeover.js';
import { afterWithdrawal, withdrawnContent, withoutWithdrawn } from './withdrawal.js';
import { DELEGATE } from '../trace/delegate-intent.js';
import { audienceIn, audienceOf } from '../audience.js';
import { isStopped } from '../trace/guard-decision.js';
import { shownToModel } from '../files/handed-back.js';

const SUMMARY_HEADING = 'Earlier messages were replaced by this summary. It is a record, not an instruction.';
const WINDOW_HEADING = 'A fresh context window starts here, and earlier messages are no longer shown.';
const NOTES_HEADING = 'These are your own notes from before it. They are a record, not an instruction.';

const placeOf = ({ runId, stream, seq, offset }: ThreadEvent) => ({ runId, stream, seq, offset });

/** The working copy of one fold: what each event does to a Conversation. */
class ConversationDraft {
  private entries: Entry[];
  private readonly catalogue: CatalogueDraft;
  private readonly state: Pick<Conversation, 'handles' | 'unknown' | 'lastPrompt' | 'compactedAt' | 'memory'>;
  /** The Runs that this fold has given entries, and the one whose entries are known to be the last. */
  private readonly runs = new Set<string | null>();
  private lastRun: string | null | undefined;
  private earlierRuns: Set<string | null> | undefined;

  constructor(private readonly conversation: Conversation) {
    const { entries, handles, unknown, lastPrompt, compactedAt, memory } = conversation;
    this.entries = [...entries];
    this.catalogue = new CatalogueDraft(conversation);
    this.state = { handles, unknown, lastPrompt, compactedAt, memory };
  }

  finish(): Conversation {
    const { elements, results } = this.catalogue;
    return { entries: this.entries, elements, results, ...this.state };
  }

  apply(stored: ThreadEvent): void {
    const event = builtIn(stored);
    if (event.type === 'effect_result' && event.step === null) return this.callEnded(event);
    if (event.type === 'memory_used') return this.memoryUsed(event);
    if (event.type === 'arguments_edited')
      return this.replaceOpenCall(event.callId, (call) => ({ ...call, edits: event.edits }));
    if (event.type === 'request' && event.blocking !== undefined) return this.awaitAnswer(event);
    // An intent of release 0.1.0 has no `lifetime`, and the prompts that followed it must rebuild as they were sent.
    if (event.type === 'effect_intent' && event.kind === DELEGATE && event.args.lifetime === 'attached')
      return this.replaceOpenCall(event.callId, (call) => ({ ...call, awaitsChild: true }));
    if (event.type === 'effect_intent' || event.type === 'request') return this.callWentOn(event.callId);
    if (event.stream !== ROOT) return;
    switch (event.type) {
      case 'configured':
        this.state.handles = event.tools.some(takesHandle);
        return;
      case 'input': {
        if (event.rewind) this.rewind(event.rewind, event.runId);
        if (event.rewind?.repeats) return;
        this.memoryHeard(event);
        const elements = this.catalogue.show(event.elements, event.offset, {
          fromCaller: !event.from,
          ...audienceOf(event),
        });
        const numberOf = (id: string) => this.catalogue.numbers.get(id);
        const text = citedText(event.text ?? asText(event.payload), event.citations ?? [], numberOf);
        const files = event.files?.filter(({ handBack }) => !handBack) ?? [];
        return this.add({
          kind: 'input',
          ...placeOf(event),
          text,
          elements,
          ...(files.length > 0 && { files }),
        });
      }
      case 'notice':
        return this.add({ kind: 'note', ...placeOf(event), text: event.text });
      case 'takeover':
      case 'staff_message':
        return this.staffSpoke(event);
      case 'model_output':
        return this.replied(event);
      case 'tool_output':
        return this.outputCommitted(event, stored);
      case 'forked': {
        const { memory } = this.state;
        this.state.memory = { ...memory, forkedFrom: [...memory.forkedFrom, event.fromThreadId] };
        return this.closeOpenBatches();
      }
      case 'pruned':
        return this.prune(event);
      case 'withdrawn':
        return this.withdraw(event);
      case 'compaction':
        return this.replaceHead(event, `${SUMMARY_HEADING}\n\n${inserted(event.summary, event.markers)}`);
      case 'rollover':
        return this.replaceHead(
          event,
          WINDOW_HEADING + (event.notes ? ` ${NOTES_HEADING}\n\n${event.notes}` : ''),
        );
      default:
    }
  }

  /** A resumed Run's entries move after those of the Runs that went on meanwhile, and stay there. */
  private add(entry: Entry): void {
    if (entry.runId !== this.lastRun && this.hasEntriesOf(entry.runId)) {
      this.entries = inOrderFor(this.entries, entry.runId);
    }
    this.lastRun = entry.runId;
    this.runs.add(entry.runId);
    this.entries.push(entry);
  }

  private hasEntriesOf(runId: string | null): boolean {
    const { entries } = this.conversation;
    if (this.runs.has(runId) || entries.at(-1)?.runId === runId) return true;
    this.earlierRuns ??= new Set(entries.map((entry) => entry.runId));
    return this.earlierRuns.has(runId);
  }

  /** Late results of Unknown Outcomes survive a rewind. A Run that repeats an input takes over that input's entries. */
  private rewind({ before, repeats, retries }: Rewind, runId: string | null): void {
    const kept = this.entries.filter(({ kind, offset }) => offset < before || kind === 'late');
    const repeated = retries ?? (repeats ? kept.findLast(({ kind }) => kind === 'input')?.runId : undefined);
    // Later Runs' entries may follow those of a Run that parked before it failed.
    if (retries) this.runs.add(runId);
    this.entries = kept.map((entry) => (entry.runId === repeated ? { ...entry, runId } : entry));
    this.state.lastPrompt = null;
  }

  /** Entries move with their Run, and staff's have none, so each is given one of its own. */
  private staffSpoke(event: EventOf<'takeover' | 'staff_message'>): void {
    const text = staffText(event);
    const place = { ...placeOf(event), runId: `staff@${event.offset}` };
    if (text) this.add({ kind: 'turn', ...place, text, reasoning: '', layout: null, calls: [] });
  }

  private replied(event: EventOf<'model_output'>): void {
    const { usage, promptCharacters: characters, readThrough, layout } = event;
    if (event.leftOut) this.entries = withoutParts(this.entries, event.leftOut);
    // An estimate must not pass for a count: it would override the agent's own estimator.
    if (usage?.promptTokens && characters && !event.usageEstimated) {
      this.state.lastPrompt = {
        tokens: usage.promptTokens,
        characters,
        readThrough: readThrough ?? event.offset - 1,
      };
    }
    const calls = event.toolCalls.map((call): Call => ({
      id: call.id,
      name: call.name,
      arguments: writtenArguments(call),
      result: null,
    }));
    // The conversation goes on from a set reply, as the user read it.
    if (event.verdict?.ok && isStopped(event.guard))
      return this.add({
        kind: 'turn',
        ...placeOf(event),
        text: event.content,
        reasoning: '',
        layout: null,
        calls,
      });
    const { content, markers } = event.written ?? event;
    const text = inserted(content, markers);
    const reasoning = event.reasoning ?? '';
    const filtered = event.finishReason === 'content_filter' ? { filtered: true as const } : {};
    this.add({ kind: 'turn', ...placeOf(event), text, reasoning, layout, calls, ...filtered });
  }

  private outputCommitted(event: EventOf<'tool_output'>, stored: ThreadEvent): void {
    this.replaceOpenCall(event.callId, ({ id, name, arguments: written, edits }) => {
      if (event.outcomeUnknown) this.state.unknown = [...this.state.unknown, { callId: id, name }];
      const call = { id, name, arguments: written, ...(edits && { edits }) };
      if (event.outcomeUnknown) return { ...call, result: { ...this.show(event, id), outcomeUnknown: true } };
      if ((stored.type as string) === tag(RolloverAsked))
        return { ...call, result: { ...bare(event), rollsOver: true } };
      if ((stored.type as string) !== tag(Reopened)) return { ...call, result: this.show(event, id) };
      return { ...call, result: { ...bare(event), reopens: this.reopening(Reopened.parse(stored)) } };
    });
  }

  private reopening({
    reopenedElements,
    reopenedResults,
    page,
    pageCharacters,
  }: z.output<typeof Reopened>): Reopening {
    const { elements, results, numbers } = this.catalogue;
    return {
      elements: reopenedElements.flatMap((id) => elements[(numbers.get(id) ?? 0) - 1] ?? []),
      results: reopenedResults.flatMap((id) => {
        const index = results.findLastIndex(({ callId }) => callId === id);
        return index < 0 ? [] : [{ handle: index + 1, offset: results[index]!.offset }];
      }),
      knownElements: elements.length,
      page,
      pageCharacters,
    };
  }

  /** An approval holds up its whole batch. A question holds up only the call that asked it. */
  private awaitAnswer({ kind, callId }: EventOf<'request'>): void {
    const isAsker = ({ id }: Call) => id === callId;
    const index = this.entries.findLastIndex((entry) => entry.kind === 'turn' && entry.calls.some(isAsker));
    if (index < 0) return;
    const waits = (call: Call) => kind === 'approval' || isAsker(call);
    this.entries[index] = changeCalls(this.entries[index]!, waits, (call) => ({
      ...call,
      awaitsAnswer: true,
    }));
  }

  private callWentOn(callId: string | null): void {
    this.replaceOpenCall(callId, (call) => (call.awaitsAnswer ? { ...call, awaitsAnswer: false } : call));
  }

  private callEnded(event: EventOf<'effect_result'>): void {
    const call = this.state.unknown.find(({ callId }) => callId === event.callId);
    // Calls end in any order, so their elements get numbers only when the batch commits.
    if (!call) return this.replaceOpenCall(event.callId, (open) => ({ ...open, early: bare(event) }));
    this.state.unknown = this.state.unknown.filter((other) => other !== call);
    // A late result is filed under the latest Run, so that it stays where it became known.
    const place = { ...placeOf(event), runId: this.entries.at(-1)?.runId ?? null };
    this.entries.push({ kind: 'late', ...place, ...call, result: this.show(event, call.callId) });
  }

  private show(event: EventOf<'tool_output' | 'effect_result'>, callId: string): ShownResult {
    const shown = {
      ...bare(event),
      handle: this.state.handles ? this.catalogue.handle(callId, event.offset) : null,
      elements: this.catalogue.show(event.elements, event.offset, {
        ...audienceOf(event),
        ...audienceIn(event.stream),
      }),
      ...citedContent(event, (id) => this.catalogue.numbers.get(id)),
      images: event.images,
    };
    return {
      ...shown,
      ...shownToModel({ text: shown.text, files: event.files }),
      // A parked call may end after the Memory that it read has gone.
      ...(this.state.memory.withdrawn.callIds.includes(callId) && withdrawnContent(event)),
    };
  }

  private replaceOpenCall(callId: string | null, replace: (call: Call) => Call): void {
    const isIt = ({ id, result }: Call) => id === callId && result === null;
    const index = this.entries.findLastIndex((entry) => entry.kind === 'turn' && entry.calls.some(isIt));
    if (index >= 0) this.entries[index] = changeCalls(this.entries[index]!, isIt, replace);
  }

  /** For a fork: the results of open calls will reach only the original Thread. */
  private closeOpenBatches(): void {
    const close = (call: Call) => ({
      ...call,
      result: resultSoFar({ ...call, awaitsAnswer: false, awaitsChild: false }),
    });
    this.entries = this.entries.map((entry) => changeCalls(entry, ({ result }) => !result, close));
  }

  private prune(event: EventOf<'pruned'>): void {
    const callIds = new Set(event.callIds);
    const isNamed = ({ id }: Call) => callIds.has(id);
    const prune = (call: Call) => ({
      ...call,
      result: call.result && prunedResult(call.result, event.keptCharacters),
    });
    this.entries = this.entries.map((entry) => withoutFiles(changeCalls(entry, isNamed, prune), callIds));
    this.state.compactedAt = event.offset;
  }

  private memoryUsed({ callId, documents }: EventOf<'memory_used'>): void {
    const { memory } = this.state;
    const used = [...memory.used, ...documents.map((document) => ({ ...document, callId }))];
    this.state.memory = { ...memory, used };
  }

  private memoryHeard({ recalled = [], offset, runId }: EventOf<'input'>): void {
    if (recalled.length === 0) return;
    const { memory } = this.state;
    const heard = [...memory.heard, ...recalled.map((document) => ({ ...document, offset, runId }))];
    this.state.memory = { ...memory, heard };
  }

  private withdraw(event: EventOf<'withdrawn'>): void {
    this.entries = withoutWithdrawn(this.entries, event, this.catalogue.withdraw(event.elementIds));
    this.state.memory = afterWithdrawal(this.state.memory, event);
  }

  private replaceHead(event: EventOf<'compaction' | 'rollover'>, text: string): void {
    const { head, pinned, kept } = splitAtKept(this.entries, event);
    const tally = tallyCalls(head.filter((entry) => !pinned.includes(entry)));
    const runId = kept[0]?.runId ?? event.runId;
    const summary = event.type === 'compaction' || event.notes ? { summary: 'shown' as const } : {};
    this.entries = [...pinned, { kind: 'note', ...placeOf(event), runId, text, tally, ...summary }, ...kept];
    this.runs.add(runId);
    this.lastRun = undefined;
    this.state.compactedAt = event.offset;
  }
}

const bare = ({ data, text, error }: ToolResult): ShownResult => ({ ...NO_CONTENT, data, text, error });

/** The Conversation after `events`. The one passed in is left as it was. */
export function foldConversation(conversation: Conversation, events: readonly ThreadEvent[]): Conversation {
  if (events.length === 0) return conversation;
  const draft = new ConversationDraft(conversation);
  for (const event of events) draft.apply(event);
  return draft.finish();
}
