import type { RunHooks } from '../../../activities/host.js';
import { runActivities } from '../../../activities/runs/run-activities.js';
import type { Runtime } from '../../../activities/runtime.js';
import type { Registry } from '../../../shared/config/registry.js';
import type { Logger } from '../../../shared/logger.js';
import type { Admission } from '../../../shared/submissions/submission.js';
import type { ThreadEvent } from '../../../shared/trace/events.js';
import type { SubmissionRow } from '../../../store/database/tables.js';
import type { ThreadRef } from '../../../store/log/thread-log.js';
import { settle, type Ending } from '../../../store/settlement/settle.js';
import { Store } from '../../../store/store.js';
import { admitInto, openThread } from '../../../store/submissions/admit.js';
import { fillLane, leaveLane } from '../../../store/submissions/lane.js';
import { selectSubmissions, submissionIn, updateSubmission } from '../../../store/submissions/ledger.js';
import { withThread, type LockedThread } from '../../../store/threads/locked-thread.js';
import { stopFeatures } from '../../assemble.js';
import { pause, retrying } from '../../ephemeral/direct-run.js';
import type { Recording } from '../recording/read-export.js';

export interface StageOptions {
  registry: Registry;
  logger: Logger;
  /** The only hooks that its Runs have. */
  hooks: Required<RunHooks>;
  onAppend: (thread: LockedThread, events: ThreadEvent[]) => Promise<void>;
  recordedTools: Runtime['recordedTools'];
  signal: AbortSignal;
}

/**
 * One Thread in a database of its own, in memory. No feature is opened on it and no courier reads its outbox, so
 * nothing that a Run owes the world, such as a webhook or a message, is ever sent.
 */
export class Stage {
  readonly runtime: Runtime;
  private halted = new AbortController();

  private constructor(
    private readonly store: Store,
    private readonly ref: ThreadRef,
    private readonly options: StageOptions,
  ) {
    const { registry, logger, hooks, recordedTools } = options;
    this.runtime = { store, registry, logger, hooks, recordedTools, stragglers: new Set() };
    store.appendHooks.push(options.onAppend);
  }

  static async open({ tenant, threadId, agent, owner }: Recording, options: StageOptions): Promise<Stage> {
    const store = await Store.open({
      url: 'file::memory:',
      version: options.registry.version,
      runtime: 'ephemeral',
    });
    const stage = new Stage(store, { tenant, threadId }, options);
    const fresh = { tenant, id: threadId, agentId: agent, ownerId: owner };
    await store.write('admit', (tx) => openThread(tx, fresh, async () => undefined));
    return stage;
  }

  submission(id: string): Promise<SubmissionRow | undefined> {
    return selectSubmissions(this.store.db, this.ref).where('id', '=', id).executeTakeFirst();
  }

  /** Under its recorded id, from which the ids of its calls are made. */
  admit(admission: Admission, id: string): Promise<void> {
    return this.write((thread) => admitInto(thread, admission, { id }));
  }

  async write(work: (thread: LockedThread) => Promise<unknown>): Promise<void> {
    await withThread(this.store, 'result', this.ref, work);
  }

  settle(runId: string, ending: Ending): Promise<void> {
    return this.write((thread) => settle(thread, runId, ending));
  }

  park(runId: string): Promise<void> {
    return this.write(async (thread) => {
      await updateSubmission(thread, runId, { status: 'parked' });
      await leaveLane(thread, runId);
    });
  }

  resume(runId: string): Promise<void> {
    return this.write(async (thread) => {
      if ((await submissionIn(thread, runId)).status !== 'parked') return;
      await updateSubmission(thread, runId, { status: 'queued' });
      await fillLane(thread);
    });
  }

  /** Steering that its Run never took in would start a Run of its own, and hold the lane. */
  async dropUnjoined(ids: (string | null)[]): Promise<void> {
    for (const id of ids) {
      const row = id === null ? undefined : await this.submission(id);
      if (row?.hostId === null) await this.settle(row.id, { outcome: 'aborted' });
    }
  }

  /** For a hook: ends `drive` at once, and leaves the Run as it is. */
  halt(): never {
    this.halted.abort();
    throw new Error('The replay has halted this Run');
  }

  /** Moves a Run on until it settles, is halted, or waits for what the recording has not given yet. */
  async drive(runId: string): Promise<void> {
    this.halted = new AbortController();
    const signal = AbortSignal.any([this.halted.signal, this.options.signal]);
    await this.loop(runId, signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
  }

  /** Calls go one at a time, in the order asked, so that each replay matches them in the same way. */
  private async loop(runId: string, signal: AbortSignal): Promise<void> {
    const activities = runActivities(this.runtime, retrying(signal));
    const run = { tenant: this.ref.tenant, runId };
    const asked = new Set<string>();
    while (!signal.aborted) {
      const verdict = await activities.takeTurn(run);
      if (verdict.next === 'settled') return;
      if (verdict.next === 'wait') {
        // Only a wait for the model has an end.
        if (verdict.forMs === undefined) return;
        await pause(verdict.forMs, signal);
      }
      if (verdict.next !== 'call') continue;
      const fresh = verdict.work.filter(({ callId }) => !asked.has(callId));
      if (fresh.length === 0) return;
      for (const { callId } of fresh) {
        asked.add(callId);
        await activities.callTool({ ...run, callId });
      }
    }
  }

  async close(): Promise<void> {
    await stopFeatures(this.runtime).finally(() => this.store.close());
  }
}
