import type { CallVerdict, NewRun, RunResult, TurnVerdict, Work } from '../../shared/runs/protocol.js';

/** What the loop runs on: Temporal's activities and timers, or direct calls in the ephemeral runtime. */
export interface RunHost {
  takeTurn(): Promise<TurnVerdict>;
  perform(work: Work): Promise<CallVerdict>;
  startChild(child: NewRun): Promise<void>;
  /** Ends early when the host is `interrupted`. */
  sleep(ms: number): Promise<void>;
  /** Ends when the ledger has changed since the last Turn began, or after `forMs`. */
  waitForWake(wait: { why: string; forMs?: number }): Promise<void>;
  /** No new work may start: the Run is being aborted, or its history is full. */
  interrupted(): boolean;
}

/**
 * Drives one Run to its Settlement. The loop keeps no state: each activity reads the Thread Log, does the
 * next thing and says what follows. So it may be stopped, replayed, reset or started anew at any point.
 */
export async function runLoop(host: RunHost): Promise<RunResult> {
  for (;;) {
    const verdict = await host.takeTurn();
    if (verdict.next === 'settled') return { outcome: verdict.outcome, preview: verdict.preview };
    if (verdict.next === 'wait') await host.waitForWake(verdict);
    if (verdict.next === 'call') await runBatch(host, verdict.work, verdict.parallel);
  }
}

async function runBatch(host: RunHost, calls: Work[], parallel: number): Promise<void> {
  const queue = calls.values();
  const drain = async () => {
    for (const call of queue) await runCall(host, call);
  };
  await Promise.all(calls.slice(0, parallel).map(drain));
}

/** Runs a call's handler, then whatever it asks for, until it has a result or waits on a Request. */
async function runCall(host: RunHost, first: Work): Promise<void> {
  // Steps that run together each ask again for those that have not finished.
  const underway = new Set<string | undefined>();
  const run = async (work: Work): Promise<void> => {
    if (underway.has(work.step)) return;
    underway.add(work.step);
    if (work.afterMs) await host.sleep(work.afterMs);
    if (host.interrupted()) return;
    const verdict = await host.perform(work);
    underway.delete(work.step);
    if (verdict.child) await host.startChild(verdict.child);
    await Promise.all((verdict.work ?? []).map(run));
  };
  await run(first);
}
