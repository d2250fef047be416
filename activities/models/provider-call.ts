import {
  generateText,
  jsonSchema,
  wrapLanguageModel,
  type LanguageModel,
  type ModelMessage,
  type ToolSet,
} from 'ai';
import { LRUCache } from 'lru-cache';
import { memoized } from '../../shared/collections.js';
import type { ModelRequest, ToolDeclaration } from '../../shared/models/model-call.js';
import type { CallOptions, PromptMessage, ProviderModel } from '../../shared/models/provider-model.js';

/** A model and a request, both as the AI SDK's provider interface has them. */
export interface ProviderCall {
  provider: ProviderModel;
  options: CallOptions;
}

const NOTHING_GENERATED = {
  content: [],
  finishReason: { unified: 'stop' },
  usage: { inputTokens: {}, outputTokens: {} },
  warnings: [],
} as unknown as Awaited<ReturnType<ProviderModel['doGenerate']>>;

const toolSet = (tools: ToolDeclaration[]): ToolSet =>
  Object.fromEntries(
    tools.map(({ name, description, inputSchema, provider }) => [
      name,
      {
        description,
        inputSchema: jsonSchema(inputSchema),
        ...(provider && { type: 'provider', ...provider }),
      },
    ]),
  ) as ToolSet;

/** Has the SDK resolve the model and convert the request, and stops it short of calling the provider. */
async function convertedBySdk(model: LanguageModel, request: ModelRequest): Promise<ProviderCall> {
  let call: ProviderCall | undefined;
  const wrapGenerate = ({ model, params }: { model: ProviderModel; params: CallOptions }) => {
    call = { provider: model, options: params };
    return Promise.resolve(NOTHING_GENERATED);
  };
  await generateText({
    ...request.settings,
    model,
    system: request.system || undefined,
    ...(request.tools.length > 0 && { tools: toolSet(request.tools), toolChoice: request.toolChoice }),
    // The SDK checks `prompt` against a large schema on every call, but not what `prepareStep` returns.
    prompt: '',
    prepareStep: (step) => ({
      messages: request.messages,
      model: wrapLanguageModel({
        model: step.model as ProviderModel,
        middleware: { specificationVersion: 'v3', wrapGenerate },
      }),
    }),
    // A URL in a prompt goes to the provider as a URL. Fetching it here would reach the worker's network.
    experimental_download: (files) => Promise.resolve(files.map(() => null)),
    maxRetries: 0,
  });
  return call!;
}

/** Whether a message has only parts that every version of the provider interface takes as they are. */
function isPlain({ role, content }: ModelMessage): boolean {
  if (typeof content === 'string') return role === 'user';
  return content.every((part) => {
    if (part.type === 'text') return part.text !== '';
    if (part.type === 'tool-result') return part.output.type !== 'content';
    return part.type === 'tool-call' || part.type === 'reasoning';
  });
}

/** The SDK refuses a prompt in which a call has no result. */
function hasEveryResult(messages: ModelMessage[]): boolean {
  let open = 0;
  for (const { role, content } of messages) {
    if (role === 'tool') open -= content.length;
    else if (open !== 0) return false;
    else if (typeof content !== 'string')
      for (const part of content) if (part.type === 'tool-call' && !part.providerExecuted) open += 1;
  }
  return open === 0;
}

/** A copy, as a user's middleware may change the prompt in place, and the next Turn sends the same messages. */
function copyOf({ role, content, providerOptions }: ModelMessage): PromptMessage {
  const parts =
    typeof content === 'string' ? [{ type: 'text', text: content }] : content.map((part) => ({ ...part }));
  return { role, content: parts, providerOptions } as PromptMessage;
}

/** Every caller's Turn starts from the same frame, so what middleware adds for one must not be written into it. */
function ownOptions(frame: CallOptions, prompt: PromptMessage[]): CallOptions {
  const { headers, tools, toolChoice, stopSequences, providerOptions } = frame;
  return {
    ...frame,
    prompt,
    headers: { ...headers },
    tools: tools?.map((tool) => ({ ...tool })),
    toolChoice: toolChoice && { ...toolChoice },
    stopSequences: stopSequences?.slice(),
    providerOptions: providerOptions && structuredClone(providerOptions),
  };
}

/** For each model, what the SDK made of recent tools and settings. */
const framesOf = memoized((_model: object) => new LRUCache<string, ProviderCall>({ max: 50 }));

/**
 * The call that the SDK would make for a request. Its conversion takes longer than the rest of a model call, so for a
 * prompt of text and tool calls alone it is asked only once for each set of tools and settings.
 */
export async function providerCall(model: LanguageModel, request: ModelRequest): Promise<ProviderCall> {
  const { system, messages, ...fixed } = request;
  const isUsual = typeof model !== 'string' && messages.every(isPlain) && hasEveryResult(messages);
  if (!isUsual) return convertedBySdk(model, request);
  const frames = framesOf(model);
  const key = JSON.stringify(fixed);
  const frame =
    frames.get(key) ??
    (await convertedBySdk(model, { ...fixed, system: '', messages: [{ role: 'user', content: '.' }] }));
  frames.set(key, frame);
  const prompt = messages.map(copyOf);
  if (system) prompt.unshift({ role: 'system', content: system });
  return { provider: frame.provider, options: ownOptions(frame.options, prompt) };
}
