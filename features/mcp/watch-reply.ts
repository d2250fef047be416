import type { RequestOptions } from '@modelcontextprotocol/client';
import { MAX_TIMER_MS } from '../../shared/duration.js';
import { McpFailure } from './failure.js';
import { replyWatcher } from './transport.js';

/** Fails a request whose reply breaks off. With `isSeveral`, the first reply's end is not the end. */
export async function watched<Answer>(
  { signal, onprogress }: Pick<RequestOptions, 'onprogress'> & { signal: AbortSignal },
  send: (terms: RequestOptions) => Promise<Answer>,
  isSeveral = false,
): Promise<Answer> {
  const own = new AbortController();
  const cancel = () => own.abort(signal.reason);
  let [resumable, over] = [isSeveral, false];
  let breakage: McpFailure | undefined;
  const onEnd = (error?: unknown) => {
    if (over || (resumable && !(error instanceof McpFailure))) return;
    breakage =
      error instanceof McpFailure ? error : new McpFailure('unknown', 'its reply ended without an answer');
    own.abort(breakage);
  };
  const onresumptiontoken = () => {
    resumable = true;
  };
  if (signal.aborted) cancel();
  signal.addEventListener('abort', cancel);
  try {
    const terms = { signal: own.signal, timeout: MAX_TIMER_MS, onprogress, onresumptiontoken };
    return await replyWatcher.run({ bytes: 0, onEnd }, () => send(terms));
  } catch (error) {
    throw breakage ?? error;
  } finally {
    over = true;
    signal.removeEventListener('abort', cancel);
  }
}
