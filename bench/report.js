export function quantile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  const at = share * (sorted.length - 1);
  return (sorted[Math.floor(at)] + sorted[Math.ceil(at)]) / 2;
}

export const median = (values) => quantile(values, 0.5);

/** Three significant digits: the noise is far larger. */
export const figure = (value) => Number(value.toPrecision(3));

export function printTable(header, rows) {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`${lines.join('\n')}\n`);
}

/** The keys of `all` that `--only` names. */
export function chosen(all, only = Object.keys(all)) {
  const unknown = only.find((name) => !Object.hasOwn(all, name));
  if (unknown) throw new Error(`--only takes ${Object.keys(all).join(', ')}, not "${unknown}"`);
  return only;
}
