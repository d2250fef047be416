import type { PerdureError } from '../shared/errors.js';
import type { ThreadEvent } from '../shared/trace/events.js';
import type { NewWork, Store } from '../store/store.js';
import type { LockedThread } from '../store/threads/locked-thread.js';
import type { Runtime, ActivityRunner } from './runtime.js';
import type { OutboxHandlers } from '../store/outbox/outbox.js';
import type { Host, RunHooks } from './host.js';

export interface Chore {
  name: string;
  everyMs: number;
  /** Returns true when there is more to do at once. */
  run: () => Promise<boolean | void>;
  /** Runs once, after the last `run`. */
  atStop?: () => Promise<void>;
}

export type { Host };

/** How a capability plugs into every process. */
export interface Feature extends RunHooks {
  /** Why a caller may start no new work now, if so. It is asked outside any transaction. */
  refusesWork?: (work: NewWork, host: Host) => Promise<PerdureError | undefined>;
  /** In the transaction that admits a Submission. Gives values for its ledger row. */
  onAdmit?: Store['admitHooks'][number];
  /** In the transaction of every new batch, so what it enqueues commits with the batch. */
  onAppend?: (thread: LockedThread, events: ThreadEvent[], host: Host) => Promise<void>;
  /** In the transaction that erases a Thread, to remove what the feature keeps of it. */
  onErase?: Store['eraseHooks'][number];
  /** Whether the feature still has work for a Thread, which age alone must then not erase. */
  keeps?: Store['keepHooks'][number];
  /** Its kinds of outbox job. Called once, as a process opens its store. */
  jobs?(host: Host): OutboxHandlers;
  /** Activities for its own workflows. */
  activities?(runtime: Runtime, inScope: ActivityRunner): object;
  /** The ids of its open workflows, among which a lost worker's activities are looked for. */
  openWorkflows?(host: Host): Promise<string[]>;
  /** What every worker repeats. Any number may do so at once. */
  chores?(host: Host): Chore[];
  /** What every process repeats, APIs and commands included. */
  upkeep?(host: Host): Chore[];
  /** Releases what a worker's Runs have kept open, once it has drained. */
  stop?(runtime: Runtime): Promise<void>;
}
