// The phrases that every form of a report shares.
import { sum } from '../../../shared/collections.js';
import type { ReplayReport, ReplayUsage, ThreadReplay } from './types.js';

const whole = (amount: number) => amount.toLocaleString('en-US');

export const dollars = (microusd: number): string =>
  `$${(microusd / 1e6).toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: microusd < 1e6 ? 6 : 2 })}`;

export function usageChange({ before, after }: NonNullable<ThreadReplay['usage']>): string {
  const facts = [
    `Turns ${whole(before.turns)} → ${whole(after.turns)}`,
    `tokens ${whole(before.totalTokens)} → ${whole(after.totalTokens)}`,
  ];
  if (before.costMicrousd + after.costMicrousd > 0)
    facts.push(`cost ${dollars(before.costMicrousd)} → ${dollars(after.costMicrousd)}`);
  return facts.join(', ');
}

/** Of the Threads that were replayed to their end. One that differs stops early, and would look cheaper. */
export function totalUsage({ threads }: ReplayReport): string | undefined {
  const usages = threads.flatMap(({ status, usage }) => (status === 'same' && usage ? [usage] : []));
  const total = (side: 'before' | 'after'): ReplayUsage => ({
    turns: sum(usages.map((usage) => usage[side].turns)),
    totalTokens: sum(usages.map((usage) => usage[side].totalTokens)),
    costMicrousd: sum(usages.map((usage) => usage[side].costMicrousd)),
  });
  if (usages.length === 0) return undefined;
  return `In those that are the same: ${usageChange({ before: total('before'), after: total('after') })}.`;
}

export function summaryLine({ threads, counts, model, spentMicrousd }: ReplayReport): string {
  const tally = Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([status, count]) => `${whole(count)} ${status === 'error' ? 'not replayed' : status}`);
  const how = model === 'live' ? 'a live model' : 'recorded replies';
  const spent = spentMicrousd > 0 ? ` Spent ${dollars(spentMicrousd)}.` : '';
  return `${whole(threads.length)} Thread${threads.length === 1 ? '' : 's'}, with ${how}: ${tally.join(', ')}.${spent}`;
}

/** Empty for a Thread that is the same. */
export function problemOf({ difference, reason, tries }: ThreadReplay): string {
  if (!difference) return reason?.message ?? '';
  const all = tries.same + tries.different;
  return all > 1 ? `${difference.message} (${tries.different} of ${all} tries differ)` : difference.message;
}
