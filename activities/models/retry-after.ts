/** The longest wait that a provider can ask for. */
const MAX_RETRY_AFTER_MS = 5 * 60_000;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const NUMBER = /^\d+(\.\d+)?$/;
const ADVICE = /(?:try again|retry|retryDelay)(?: in | after |":\s*")((?:\d+(?:\.\d+)? ?(?:ms|s|m|h))+)/i;

/** How long the provider asked us to wait: in a header, or failing that in the words of its error. */
export function retryAfterMs(headers: Record<string, string | undefined>, text: string): number | undefined {
  const wait = fromHeaders(headers) ?? fromText(text);
  return wait === undefined ? undefined : Math.ceil(Math.min(Math.max(wait, 0), MAX_RETRY_AFTER_MS));
}

function fromHeaders(headers: Record<string, string | undefined>): number | undefined {
  const milliseconds = headers['retry-after-ms'] ?? headers['x-ms-retry-after-ms'] ?? '';
  if (NUMBER.test(milliseconds)) return Number(milliseconds);
  const value = headers['retry-after'] ?? '';
  if (NUMBER.test(value)) return Number(value) * 1000;
  // `Date.parse` reads nearly anything as a date, and HTTP's asctime form as local time.
  if (!/\d\d:\d\d:\d\d/.test(value)) return undefined;
  const until = Date.parse(/:\d\d \d{4}$/.test(value) ? `${value} GMT` : value);
  // Measured on the server's clock where it gives one, since ours may differ.
  return Number.isNaN(until) ? undefined : until - (Date.parse(headers.date ?? '') || Date.now());
}

function fromText(text: string): number | undefined {
  const duration = ADVICE.exec(text)?.[1]?.toLowerCase();
  if (duration === undefined) return undefined;
  const terms = [...duration.matchAll(/([\d.]+) ?(ms|s|m|h)/g)];
  return terms.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}
