import type { ModelMessage } from 'ai';
import { z } from 'zod';
import { JsonRecord, type Json, type JsonObject } from '../json.js';

/** A tool as the model sees it. */
export const ToolDeclaration = z.object({
  name: z.string(),
  description: z.string(),
  inputSchema: JsonRecord,
  /** Set for a tool that the provider runs itself, such as `openai.web_search`. */
  provider: z.object({ id: z.string(), args: JsonRecord }).optional(),
});
export type ToolDeclaration = z.infer<typeof ToolDeclaration>;

/** The AI SDK's call settings. They are recorded in the Thread Log, so they hold no secrets. */
export const ModelSettings = z.strictObject({
  maxOutputTokens: z.int().positive().optional(),
  temperature: z.number().optional(),
  topP: z.number().optional(),
  seed: z.int().optional(),
  providerOptions: z.record(z.string(), JsonRecord).optional(),
});
export type ModelSettings = z.infer<typeof ModelSettings>;

/** Everything one model call is given. It is plain JSON, and `requestHash` is its digest. */
export interface ModelRequest {
  system: string;
  messages: ModelMessage[];
  tools: ToolDeclaration[];
  toolChoice: 'auto' | 'none';
  settings: ModelSettings;
}

export const FinishReason = z.enum(['stop', 'length', 'tool_calls', 'content_filter']);
export type FinishReason = z.infer<typeof FinishReason>;

export const TokenUsage = z.object({
  promptTokens: z.int(),
  completionTokens: z.int(),
  totalTokens: z.int(),
  /** The part of `promptTokens` that the provider read from its cache. */
  cachedTokens: z.int().default(0),
});
export type TokenUsage = z.infer<typeof TokenUsage>;

/** One piece of a reply, in the order it was written, with what the provider needs to see again. */
export type ReplyPart = { providerMetadata?: Record<string, JsonObject> } & (
  | { type: 'text'; text: string }
  | { type: 'reasoning'; text: string }
  /** `malformed` holds the text of arguments that were not a JSON object; `arguments` is then empty. */
  | { type: 'tool_call'; name: string; arguments: JsonObject; malformed?: string }
  | { type: 'provider_call'; id: string; name: string; arguments: Json }
  | { type: 'provider_result'; id: string; name: string; result: Json; isError?: boolean }
);

/** A whole reply. A stream that broke never becomes one. */
export interface ModelReply {
  parts: ReplyPart[];
  finishReason: FinishReason | null;
  usage: TokenUsage | null;
}

export interface ModelDelta {
  type: 'text' | 'reasoning';
  text: string;
}

/** Only `transient` is worth asking again unchanged. */
export type ModelErrorKind = 'transient' | 'auth' | 'quota' | 'bad_request' | 'context_overflow';

/** A model call that gave no reply. The message is the provider's, without credentials. */
export class ModelError extends Error {
  override readonly name = 'ModelError';

  constructor(
    readonly kind: ModelErrorKind,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}
