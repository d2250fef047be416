import { z } from 'zod';
import type { Logger } from '../../../shared/logger.js';
import { aFunction } from '../../../shared/schemas/checks.js';
import type { ReplayCheck, ThreadReplay } from '../report/types.js';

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
  /** No model call starts once this much is spent. Default: 10 US dollars. */
  maxCostMicrousd?: number;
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
    maxCostMicrousd: z.number().positive().optional(),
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
