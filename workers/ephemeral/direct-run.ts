import { setImmediate as nextTick, setTimeout as sleep } from 'node:timers/promises';
import { runActivities } from '../../activities/runs/run-activities.js';
import { RetryLater, type Runtime, type ActivityRunner } from '../../activities/runtime.js';
import { MAX_TIMER_MS } from '../../shared/duration.js';
import { ABORT_GRACE_MS, type CallVerdict, type RunRef } from '../../shared/runs/protocol.js';
import { isOutage } from '../../store/database/outage.js';
import { runLoop, type RunHost } from '../../workflows/runs/run-loop.js';

const OUTAGE_PAUSE_MS = 1000;

/** Waits `ms`, however long that is, or until `signal` fires. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  for (let left = ms; left > 0 && !signal.aborted; left -= MAX_TIMER_MS)
    await sleep(Math.min(left, MAX_TIMER_MS), undefined, { signal }).catch(() => undefined);
}

/** Retries an activity as Temporal would, with numbered attempts and pauses. */
export const retrying =
  (signal: AbortSignal): ActivityRunner =>
  async (work) => {
    for (let attempt = 1; ; attempt++) {
      await nextTick(); // SQLite answers at once, so a busy Run would otherwise starve the event loop.
      try {
        return await work({ attempt, signal });
      } catch (error) {
        if (error instanceof RetryLater) await pause(error.delayMs, signal);
        else if (isOutage(error)) await pause(OUTAGE_PAUSE_MS, signal);
        else throw error;
        signal.throwIfAborted();
      }
    }
  };

/** The Run loop, in this process, with direct calls in place of activities. */
export class DirectRun {
  readonly finished: Promise<unknown>;
  private readonly cancelled = new AbortController();
  private readonly over = new AbortController();
  private woken = new AbortController();

  constructor(
    runtime: Runtime,
    ref: RunRef,
    private readonly start: (run: RunRef) => void,
  ) {
    this.finished = runLoop(this.host(runtime, ref)).finally(() => this.over.abort());
  }

  wake(): void {
    this.woken.abort();
  }

  /** The abort intent must be in the ledger already. */
  cancel(): void {
    this.cancelled.abort();
    this.wake();
  }

  private host(runtime: Runtime, ref: RunRef): RunHost {
    const { signal } = this.cancelled;
    const cancellable = runActivities(runtime, retrying(signal));
    const unlessCancelled =
      <Value>(value: Value) =>
      (error: unknown): Value => {
        if (!signal.aborted) throw error;
        return value;
      };
    const graceOver = new Promise<CallVerdict>((resolve) =>
      signal.addEventListener(
        'abort',
        () => void pause(ABORT_GRACE_MS, this.over.signal).then(() => resolve({})),
      ),
    );
    return {
      interrupted: () => signal.aborted,
      startChild: ({ runId }) => Promise.resolve(this.start({ ...ref, runId })),
      sleep: (ms) => pause(ms, signal),
      waitForWake: ({ forMs = Infinity }) => pause(forMs, this.woken.signal),
      takeTurn: () => {
        this.woken = new AbortController();
        if (signal.aborted) return runActivities(runtime, retrying(this.over.signal)).takeTurn(ref);
        return cancellable.takeTurn(ref).catch(unlessCancelled({ next: 'turn' as const, turn: 0 }));
      },
      perform: ({ callId, step }) => {
        const call =
          step === undefined
            ? cancellable.callTool({ ...ref, callId })
            : cancellable.runStep({ ...ref, callId, step });
        return Promise.race([call.catch(unlessCancelled({})), graceOver]);
      },
    };
  }
}
