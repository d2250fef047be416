import type { AssistantContent, ModelMessage, ToolResultPart } from 'ai';
import { sha256 } from '../hash.js';
import { canonicalJson, type Json } from '../json.js';
import type { LayoutPart } from '../trace/events.js';
import type { Call, Entry, ShownResult, TurnEntry } from './entries.js';
import { elementText, resultOf, resultText } from './shown-result.js';

/** Messages with their canonical JSON, comma-separated. */
export interface Rendered {
  messages: ModelMessage[];
  json: string;
  /** What is counted and estimated: `json`, with filler of one size for each image. */
  measured: string;
}

/** Providers charge an image by its pixels, about 1,500 tokens for a page, and never by its base64. */
export const IMAGE_FILLER = '.'.repeat(6_000);

export function rendered(messages: ModelMessage[]): Rendered {
  const json = canonicalJson(messages).slice(1, -1);
  const hasImage = ({ content }: ModelMessage) =>
    Array.isArray(content) && content.some(({ type }) => type === 'image');
  const measured = messages.some(hasImage) ? json.replace(/(?<=\{"image":")[^"]*/g, IMAGE_FILLER) : json;
  return { messages, json, measured };
}

const cache = new WeakMap<Entry, Rendered>();

export function renderEntry(entry: Entry): Rendered {
  let result = cache.get(entry);
  if (!result) cache.set(entry, (result = rendered(messagesOf(entry))));
  return result;
}

const ALPHANUMERICS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';

/** Nine alphanumerics, which is all that Mistral accepts and what every other provider does too. */
export const wireCallId = (callId: string): string =>
  sha256(callId)
    .slice(0, 36)
    .replace(/..../g, (hex) => ALPHANUMERICS[parseInt(hex, 16) % ALPHANUMERICS.length]!);

/** Some providers refuse a message without text. */
const orElse = (text: string, standIn: string) => (text.trim() === '' ? standIn : text);

export function entryText(entry: Exclude<Entry, TurnEntry>): string {
  if (entry.kind === 'note') return entry.text;
  if (entry.kind === 'input') return [...entry.elements.map(elementText), entry.text].join('\n\n');
  const outcome = entry.result.error === null ? 'succeeded' : 'failed';
  const call = `The earlier call ${wireCallId(entry.callId)} to ${entry.name}`;
  return `${call}, whose outcome was unknown, ${outcome}:\n\n${resultText(entry.result)}`;
}

function messagesOf(entry: Entry): ModelMessage[] {
  if (entry.kind !== 'turn') {
    const images = entry.kind === 'late' ? imageMessages([{ ...entry, id: entry.callId }]) : [];
    return [{ role: 'user', content: orElse(entryText(entry), '(empty message)') }, ...images];
  }
  const reply: ModelMessage = { role: 'assistant', content: replyParts(entry) };
  if (entry.calls.length === 0) return [reply];
  const results = entry.calls.map((call): ToolResultPart => ({
    type: 'tool-result',
    toolCallId: wireCallId(call.id),
    toolName: call.name,
    output: outputOf(resultOf(call)),
  }));
  return [reply, { role: 'tool', content: results }, ...imageMessages(entry.calls)];
}

const plainOutput = (value: Json): ToolResultPart['output'] =>
  typeof value === 'string' ? { type: 'text', value } : { type: 'json', value };

function outputOf(result: ShownResult): ToolResultPart['output'] {
  if (result.reopens) throw new Error('Reopened content must be read from the log before it is rendered');
  if (result.error !== null) return { type: 'error-text', value: resultText(result) };
  const isPlain = result.handle === null && result.text === null && result.elements.length === 0;
  return plainOutput(isPlain ? result.data : resultText(result));
}

/** Chat Completions takes only text in a tool message, so images follow in a user message. */
function imageMessages(calls: Pick<Call, 'id' | 'name' | 'result'>[]): ModelMessage[] {
  const content = calls.flatMap(({ id, name, result }) =>
    result?.images.length
      ? [
          { type: 'text' as const, text: `Images from the call ${wireCallId(id)} to ${name}:` },
          ...result.images.map(({ data, mime }) => ({
            type: 'image' as const,
            image: data,
            mediaType: mime,
          })),
        ]
      : [],
  );
  return content.length > 0 ? [{ role: 'user', content }] : [];
}

export const plainLayout = (turn: { text: string; reasoning: string; calls: unknown[] }): LayoutPart[] => [
  ...(turn.reasoning === '' ? [] : [{ type: 'reasoning' as const, length: turn.reasoning.length }]),
  ...(turn.text === '' ? [] : [{ type: 'text' as const, length: turn.text.length }]),
  ...turn.calls.map(() => ({ type: 'tool_call' as const })),
];

type AssistantPart = Exclude<AssistantContent, string>[number];

function replyParts(turn: TurnEntry): AssistantPart[] {
  const layout = turn.layout ?? plainLayout(turn);
  const answered = new Set(layout.flatMap((part) => (part.type === 'provider_result' ? [part.id] : [])));
  const read = { text: 0, reasoning: 0, calls: 0 };

  const parts = layout.flatMap((part): AssistantPart[] => {
    const options = part.providerMetadata ? { providerOptions: part.providerMetadata } : {};
    switch (part.type) {
      case 'text':
      case 'reasoning': {
        const text = turn[part.type].slice(read[part.type], (read[part.type] += part.length));
        return part.type === 'text' && text.trim() === '' ? [] : [{ type: part.type, text, ...options }];
      }
      case 'tool_call': {
        const { id, name, arguments: input } = turn.calls[read.calls++]!;
        return [{ type: 'tool-call', toolCallId: wireCallId(id), toolName: name, input, ...options }];
      }
      case 'provider_call': {
        const call = { toolCallId: part.id, toolName: part.name, input: part.arguments, ...options };
        return answered.has(part.id) ? [{ type: 'tool-call', ...call, providerExecuted: true }] : [];
      }
      case 'provider_result': {
        const output = part.isError
          ? { type: 'error-json' as const, value: part.result }
          : plainOutput(part.result);
        return [{ type: 'tool-result', toolCallId: part.id, toolName: part.name, output, ...options }];
      }
    }
  });
  // OpenAI refuses reasoning that nothing follows, and most providers refuse an empty message.
  while (parts.at(-1)?.type === 'reasoning') parts.pop();
  return parts.length > 0 ? parts : [{ type: 'text', text: '(no reply)' }];
}
