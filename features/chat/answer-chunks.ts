import type { UIMessageChunk } from 'ai';
import { numbersById } from '../../shared/citations/catalogue.js';
import { recallElements } from '../../shared/context/recall.js';
import { citationsIn, contentOf } from '../../shared/live/draft.js';
import type { PartData } from '../../shared/live/live-part.js';
import { settlementIn } from '../../shared/runs/thread-state.js';
import type { Element } from '../../shared/trace/elements.js';
import { builtIn, type EventOf, type ThreadEvent } from '../../shared/trace/events.js';
import type { Settlement } from '../../shared/trace/settlement.js';
import { originOf } from '../../shared/trace/origin.js';
import { logReader } from '../../store/threads/log-reader.js';
import { readThreadState } from '../../store/threads/thread-state.js';
import { CallChunks } from './call-chunks.js';
import { fileChunks, type Chat } from './chat.js';
import { Prose, type Chunks } from './prose.js';

/** Clients render this as a link, and a tool may have got it from anywhere, so only web URLs pass. */
const isWebAddress = (value: unknown): value is string =>
  typeof value === 'string' && /^https?:\/\//i.test(value) && URL.canParse(value);

function sourceChunk(source: Element, document: Element | undefined): UIMessageChunk {
  const { title, url: address, ...place } = originOf(source);
  const properties = { ...document?.properties, ...source.properties };
  const common = {
    sourceId: source.id,
    title: title ?? (typeof properties.title === 'string' ? properties.title : (source.ref ?? source.id)),
    providerMetadata: { perdure: { document: source.ref, quote: source.text ?? null, ...place } },
  };
  const url = [address, properties.url, source.ref].find(isWebAddress);
  return url
    ? { type: 'source-url', url, ...common }
    : { type: 'source-document', mediaType: 'text/plain', ...common };
}

/** Reads cited Sources from the log, where an earlier Run may have been shown them. */
async function sourceChunks({ store, thread, sight }: Chat, ids: string[]): Promise<UIMessageChunk[]> {
  const { elements } = (await readThreadState(store, thread)).conversation;
  const numbers = numbersById(elements);
  const known = (id: string | null) => (id === null ? [] : (elements[(numbers.get(id) ?? 0) - 1] ?? []));
  const sources = ids.flatMap(known).filter(sight.shows);
  const wanted = [...sources, ...sources.flatMap((source) => known(source.ref)).filter(sight.shows)];
  const recalled = await recallElements(wanted, logReader(store.db, thread));
  const byId = new Map<string | null, Element>(recalled.map((element) => [element.id, element]));
  return recalled.slice(0, sources.length).map((source) => sourceChunk(source, byId.get(source.ref)));
}

type AsyncChunks = AsyncGenerator<UIMessageChunk, void>;

/** `ai` 7.1.5 has it, and 7.0.0 does not. A client fails on a chunk that it does not know. */
const RESET_STEP = { type: 'reset-step' } as unknown as UIMessageChunk;

/** The parts that a live stream would have had for these events. */
export function* replayed(events: ThreadEvent[]): Generator<PartData> {
  for (const event of events) {
    if (event.type === 'model_output')
      for (const type of ['reasoning', 'text'] as const)
        yield { type, runId: event.runId ?? '', turn: event.turn, text: contentOf(event)[type] };
    yield { type: 'event', event };
  }
}

/** Turns the live parts of one Run into the chunks of one assistant message. */
export class AnswerChunks {
  readonly calls: CallChunks;
  settlement: Settlement | undefined;
  /** The offset of the last event taken in. */
  private offset = 0;
  private readonly prose = { reasoning: new Prose('reasoning'), text: new Prose('text') };
  private readonly sources = new Set<string>();
  private endsInCalls = false;
  private step: 'none' | 'writing' | 'written' = 'none';
  /** A reply with no calls is kept open, because a notice may yet have the model write it again. */
  private reply: EventOf<'model_output'> | undefined;

  constructor(
    private readonly chat: Chat,
    private readonly canReset = false,
  ) {
    this.calls = new CallChunks(chat, () => this.nextStep('written'));
  }

  async *take(part: PartData): AsyncChunks {
    if (part.type === 'citation') return;
    if (part.type === 'retract') return yield* this.retract();
    if (part.type === 'event') return yield* this.takeEvent(builtIn(part.event));
    yield* this.beginReply();
    yield* this.prose[part.type].write(part.text);
  }

  /** Ends what is open. Text that the log does not have by now is retracted. */
  async *end(): AsyncChunks {
    yield* this.endReply();
    if (this.step !== 'none') yield { type: 'finish-step' };
    this.step = 'none';
  }

  /** For a Run that waits for nothing of the SDK's: a last step with no calls, so that the message is not sent again. */
  async *setAside(): AsyncChunks {
    yield* this.endReply();
    yield* this.nextStep('written');
  }

  /** `offset` is how far the message has come, which is where an approval goes on from. */
  metadata(submissionId: string) {
    const { outcome, failure, usage } = this.settlement ?? {};
    return { submissionId, offset: this.offset, outcome, failure, usage };
  }

  private async *takeEvent(event: ThreadEvent): AsyncChunks {
    this.offset = event.offset;
    if (event.type === 'model_output') {
      yield* this.beginReply();
      this.reply = event;
      this.endsInCalls = event.toolCalls.length > 0;
      if (event.toolCalls.length > 0) yield* this.endReply();
      return yield* this.calls.declare(event);
    }
    if (event.type === 'model_wait') {
      const { reason, message, until } = event;
      yield { type: 'data-model-wait', data: { reason, message, until }, transient: true };
      return;
    }
    if (event.type === 'notice' && this.reply) {
      this.reply = undefined;
      return yield* this.retract();
    }
    yield* this.calls.apply(event);
    const settlement = settlementIn(event);
    if (!settlement) return;
    this.settlement = settlement;
    // If the last step held calls that have all ended, `sendAutomaticallyWhen` would send the message again.
    if (this.endsInCalls) yield* this.nextStep('written');
    yield* this.end();
    yield* fileChunks(this.chat, settlement.files, { handedBack: true });
    const { output, finishReason } = settlement;
    if (output !== undefined && (typeof output !== 'string' || finishReason === 'completion-tool'))
      yield { type: 'data-output', data: output };
  }

  private *retract(): Chunks {
    for (const prose of Object.values(this.prose)) prose[this.canReset ? 'forget' : 'retract']();
    if (this.canReset) yield RESET_STEP;
  }

  private async *beginReply(): AsyncChunks {
    this.endsInCalls = false;
    if (this.reply) yield* this.endReply();
    if (this.step !== 'writing') yield* this.nextStep('writing');
  }

  private async *endReply(): AsyncChunks {
    const citations = citationsIn(this.reply?.markers ?? []).flatMap(({ at, source }) =>
      source === null ? [] : [{ at, sourceId: source }],
    );
    this.reply = undefined;
    if (this.step === 'writing') this.step = 'written';
    yield* this.prose.reasoning.end();
    yield* this.prose.text.end(citations.length > 0 ? { perdure: { citations } } : undefined);
    const fresh = new Set(citations.map(({ sourceId }) => sourceId).filter((id) => !this.sources.has(id)));
    for (const id of fresh) this.sources.add(id);
    if (fresh.size > 0) yield* await sourceChunks(this.chat, [...fresh]);
  }

  private *nextStep(step: 'writing' | 'written'): Chunks {
    if (this.step !== 'none') yield { type: 'finish-step' };
    this.step = step;
    yield { type: 'start-step' };
  }
}
