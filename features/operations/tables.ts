import type { Settlement } from '../../shared/trace/settlement.js';

/** What model calls used. It names no Thread, so erasing one changes no total. */
export interface DailyUsageRow {
  tenant: string;
  principalId: string;
  /** Such as `2026-03-14`, in UTC. */
  day: string;
  agentId: string;
  model: string;
  calls: number;
  promptTokens: number;
  completionTokens: number;
  cachedTokens: number;
  cacheWriteTokens: number;
  costMicrousd: number;
}

export const USAGE_KEY = ['tenant', 'principalId', 'day', 'agentId', 'model'] as const;
export const USAGE_AMOUNTS = [
  'calls',
  'promptTokens',
  'completionTokens',
  'cachedTokens',
  'cacheWriteTokens',
  'costMicrousd',
] as const;

/** In place of a principal's id, which is never empty, for the sum over all of them. */
export const ALL_PRINCIPALS = '';

/** In place of the ids that have been taken out of the totals. */
export const ERASED_PRINCIPAL = 'perdure.erased';

/** How many of the Submissions that were accepted on a day ended in one way, after about the same time. */
export interface DailyRunsRow {
  tenant: string;
  day: string;
  agentId: string;
  outcome: Settlement['outcome'];
  /** Empty unless they failed. */
  failureCode: string;
  durationMs: number;
  runs: number;
}

/** How many of a Run's calls of one tool failed. */
export interface ToolFailureRow {
  tenant: string;
  tool: string;
  acceptedAt: string;
  submissionId: string;
  threadId: string;
  agentId: string;
  calls: number;
}

declare module '../../store/database/tables.js' {
  interface Tables {
    dailyUsage: DailyUsageRow;
    dailyRuns: DailyRunsRow;
    toolFailures: ToolFailureRow;
    /** How much of each Thread's log is in the totals. */
    countedThreads: { tenant: string; threadId: string; countedOffset: number };
  }
  interface SubmissionRow {
    /** 1 once it has settled and all of it is in the totals. */
    isCounted?: 0 | 1;
  }
}
declare module '../../store/commits.js' {
  interface CommitNames {
    operations: 'count_runs' | 'anonymize_usage';
  }
}

export const dayOf = (time: string): string => time.slice(0, 10);
