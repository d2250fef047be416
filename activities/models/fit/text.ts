import type { ModelMessage } from 'ai';
import { memoized } from '../../../shared/collections.js';
import type { ModelRequest } from '../../../shared/models/model-call.js';
import type { CallOptions, PromptMessage, Family } from '../../../shared/models/provider-model.js';

const holdsText = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !(value instanceof Uint8Array);

function isBroken(value: unknown): boolean {
  if (typeof value === 'string') return !value.isWellFormed();
  if (Array.isArray(value)) return value.some(isBroken);
  if (!holdsText(value)) return false;
  for (const key in value) if (!key.isWellFormed() || isBroken(value[key])) return true;
  return false;
}

/** Half of a character, as `slice` leaves of an emoji, is not valid JSON to a provider. */
function wellFormed<Value>(value: Value): Value {
  if (!isBroken(value)) return value;
  if (typeof value === 'string') return value.toWellFormed() as Value;
  if (Array.isArray(value)) return value.map(wellFormed) as Value;
  const entries = Object.entries(value as object).map(([key, item]): [string, unknown] => [
    wellFormed(key),
    wellFormed(item),
  ]);
  return Object.fromEntries(entries) as Value;
}

/** A Turn's messages are those of the last Turn and a few more, so each is checked once. */
const wellFormedMessage = memoized(wellFormed<ModelMessage>);

export const withWholeCharacters = (request: ModelRequest): ModelRequest => ({
  ...request,
  system: wellFormed(request.system),
  messages: request.messages.map(wellFormedMessage),
  tools: wellFormed(request.tools),
});

/** Converse refuses a result without text, and Claude an error without any. */
function withoutBlankResults(message: PromptMessage): PromptMessage {
  if (message.role !== 'tool') return message;
  const content = message.content.map((part) => {
    if (part.type !== 'tool-result') return part;
    const { output } = part;
    const isBlank = (output.type === 'text' || output.type === 'error-text') && output.value.trim() === '';
    return isBlank ? { ...part, output: { ...output, value: JSON.stringify(output.value) } } : part;
  });
  return { ...message, content };
}

export function withValidText(options: CallOptions, family: Family): CallOptions {
  const said = options.prompt.filter(({ role, content }) => role !== 'system' || content.trim() !== '');
  const prompt = family.converse || family.claude ? said.map(withoutBlankResults) : said;
  return { ...options, prompt };
}
