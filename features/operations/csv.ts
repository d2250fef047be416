import { USAGE_AMOUNTS } from './tables.js';
import type { UsageReport } from './usage.js';

/** Without it, Excel reads the file in the machine's own code page. */
const BOM = '\uFEFF';

/** A spreadsheet takes these for the start of a formula, a number, a date or a truth value. */
const NOT_TEXT = /^(\P{L}|(true|false)\s*$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\p{L}*\W*\d)/iu;

/** Where the list separator is a semicolon, a spreadsheet starts a cell after one, even within quotes. */
const FORMULA_WITHIN = /([;\t\r\n])(?=[\s"]*[=+\-@])/g;

/** An apostrophe in front makes a spreadsheet keep a cell as text: `=1+1` is not run, and `007` keeps its zeros. */
export function textCell(text: string): string {
  const kept = (NOT_TEXT.test(text) ? `'${text}` : text).replace(FORMULA_WITHIN, "$1'");
  return `"${kept.replaceAll('"', '""')}"`;
}

export function usageCsv({ by, rows }: UsageReport): string {
  const lines = rows.map((row) => [
    ...by.map((name) => (name === 'day' ? row.day : textCell(row[name] ?? ''))),
    ...USAGE_AMOUNTS.map((name) => row[name]),
    (row.costMicrousd / 1e6).toFixed(6),
  ]);
  const heading = [...by, ...USAGE_AMOUNTS, 'costUsd'];
  return BOM + [heading, ...lines].map((cells) => `${cells.join(',')}\r\n`).join('');
}
