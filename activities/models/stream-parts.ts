import type { LanguageModel } from 'ai';
import type { JsonObject } from '../../shared/json.js';
import type { ModelRequest } from '../../shared/models/model-call.js';
import type { CallOptions, ProviderModel, StreamPart } from '../../shared/models/provider-model.js';
import { fitToModel } from './fit/fit-to-model.js';
import { withWholeCharacters } from './fit/text.js';
import { openStream } from './open-stream.js';
import { withPromptCaching } from './prompt-caching.js';
import { providerCall } from './provider-call.js';

export interface StreamOptions {
  model: LanguageModel;
  request: ModelRequest;
  signal: AbortSignal;
  /** A later prompt will start as this one does, so the provider should cache it. */
  cache?: boolean;
  /** What the answer must fit. The provider is asked to enforce it, where it can. */
  outputSchema?: JsonObject | null;
}

/**
 * Sends a request and hands over each part of the provider's stream. The stream is read here: the SDK would reinterpret
 * tool calls, print warnings and pass each token through its own pipeline.
 */
export async function streamParts(
  { model, request, cache, outputSchema, signal }: StreamOptions,
  onPart: (part: StreamPart) => void,
): Promise<void> {
  const { provider, options: asked } = await providerCall(model, withWholeCharacters(request));
  signal.throwIfAborted();
  const { options, restore } = fitToModel(provider, asked);
  const sent = withDefaults(provider, cache ? withPromptCaching(provider, options) : options);
  // Raw chunks show that a provider is alive while it searches or thinks without output.
  const { stream, warnings } = await openStream(
    provider,
    { ...sent, abortSignal: signal, includeRawChunks: true },
    outputSchema,
  );
  if (warnings) onPart({ type: 'stream-start', warnings });
  for await (const part of stream) {
    signal.throwIfAborted();
    onPart(restore(part));
  }
}

/**
 * The Responses API by default refers to earlier items by id, which fails once the provider has dropped them:
 * the Thread Log must be enough. It also makes schemas strict by default, which turns optional fields required.
 */
function withDefaults({ provider }: ProviderModel, options: CallOptions): CallOptions {
  if (!provider.endsWith('.responses')) return options;
  const { providerOptions = {}, tools } = options;
  const key = provider.includes('azure') && providerOptions.azure ? 'azure' : 'openai';
  return {
    ...options,
    providerOptions: { ...providerOptions, [key]: { store: false, ...providerOptions[key] } },
    tools: tools?.map((tool) => (tool.type === 'function' ? { ...tool, strict: false } : tool)),
  };
}
