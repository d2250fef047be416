/** At most `limit` UTF-16 units of `text`, never ending in half a character. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return text;
  return `${text.slice(0, limit - 1).replace(/[\uD800-\uDBFF]$/, '')}…`;
}

/** One short line of `text`, without control characters or lone surrogates. */
export const preview = (text: string, limit = 80): string =>
  clip(
    text
      .slice(0, limit * 4)
      .replace(/[\s\p{Cc}\p{Cs}]+/gu, ' ')
      .trim(),
    limit,
  );

export const quoted = (names: Iterable<string>): string =>
  [...names].map((name) => JSON.stringify(name)).join(', ');
