import type { LanguageModel } from 'ai';
import {
  ModelError,
  type ModelDelta,
  type ModelReply,
  type ModelRequest,
} from '../../shared/models/model-call.js';
import { toModelError } from './model-error.js';
import { ReplyBuilder } from './reply-builder.js';
import { streamParts } from './stream-parts.js';

export interface CallModelOptions {
  model: LanguageModel;
  request: ModelRequest;
  signal: AbortSignal;
  /** The longest wait for the first event of the reply, and for each one after it. */
  stallMs: number;
  onDelta?: (delta: ModelDelta) => void;
  /** Each chunk in the provider's own format. */
  onRawChunk?: (chunk: unknown) => void;
}

/**
 * One streamed model call, with no retry. It runs no tool and checks no arguments.
 * Throws a `ModelError`, or `signal.reason` once `signal` aborts.
 */
export async function callModel({
  model,
  request,
  signal,
  stallMs,
  onDelta,
  onRawChunk,
}: CallModelOptions): Promise<ModelReply> {
  signal.throwIfAborted();
  const connection = new AbortController();
  const reply = new ReplyBuilder();

  // Raced against the stream, so that a model that ignores its signal cannot hold the caller.
  let interrupt: (reason: unknown) => void;
  const interrupted = new Promise<never>((_resolve, reject) => (interrupt = reject));
  const onAbort = () => interrupt(signal.reason);
  signal.addEventListener('abort', onAbort);
  const stall = setTimeout(
    () => interrupt(new ModelError('transient', `The model sent nothing for ${stallMs} ms.`)),
    stallMs,
  );

  try {
    const streamed = streamParts({
      model,
      request,
      signal: connection.signal,
      onPart(part) {
        stall.refresh();
        if (part.type === 'raw') onRawChunk?.(part.rawValue);
        const delta = reply.add(part);
        if (delta) onDelta?.(delta);
      },
    });
    await Promise.race([streamed, interrupted]);
    return reply.finish();
  } catch (error) {
    connection.abort();
    signal.throwIfAborted();
    throw await toModelError(error, model);
  } finally {
    clearTimeout(stall);
    signal.removeEventListener('abort', onAbort);
  }
}
