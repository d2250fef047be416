// Finds the headings and tables of a text. Every position counts bytes of UTF-8.
import { preview } from '../text.js';

/** `markdown` has headings and tables, `csv` is one table, and `plain` has neither. */
export type TextFormat = 'markdown' | 'csv' | 'plain';

export interface Heading {
  kind: 'heading';
  start: number;
  end: number;
  level: number;
  title: string;
}

export interface Table {
  kind: 'table';
  start: number;
  /** Where the first row below the header starts. */
  rowsStart: number;
  end: number;
}

const NEWLINE = 0x0a;
const MAX_TITLE_LENGTH = 160;
/** Only this much of a line decides what it is. */
const LINE_START_BYTES = 1000;
/** Some thousands of pages. Looking at millions of short lines would hold the event loop for seconds. */
const MAX_LINES = 200_000;

const FENCE = /^\s*(`{3,}(?!.*`)|~{3,})/;
const HASHES = /^ {0,3}(#{1,6})[ \t]+(\S.*)/;
const UNDERLINE = /^(={3,}|-{3,})$/;
const RULE_UNDER_HEADER = /^(?=.*\|)(?=.*-)[ \t|:-]+$/;

interface Line {
  start: number;
  end: number;
  text: string;
}

function* linesOf(bytes: Buffer): Generator<Line> {
  let start = 0;
  for (let count = 0; start < bytes.length && count < MAX_LINES; count++) {
    const end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length;
    const text = bytes.toString('utf8', start, Math.min(end, start + LINE_START_BYTES));
    yield { start, end, text: text.replace(/^\uFEFF/, '').trimEnd() };
    start = end;
  }
}

/** A heading's words, without the marks for code, emphasis and links. */
const titleOf = (text: string): string =>
  preview(
    text
      .replace(/ #+$/, '')
      .replace(/\[([^[\]]*)\]\([^()]*\)/g, '$1')
      .replace(/`|\*\*/g, ''),
    MAX_TITLE_LENGTH,
  );

function headingAt(line: Line, previous: Line | undefined, startsParagraph: boolean): Heading | undefined {
  const { start, end, text } = line;
  const [, hashes, title = ''] = HASHES.exec(text) ?? [];
  if (hashes) return { kind: 'heading', start, end, level: hashes.length, title: titleOf(title) };
  if (!previous || !startsParagraph || !UNDERLINE.test(text)) return undefined;
  const level = text.startsWith('=') ? 1 : 2;
  return { kind: 'heading', start: previous.start, end, level, title: titleOf(previous.text) };
}

function* markdownLayout(bytes: Buffer): Generator<Heading | Table> {
  let fence: string | undefined;
  let table: Table | undefined;
  let previous: Line | undefined;
  let linesInParagraph = 0;
  for (const line of linesOf(bytes)) {
    const marks = FENCE.exec(line.text)?.[1];
    if (fence) {
      if (marks?.startsWith(fence) && marks === line.text.trim()) fence = undefined;
      continue;
    }
    if (table && line.text.includes('|') && !HASHES.test(line.text)) {
      table.end = line.end;
      continue;
    }
    if (table) yield table;
    table = undefined;
    fence = marks;
    const heading = headingAt(line, previous, linesInParagraph === 1);
    if (heading) yield heading;
    else if (previous?.text.includes('|') && RULE_UNDER_HEADER.test(line.text))
      table = { kind: 'table', start: previous.start, rowsStart: line.end, end: line.end };
    const isProse = line.text !== '' && !heading && !fence && !table;
    linesInParagraph = isProse ? linesInParagraph + 1 : 0;
    previous = isProse ? line : undefined;
  }
  if (table) yield table;
}

/** The headings and tables of a text, in order. Nothing in fenced code is either. */
export function* layoutOf(bytes: Buffer, format: TextFormat): Generator<Heading | Table> {
  if (format === 'markdown') yield* markdownLayout(bytes);
  if (format !== 'csv') return;
  for (const { start, end, text } of linesOf(bytes)) {
    // Excel's `sep=;` names the separator, and the header follows it.
    if (text === '' || /^"?sep=."?$/i.test(text)) continue;
    yield { kind: 'table', start, rowsStart: end, end: bytes.length };
    return;
  }
}
