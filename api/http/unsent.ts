import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { getHeapStatistics } from 'node:v8';

/** A reply with less waiting than this holds no more memory than its connection does anyway. */
const COUNTED_BYTES = 256 * 1024;
/** What waits to be sent is in memory about three times: as read, as JSON and as bytes. */
const MAX_UNSENT_BYTES = getHeapStatistics().heap_size_limit / 16;

/** The replies of this process that wait for their readers, the one that has waited longest first. */
const waiting = new Map<ServerResponse, number>();
let unsentBytes = 0;

function forget(response: ServerResponse): void {
  unsentBytes -= waiting.get(response) ?? 0;
  waiting.delete(response);
}

/**
 * Counts what has just been written to a reply until its reader has taken it. While all readers together leave too
 * much unread, those that have kept theirs waiting longest are disconnected.
 */
export function countUnsent(response: ServerResponse): void {
  const bytes = response.writableLength;
  if (bytes < COUNTED_BYTES || response.destroyed) return;
  for (const oldest of waiting.keys()) {
    if (unsentBytes + bytes <= MAX_UNSENT_BYTES) break;
    forget(oldest);
    oldest.destroy();
  }
  waiting.set(response, bytes);
  unsentBytes += bytes;
  const onTaken = () => {
    response.off('drain', onTaken).off('close', onTaken);
    forget(response);
  };
  response.on('drain', onTaken).on('close', onTaken);
}

/** Writes to a reply, and waits for a slow reader or until `signal` fires. */
export async function writeTo(response: ServerResponse, chunk: string | Uint8Array, signal: AbortSignal) {
  if (signal.aborted || response.write(chunk)) return;
  countUnsent(response);
  await once(response, 'drain', { signal }).catch(() => undefined);
}

/** Sends a body as it is read. If `signal` cuts it short, the connection is broken, so it cannot pass for whole. */
export async function sendBody(
  response: ServerResponse,
  chunks: AsyncIterable<string | Uint8Array> | string[],
  signal: AbortSignal,
): Promise<undefined> {
  for await (const chunk of chunks) {
    await writeTo(response, chunk, signal);
    if (signal.aborted) return void response.destroy();
  }
  response.end();
}
