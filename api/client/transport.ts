import { messageOf, PerdureError, type ErrorCode, type FieldError } from '../../shared/errors.js';

export interface ClientOptions {
  /** Where the API is, such as `http://127.0.0.1:3000`. */
  baseUrl: string;
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** How often a request is sent again after a lost connection or a 5xx. Default 5. */
  retries?: number;
  fetch?: typeof fetch;
}

export interface Call {
  /** With it, the request is a POST. Every POST that the client makes is safe to repeat. */
  body?: unknown;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export const segment = encodeURIComponent;

async function refusalOf(response: Response): Promise<PerdureError> {
  const problem = (await response.json().catch(() => ({}))) as {
    code?: ErrorCode;
    detail?: string;
    errors?: FieldError[];
  };
  const detail = problem.detail ?? `${response.url} answered ${response.status} ${response.statusText}`;
  return new PerdureError(problem.code ?? 'unavailable', detail, { fields: problem.errors });
}

/** Sends a request and gives its JSON reply. Every failure is a PerdureError. */
export function createTransport({
  baseUrl,
  headers: always,
  retries = 5,
  fetch: send = fetch,
}: ClientOptions) {
  return async <Reply>(path: string, { body, query = {}, headers, signal }: Call = {}): Promise<Reply> => {
    const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
      value === undefined ? [] : [[name, `${value}`]],
    );
    const url = `${baseUrl.replace(/\/+$/, '')}${path}?${new URLSearchParams(given).toString()}`;
    const post = body === undefined ? {} : { method: 'POST', body: JSON.stringify(body) };
    for (let failures = 0; ; failures++) {
      let refusal: PerdureError;
      let final = false;
      try {
        const response = await send(url, {
          ...post,
          signal,
          headers: { 'content-type': 'application/json', ...always, ...headers },
        });
        if (response.ok) return (await response.json()) as Reply;
        [refusal, final] = [await refusalOf(response), response.status < 500];
      } catch (cause) {
        signal?.throwIfAborted();
        refusal = new PerdureError(
          'unavailable',
          `Cannot reach ${baseUrl}: ${messageOf((cause as Error).cause ?? cause)}`,
          { cause },
        );
      }
      if (final || failures >= retries) throw refusal;
      await new Promise((resolve) => setTimeout(resolve, Math.min(200 * 2 ** failures, 5000)));
    }
  };
}

export type Transport = ReturnType<typeof createTransport>;
