import type { Json, JsonObject } from '../../../shared/json.js';

/** A Chat Completions chunk, or a whole reply, as loosely as servers write them. */
export interface ChatChunk {
  object?: string;
  error?: Json;
  message?: Json;
  detail?: Json;
  choices?: ChatChoice[] | null;
  usage?: ChatUsage | null;
  x_groq?: { usage?: ChatUsage };
}

export interface ChatChoice {
  delta?: ChatDelta | null;
  message?: ChatDelta | null;
  finish_reason?: string | null;
  logprobs?: Json;
  usage?: ChatUsage | null;
  error?: Json;
}

export interface ChatDelta {
  role?: string;
  content?: string | { type?: string }[] | null;
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: JsonObject[] | null;
  tool_calls?: CallFragment[] | null;
  function_call?: CallFragment['function'];
}

export interface CallFragment {
  index?: number | null;
  id?: string | number | null;
  function?: { name?: string | null; arguments?: Json } | null;
  extra_content?: Json;
}

export interface ChatUsage {
  prompt_tokens?: number | null;
  completion_tokens?: number | null;
  total_tokens?: number | null;
}
