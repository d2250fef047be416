import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { ProviderModel } from '../../../shared/models/provider-model.js';

interface CompatibleModelOptions {
  baseURL: string;
  apiKey?: string;
  modelId: string;
  fetch: typeof fetch;
}

/** A Chat Completions model on a server that is not OpenAI's. */
export function compatibleModel({ modelId, ...connection }: CompatibleModelOptions): ProviderModel {
  return createOpenAICompatible({ ...connection, name: 'openaiCompatible', includeUsage: true })(modelId);
}
