/** Longer than the 15 seconds between a live stream's keep-alives. */
const SILENCE_MS = 20_000;

/** A browser does not tell how far an upload is, so one gets the time that it takes at 20 kB a second. */
const SLOWEST_BYTES_PER_MS = 20;

function sizeOf(body: RequestInit['body']): number {
  return body instanceof Blob || typeof body === 'string' ? new Blob([body]).size : 0;
}

/** A `fetch` that fails when the server falls silent, before its reply or within it. A browser's own waits for ever. */
export async function impatientFetch(
  url: Parameters<typeof fetch>[0],
  init: RequestInit = {},
  silenceMs = SILENCE_MS,
): Promise<Response> {
  const connection = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const stopWaiting = () => clearTimeout(timer);
  function waitFor(ms: number) {
    stopWaiting();
    timer = setTimeout(() => connection.abort(new Error('The server does not answer')), ms);
  }

  waitFor(silenceMs + sizeOf(init.body) / SLOWEST_BYTES_PER_MS);
  const signal = init.signal ? AbortSignal.any([init.signal, connection.signal]) : connection.signal;
  const response = await fetch(url, { ...init, signal }).finally(stopWaiting);
  waitFor(silenceMs);
  // A refusal is short, so one wait covers it. A copy would lose its `url`.
  if (!response.ok || response.status === 204 || !response.body) return response;

  const watched = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, stream) {
      waitFor(silenceMs);
      stream.enqueue(chunk);
    },
    flush: stopWaiting,
  });
  return new Response(response.body.pipeThrough(watched), response);
}
