import { z } from 'zod';
import type { TokenUsage } from '../models/model-call.js';

const rate = z.number().min(0);

/** US dollars per million tokens, which is also micro-USD per token. `cachedInput` defaults to `input`. */
export const Price = z.strictObject({ input: rate, cachedInput: rate.optional(), output: rate });
export type Price = z.infer<typeof Price>;

/** The cost of one model call, rounded up to a whole micro-USD. */
export function costOf(usage: TokenUsage | null, price: Price | undefined): number {
  if (!usage || !price) return 0;
  const exact =
    (usage.promptTokens - usage.cachedTokens) * price.input +
    usage.cachedTokens * (price.cachedInput ?? price.input) +
    usage.completionTokens * price.output;
  // Rounded first, or binary fractions would turn 3 × 0.1 × 10 into 4.
  return Math.ceil(Number(exact.toFixed(6)));
}
