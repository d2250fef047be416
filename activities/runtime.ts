import { registerErrorClass } from '../shared/errors.js';
import type { Host, RunHooks } from './host.js';
import type { Place, Task } from './place.js';

/** What a process needs to run agents. */
export interface Runtime extends Host {
  hooks: Required<RunHooks>;
  /** Handlers that outlived their time-out. Their results are still wanted, so a drain waits for them. */
  stragglers: Set<Promise<void>>;
  placeFor?(task: Task, scope: ActivityScope): Place;
  /** Whether an uncaught exception is ending this worker. */
  hasCrashed?(): boolean;
  /** Whether the Runs of an agent that this process lacks are another worker's, and so must not fail here. */
  leavesToOthers?(agentId: string): Promise<boolean>;
  /** Whether a worker that has this agent is up. */
  hasWorkerFor?(agentId: string): Promise<boolean>;
}

/** What the host says of the activity that is running. */
export interface ActivityScope {
  /** From 1. */
  attempt: number;
  /** Fires when the host no longer wants this attempt. */
  signal: AbortSignal;
  /** A local activity has no heartbeat, and so hears of no cancel while it runs. */
  isLocal?: boolean;
  /** Says in Temporal's Web UI what the activity is at. It must be no user's text. */
  show?(status: string): void;
}

/** How a host runs one activity: it supplies the scope, and deals with `RetryLater`. */
export type ActivityRunner = <Result>(work: (scope: ActivityScope) => Promise<Result>) => Promise<Result>;

/** Asks the host to run the activity again after a pause. The message enters history, so it holds no user text. */
export class RetryLater extends Error {
  override readonly name = 'RetryLater';

  constructor(
    message: string,
    readonly delayMs: number,
  ) {
    super(message);
  }
}
registerErrorClass(RetryLater, 'RetryLater');
