import type { UIMessageChunk } from 'ai';
import { asText, type Json } from '../../shared/json.js';
import type { ClientView } from './client-view.js';
import type { AgUiEvent, Events } from './protocol.js';

type Prose = 'text' | 'reasoning';
export type Call = { toolCallId: string; toolName: string; input: unknown };

/** What a client has, and the tools that its page runs. */
export interface Page {
  view: ClientView;
  tools: ReadonlySet<string>;
}

const DENIED = 'The call was denied.';

/**
 * Puts one answer's chunks, which `useChat` gets as they are, in AG-UI's terms. Its ids depend on the answer alone, so
 * a stream and a later history agree on them.
 */
export class AnswerEvents {
  private readonly written = { text: 0, reasoning: 0 };
  private readonly open = new Set<Prose>();
  private inStep: Prose[] = [];
  private readonly withheld = new Map<string, Call>();
  private activities = 0;

  constructor(
    private readonly answerId: string,
    private readonly page: Page,
    /** For what staff wrote. */
    private readonly name?: string,
  ) {}

  *take(chunk: UIMessageChunk): Events {
    switch (chunk.type) {
      case 'start-step':
        this.inStep = [];
        return;
      case 'text-start':
      case 'reasoning-start':
        return yield* this.start(chunk.type === 'text-start' ? 'text' : 'reasoning');
      case 'text-delta':
        return yield { type: 'TEXT_MESSAGE_CONTENT', messageId: this.idOf('text'), delta: chunk.delta };
      case 'reasoning-delta':
        return yield {
          type: 'REASONING_MESSAGE_CONTENT',
          messageId: this.idOf('reasoning'),
          delta: chunk.delta,
        };
      case 'text-end':
        return yield* this.end('text', chunk.providerMetadata);
      case 'reasoning-end':
        return yield* this.end('reasoning');
      case 'tool-input-available':
        return yield* this.declare(chunk);
      case 'tool-output-available': {
        const { toolCallId, output, preliminary } = chunk;
        if (!preliminary) return yield* this.result(toolCallId, asText(output as Json));
        return yield { type: 'CUSTOM', name: 'perdure.progress', value: { toolCallId, data: output } };
      }
      case 'tool-output-error':
        return yield* this.result(chunk.toolCallId, JSON.stringify({ error: chunk.errorText }));
      case 'tool-output-denied':
        return yield* this.result(chunk.toolCallId, JSON.stringify({ error: DENIED }));
      case 'data-model-wait':
        return yield { type: 'CUSTOM', name: 'perdure.model-wait', value: chunk.data };
      case 'data-request':
        return;
      default:
        yield* this.attach(chunk);
    }
  }

  /** Ends the step's text and reasoning, and gives their ids. The next try takes the same ids. */
  retract(): { events: AgUiEvent[]; messageIds: string[] } {
    const events = [...this.open].flatMap((kind) => [...this.end(kind)]);
    const messageIds = this.inStep.map((kind) => this.idOf(kind));
    for (const kind of this.inStep) this.written[kind] -= 1;
    this.inStep = [];
    return { events, messageIds };
  }

  *call({ toolCallId, toolName, input }: Call): Events {
    // The calls of one reply differ in their last number, and share a message.
    const parentMessageId = `${toolCallId.replace(/\.\d+$/, '')}.calls`;
    yield { type: 'TOOL_CALL_START', toolCallId, toolCallName: toolName, parentMessageId };
    yield { type: 'TOOL_CALL_ARGS', toolCallId, delta: JSON.stringify(input) };
    yield { type: 'TOOL_CALL_END', toolCallId };
  }

  *failed(failure: object): Events {
    const messageId = `${this.answerId}.failure`;
    yield { type: 'ACTIVITY_SNAPSHOT', messageId, activityType: 'perdure.failure', content: failure };
  }

  private idOf(kind: Prose): string {
    return `${this.answerId}.${kind}.${this.written[kind]}`;
  }

  private *start(kind: Prose): Events {
    this.written[kind] += 1;
    this.open.add(kind);
    this.inStep.push(kind);
    const messageId = this.idOf(kind);
    if (kind === 'reasoning') {
      yield { type: 'REASONING_START', messageId };
      return yield { type: 'REASONING_MESSAGE_START', messageId, role: 'reasoning' };
    }
    yield { type: 'TEXT_MESSAGE_START', messageId, role: 'assistant', name: this.name };
  }

  private *end(kind: Prose, metadata?: object): Events {
    this.open.delete(kind);
    const messageId = this.idOf(kind);
    if (kind === 'text') return yield { type: 'TEXT_MESSAGE_END', messageId, metadata };
    yield { type: 'REASONING_MESSAGE_END', messageId };
    yield { type: 'REASONING_END', messageId };
  }

  /**
   * A page runs any call of its tools that has no result, so it gets one only with its result or once it is to run it.
   * Nor does it get a Subagent's card, whose result never comes.
   */
  private *declare(call: Call): Events {
    const known = this.page.view.argumentsOf(call.toolCallId);
    const isOwn = call.toolCallId.startsWith(this.answerId.replace(/answer$/, ''));
    if (known === undefined && (this.page.tools.has(call.toolName) || !isOwn))
      this.withheld.set(call.toolCallId, call);
    else yield* this.call(call);
  }

  private *result(toolCallId: string, content: string): Events {
    const withheld = this.withheld.get(toolCallId);
    if (withheld) yield* this.call(withheld);
    this.withheld.delete(toolCallId);
    const messageId = this.page.view.resultOf(toolCallId)?.id ?? `${toolCallId}.result`;
    yield { type: 'TOOL_CALL_RESULT', messageId, toolCallId, content, role: 'tool' };
  }

  /** Sources, files and data have no event of their own. */
  private *attach({ type, ...fields }: UIMessageChunk): Events {
    const kind = /^(source|file)|^data-(.+)/.exec(type);
    if (!kind) return;
    this.activities += 1;
    const messageId = `${this.answerId}.activity.${this.activities}`;
    yield {
      type: 'ACTIVITY_SNAPSHOT',
      messageId,
      activityType: `perdure.${kind[1] ?? kind[2]}`,
      content: fields,
    };
  }
}
