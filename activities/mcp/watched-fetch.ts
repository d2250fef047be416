import { AsyncLocalStorage } from 'node:async_hooks';
import { McpFailure } from './failure.js';

export const MAX_MESSAGE_BYTES = 16 * 2 ** 20;

export const tooLarge = () =>
  new McpFailure('unknown', `its answer is over the limit of ${MAX_MESSAGE_BYTES / 2 ** 20} MiB`);

/** Who is told when the answer to the request under way breaks off. The SDK would wait for its time-out. */
export const onBrokenAnswer = new AsyncLocalStorage<(error: unknown) => void>();

/** `fetch`, with a limit on each answer's size. */
export async function watchedFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  const broke = onBrokenAnswer.getStore();
  if (!response.body || init?.method !== 'POST') return response;
  let bytes = 0;
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, next) {
      if ((bytes += chunk.length) > MAX_MESSAGE_BYTES) throw tooLarge();
      next.enqueue(chunk);
    },
  });
  // The SDK cancels a body that it does not need, and gives no reason.
  response.body.pipeTo(writable).catch((error: unknown) => error && broke?.(error));
  return new Response(readable, response);
}
