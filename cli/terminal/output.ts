// Standard output carries a command's result and nothing else; all that is said on the way goes to
// standard error.

/** Replaces terminal control characters in untrusted text. */
export const inert = (text: string) => text.replace(/\r\n/g, '\n').replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');

export function say(message: string): void {
  process.stderr.write(`${inert(message)}\n`);
}

/** A pipe gets the text exactly as it is. */
export function print(text: string): void {
  process.stdout.write(`${process.stdout.isTTY ? inert(text) : text}\n`);
}

/** Prints `value` as one line of JSON under `--json`, and `text` otherwise. */
export function printResult(options: { json?: boolean }, value: unknown, text: string): void {
  print(options.json ? JSON.stringify(value) : text);
}

export const oneLine = (text: string): string => text.trim().replace(/\s*\n\s*/g, ' ');

/** One word for a POSIX shell. */
export const shellWord = (text: string): string =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

export const count = (amount: number, noun: string) => `${amount} ${noun}${amount === 1 ? '' : 's'}`;

/** Lines of cells, padded so that the columns line up. */
export function inColumns(lines: string[][]): string {
  const widths: number[] = [];
  for (const cells of lines)
    for (const [index, cell] of cells.entries()) widths[index] = Math.max(widths[index] ?? 0, cell.length);
  const padded = lines.map((cells) => cells.map((cell, index) => cell.padEnd(widths[index]!)).join('  '));
  return padded.map((line) => line.trimEnd()).join('\n');
}

/** A reader that leaves early, such as `head`, must not crash a worker in the middle of a tool. */
export function ignoreClosedOutput(): void {
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
}

/** A config may hold a pool or a timer open, so the process is ended, once its output is written. */
export function exitOnceWritten(): void {
  process.stderr.write('', () => process.stdout.write('', () => process.exit()));
}
