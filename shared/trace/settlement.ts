import { z } from 'zod';
import { JsonValue } from '../json.js';
import { TokenUsage } from '../models/model-call.js';
import { Citation } from './elements.js';
import { Origin } from './origin.js';
import { Audience } from '../audience.js';
import { SettledFile } from '../files/handed-back.js';

export const RunUsage = TokenUsage.extend({
  turns: z.int(),
  toolCalls: z.int(),
  /** Covers the models that have a price in the config. */
  costMicrousd: z.number(),
});
export type RunUsage = z.infer<typeof RunUsage>;

export const NO_USAGE: RunUsage = {
  promptTokens: 0,
  completionTokens: 0,
  totalTokens: 0,
  cachedTokens: 0,
  turns: 0,
  toolCalls: 0,
  costMicrousd: 0,
};

export function addUsage(total: RunUsage, more: Partial<RunUsage>): RunUsage {
  const sum = { ...total };
  for (const key of Object.keys(NO_USAGE) as (keyof RunUsage)[])
    sum[key] = (sum[key] ?? 0) + (more[key] ?? 0);
  if (more.cacheWriteTokens) sum.cacheWriteTokens = (sum.cacheWriteTokens ?? 0) + more.cacheWriteTokens;
  return sum;
}

export const BudgetDimension = z.enum([
  'turns',
  'toolCalls',
  'tokens',
  'duration',
  'cost',
  'failures',
  'spending',
]);
export type BudgetDimension = z.infer<typeof BudgetDimension>;

/** A spending cap that leaves no room for another model call. */
export const ReachedCap = z.object({
  scope: z.enum(['tenant', 'principal']),
  period: z.enum(['day', 'month']),
  capMicrousd: z.number(),
  spentMicrousd: z.number(),
  resetsAt: z.string(),
});
export type ReachedCap = z.infer<typeof ReachedCap>;

export const SettledCitation = Citation.extend({
  quote: z.string().nullable().default(null),
  ...Origin.shape,
  /** In a structured output, the string that `at` counts within, such as `findings.0.claim`. */
  path: z.string().optional(),
  /** Set if a staff tool showed the Source. Customers do not get such a Citation. */
  audience: Audience.optional(),
});
export type SettledCitation = z.infer<typeof SettledCitation>;

/** The one terminal outcome of a Submission. */
export const Settlement = z.object({
  outcome: z.enum(['completed', 'failed', 'aborted']),
  output: JsonValue.optional(),
  /** `length`: the model's answer was cut. `budget-exhausted`: `exhausted` names the limit. `taken-over`: staff have the Thread, so there is no output. */
  finishReason: z.enum(['stop', 'length', 'completion-tool', 'budget-exhausted', 'taken-over']).optional(),
  exhausted: BudgetDimension.optional(),
  failure: z.object({ code: z.string(), message: z.string() }).optional(),
  usage: RunUsage,
  /** `usage` plus that of every attached descendant. Present when the Run delegated. */
  treeUsage: RunUsage.optional(),
  citations: z.array(SettledCitation).optional(),
  /** What the Run's tools handed back, whatever its outcome. */
  files: z.array(SettledFile).optional(),
  disposition: JsonValue.optional(),
  /** The Submission whose Run this one joined. The usage is on that one's Settlement. */
  joinedTo: z.string().optional(),
});
export type Settlement<Output = z.infer<typeof JsonValue>> = Omit<z.infer<typeof Settlement>, 'output'> & {
  output?: Output;
};
