import { PerdureError } from './errors.js';

export const CHECK_TIMEOUT_MS = 3000;
const REUSE_MS = 1000;

/**
 * Makes a readiness check of `probe`, which rejects with `failure` if the probe fails or is slow. Anyone may call a
 * health route, so one probe runs at a time, its result serves for a second, and its own error is not shown.
 */
export function sharedCheck(failure: string, probe: () => Promise<unknown>): () => Promise<void> {
  let latest: Promise<unknown> = Promise.resolve();
  let staleAt = 0;
  return async () => {
    if (Date.now() >= staleAt) {
      staleAt = Infinity;
      latest = probe().finally(() => {
        staleAt = Date.now() + REUSE_MS;
      });
    }
    let timer: ReturnType<typeof setTimeout> | undefined;
    const timeUp = new Promise((_resolve, reject) => {
      timer = setTimeout(reject, CHECK_TIMEOUT_MS);
    });
    try {
      await Promise.race([latest, timeUp]);
    } catch (cause) {
      throw cause instanceof PerdureError ? cause : new PerdureError('unavailable', failure, { cause });
    } finally {
      clearTimeout(timer);
    }
  };
}
