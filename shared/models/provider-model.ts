import type { LanguageModel } from 'ai';

/** Version 3 of the AI SDK's provider interface, which `ai` 6 and 7 both accept. */
export type ProviderModel = Extract<LanguageModel, { specificationVersion: 'v3' }>;
export type CallOptions = Parameters<ProviderModel['doStream']>[0];
export type PromptMessage = CallOptions['prompt'][number];
export type ProviderStream = Awaited<ReturnType<ProviderModel['doStream']>>['stream'];
export type StreamPart = ProviderStream extends ReadableStream<infer Part> ? Part : never;
export type FinishPart = Extract<StreamPart, { type: 'finish' }>;

export const streamOf = (parts: StreamPart[]): ProviderStream =>
  new ReadableStream({
    start(controller) {
      for (const part of parts) controller.enqueue(part);
      controller.close();
    },
  });
