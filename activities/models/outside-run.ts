import type { LanguageModel } from 'ai';
import type { ModelReply } from '../../shared/models/model-call.js';

/** Whoever asks for model calls that belong to no Run. */
export interface CallsOutsideRun {
  signal?: AbortSignal;
  /** Wraps each call, as to count what it costs or to try it again. */
  aroundModelCall?: (model: LanguageModel, call: () => Promise<ModelReply>) => Promise<ModelReply>;
}
