import type { CallsOutsideRun } from '../../../activities/models/outside-run.js';
import type { ErrorCode } from '../../../shared/errors.js';
import type { Json } from '../../../shared/json.js';
import type { TranscriptEntry } from '../../../shared/runs/transcript.js';

export interface ReplayDifference {
  kind:
    | 'effect'
    | 'arguments'
    | 'unrecorded'
    | 'authorization'
    | 'approval'
    | 'guard'
    | 'outcome'
    | 'output'
    | 'input'
    | 'request'
    | 'wording'
    | 'check';
  message: string;
  /** The Run in which it is. A check has none. */
  submissionId?: string;
  /** The value that differs, such as `refund.amount` or `output.team`. `ignore` takes the same paths. */
  path?: string;
  before?: Json;
  after?: Json;
  /** The calls that it is about, in the recording and in the replay. */
  beforeCallId?: string;
  afterCallId?: string;
}

/** Of the Thread's own replies and summaries, in the Runs that the replay reached. */
export interface ReplayUsage {
  turns: number;
  totalTokens: number;
  costMicrousd: number;
}

export interface ReplayedConversation {
  threadId: string;
  agent: string;
  before: TranscriptEntry[];
  after: TranscriptEntry[];
}

/** Passes unless it throws, or returns false or the text of what is wrong. */
export type ReplayCheck = (
  conversation: ReplayedConversation,
  /** For a Decision Model's `evaluate`: its calls then count toward the cost cap, and wait out an outage. */
  ctx: CallsOutsideRun,
) => boolean | string | void | Promise<boolean | string | void>;

export interface ThreadReplay {
  /** Its file, or for a stored Thread its id. */
  source: string;
  /** `flaky`: some tries differed and some did not. `error`: it could not be replayed. `skipped`: the replay stopped first. */
  status: 'same' | 'different' | 'flaky' | 'error' | 'skipped';
  /** How many tries ended each way. The fields below are those of the first that differed, or else of the first. */
  tries: { same: number; different: number };
  difference?: ReplayDifference;
  /** For `error` and `skipped`. */
  reason?: { code: ErrorCode | 'internal' | 'stopped'; message: string };
  threadId?: string;
  agent?: string;
  usage?: { before: ReplayUsage; after: ReplayUsage };
  conversation?: Pick<ReplayedConversation, 'before' | 'after'>;
}

export interface ReplayReport {
  /** Every Thread is the `same`. */
  ok: boolean;
  model: 'live' | 'recorded';
  counts: Record<ThreadReplay['status'], number>;
  /** What all of its model calls cost, by the config's `prices`. */
  spentMicrousd: number;
  /** What the replay had to do without. */
  notes: string[];
  threads: ThreadReplay[];
}
