import { z } from 'zod';
import type { ErrorCode } from '../../shared/errors.js';
import type { Json } from '../../shared/json.js';
import type { Logger } from '../../shared/logger.js';
import type { TranscriptEntry } from '../../shared/runs/transcript.js';
import { aFunction } from '../../shared/schemas/checks.js';

export interface ReplayDifference {
  kind:
    | 'effect'
    | 'arguments'
    | 'unrecorded'
    | 'approval'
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

export interface ReplayOptions {
  /** `recorded` gives the recorded replies, needs no key, and compares the requests. Default `live`. */
  model?: 'live' | 'recorded';
  /** Runs a `readonly` tool for a call that the recording lacks. Default false. */
  liveReads?: boolean;
  /** The provider's own tools that a live model may use. Default: none, as the provider runs them and they may act. */
  providerTools?: readonly string[];
  /** Values that may differ, such as `send_email.body`, `output.summary` or `request.instructions`. */
  ignore?: readonly string[];
  /** Other wording, and other reads, are differences too. Default false. */
  strict?: boolean;
  /** Tries of each Thread. Default 1. */
  repeat?: number;
  /** Tries at once. Default 4. */
  parallel?: number;
  /** No model call starts once this much is spent. Default: 10 US dollars, for the models that have a price. */
  costCapMicrousd?: number;
  /** By name. They run on each try that has no other difference. */
  checks?: Record<string, ReplayCheck>;
  /** Called as each Thread ends. */
  onProgress?: (
    thread: ThreadReplay,
    progress: { done: number; total: number; spentMicrousd: number },
  ) => void;
  /** Stops the replay. The Threads that are left are `skipped`. */
  signal?: AbortSignal;
  logger?: Logger;
}

const Names = z.array(z.string().trim().min(1)).default([]);

export const ReplaySettings = z
  .strictObject({
    model: z.enum(['live', 'recorded']).default('live'),
    liveReads: z.boolean().default(false),
    providerTools: Names,
    ignore: Names,
    strict: z.boolean().default(false),
    repeat: z.int().min(1).max(1000).default(1),
    parallel: z.int().min(1).max(256).default(4),
    costCapMicrousd: z.number().positive().optional(),
    checks: z.record(z.string(), aFunction<ReplayCheck>()).default({}),
    onProgress: aFunction<NonNullable<ReplayOptions['onProgress']>>().optional(),
    signal: z.custom<AbortSignal>().optional(),
    logger: z.custom<Logger>().optional(),
  })
  .refine(({ model, liveReads }) => model === 'live' || !liveReads, {
    path: ['liveReads'],
    message: 'Recorded replies make only recorded calls, so this needs a live model',
  });
export type ReplaySettings = z.output<typeof ReplaySettings>;
