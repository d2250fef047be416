import { z } from 'zod';

/** Milliseconds, or text such as `"500ms"`, `"30s"`, `"5 minutes"` or `"3d"`. */
export type Duration = number | string;

const UNITS: [RegExp, number][] = [
  [/^(ms|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];
const TEN_YEARS = 3650 * 86_400_000;

/** The longest delay that `setTimeout` keeps: it fires a longer one at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

function readText(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)\s*([a-z]+)$/.exec(text.trim().toLowerCase()) ?? [];
  return Number(amount) * (UNITS.find(([names]) => names.test(unit))?.[1] ?? NaN);
}

/** Reads a Duration as whole milliseconds. */
export const Milliseconds = z.union([z.number(), z.string()]).transform((duration, ctx) => {
  const ms = typeof duration === 'number' ? duration : readText(duration);
  if (ms >= 0 && ms <= TEN_YEARS) return Math.ceil(ms);
  const lacksUnit = typeof duration === 'string' && /^\s*\d+(\.\d+)?\s*$/.test(duration);
  const why = lacksUnit
    ? `: it needs a unit, such as "${duration.trim()}s" or "${duration.trim()}m"`
    : ' of up to ten years, such as "500ms", "30s" or "3d"';
  ctx.addIssue(`${JSON.stringify(duration)} is not a duration${why}`);
  return z.NEVER;
});

export const PositiveMilliseconds = Milliseconds.refine((ms) => ms > 0, 'Must be longer than zero');

/** A Duration of at most `longest`, such as "5 minutes". */
export const millisecondsUpTo = (longest: string) =>
  PositiveMilliseconds.refine((ms) => ms <= readText(longest), `Must be at most ${longest}`);
