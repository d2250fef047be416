// The one splitter, for web pages, PDFs, uploaded files and Memory.
import { clip } from '../text.js';
import { layoutOf, type Heading, type Table, type TextFormat } from './layout.js';

export const PASSAGE_BYTES = 1000;

/** Where a link can point to: a page of a PDF, or an id in a web page. */
export interface Place {
  page?: number;
  anchor?: string;
}

/** The text from one Place to the next. */
export interface Part extends Place {
  text: string;
}

export interface Passage extends Place {
  /** In bytes of UTF-8. Parts count as one text, with an empty line between them. */
  start: number;
  /** The first byte after it. */
  end: number;
  /** Exactly those bytes, which neither start nor end with white space. */
  text: string;
  /** The titles of the headings above it, outermost first. */
  section: readonly string[];
  /** Set if it starts among a table's rows. */
  tableHeader?: string;
}

export interface SplitOptions {
  /** The most bytes of a passage's `text`. Default 1,000. */
  limit?: number;
  /** Default `markdown`. */
  format?: TextFormat;
}

/** A stretch of text under one heading and in one Place. No passage reaches from one into the next. */
interface Stretch {
  start: number;
  end: number;
  place: Place;
  section: readonly string[];
  tables: Table[];
}

type PartStart = { kind: 'part'; start: number; place: Place };

const BETWEEN_PARTS = '\n\n';
const QUOTE = 0x22;
const NEWLINE = 0x0a;
/** A last paragraph of one short line that ends no sentence and no listing: it introduces what follows. */
const LAST_LABEL = /\n\n([^\n]{0,119}[^\s.!?。！？~](?<!```)\n\n)$/;
/** Where a passage may end, best first. JSON on one line ends at a record, or else at a value. */
const BREAKS = ['\n\n', '\n', '},', '],', '. ', '。', '，', ' ', ','].map((text) => Buffer.from(text));

/** The starts of the parts, among the headings and tables, in the order of the text. */
function* landmarks(parts: readonly Part[], layout: Iterator<Heading | Table, void>) {
  let next = layout.next();
  let start = 0;
  for (const { text, ...place } of parts) {
    yield { kind: 'part', start, place } satisfies PartStart;
    start += Buffer.byteLength(text) + BETWEEN_PARTS.length;
    for (; !next.done && next.value.start < start; next = layout.next()) yield next.value;
  }
}

function* stretchesOf(bytes: Buffer, parts: readonly Part[], format: TextFormat): Generator<Stretch> {
  let open: Omit<Stretch, 'end'> = { start: 0, place: {}, section: [], tables: [] };
  let headings: Heading[] = [];
  let bodyStart = 0;
  for (const mark of landmarks(parts, layoutOf(bytes, format))) {
    if (mark.kind === 'table') {
      open.tables.push(mark);
      continue;
    }
    // A heading with nothing under it stays with the next one, unless that is on another page.
    const hasBody = bytes.toString('utf8', bodyStart, mark.start).trim() !== '';
    if (hasBody || (mark.kind === 'part' && mark.place.page !== open.place.page)) {
      yield { ...open, end: mark.start };
      open = { ...open, start: mark.start, tables: [] };
    }
    if (mark.kind === 'part') {
      open.place = mark.place;
      bodyStart = mark.start;
    } else {
      headings = [...headings.filter(({ level }) => level < mark.level), mark];
      open.section = headings.map(({ title }) => title);
      bodyStart = mark.end;
    }
  }
  yield { ...open, end: bytes.length };
}

/** The end of the last whole row in `window`, or 0. In CSV, a line break between quotes ends no row. */
function endOfRows(window: Buffer, format: TextFormat): number {
  if (format !== 'csv') return window.lastIndexOf(NEWLINE) + 1;
  let end = 0;
  let isQuoted = false;
  for (const [index, byte] of window.entries()) {
    if (byte === QUOTE) isQuoted = !isQuoted;
    if (byte === NEWLINE && !isQuoted) end = index + 1;
  }
  return end;
}

/** Moves a passage's end up past a label, so that `--limit [default: 5]` is not quoted under another option's text. */
function beforeLabel(bytes: Buffer, start: number, end: number): number {
  const label = LAST_LABEL.exec(bytes.toString('utf8', start, end))?.[1];
  const before = end - Buffer.byteLength(label ?? '');
  return before - start >= (end - start) / 2 ? before : end;
}

function endOfProse(bytes: Buffer, start: number, limit: number): number {
  const half = start + (limit >> 1);
  const secondHalf = bytes.subarray(half, start + limit);
  for (const mark of BREAKS) {
    const at = secondHalf.lastIndexOf(mark);
    if (at >= 0) return beforeLabel(bytes, start, half + at + mark.length);
  }
  let end = start + limit;
  while (bytes[end]! >> 6 === 0b10) end--;
  return end;
}

/** Finds the table whose rows hold a position. Positions must be asked for in ascending order. */
function tableFinder(tables: readonly Table[]) {
  let index = 0;
  return (at: number): Table | undefined => {
    while (index < tables.length && tables[index]!.end <= at) index++;
    const table = tables[index];
    return table && table.start < at ? table : undefined;
  };
}

function* passagesIn(bytes: Buffer, stretch: Stretch, limit: number, format: TextFormat): Generator<Passage> {
  const tableAtStart = tableFinder(stretch.tables);
  const tableAtLimit = tableFinder(stretch.tables);
  function endFrom(from: number): number {
    if (from + limit >= stretch.end) return stretch.end;
    const rows = tableAtLimit(from + limit) ? endOfRows(bytes.subarray(from, from + limit), format) : 0;
    return rows > 0 ? from + rows : endOfProse(bytes, from, limit);
  }
  for (let from = stretch.start, to; from < stretch.end; from = to) {
    to = endFrom(from);
    const cut = bytes.toString('utf8', from, to);
    const text = cut.trim();
    if (text === '') continue;
    const start = to - Buffer.byteLength(cut.trimStart());
    const end = start + Buffer.byteLength(text);
    const passage: Passage = { start, end, text, section: stretch.section, ...stretch.place };
    const table = tableAtStart(start);
    if (table && start >= table.rowsStart) {
      const headerEnd = Math.min(table.rowsStart, table.start + 4 * limit);
      passage.tableHeader = clip(bytes.toString('utf8', table.start, headerEnd).trim(), limit);
    }
    yield passage;
  }
}

/**
 * Cuts a text into passages, and loses only white space. A passage ends at each heading and Place, and otherwise at
 * the best break within `limit`. They are made as they are asked for, so a caller can pause or stop.
 */
export function* splitPassages(
  content: string | readonly Part[],
  { limit = PASSAGE_BYTES, format = 'markdown' }: SplitOptions = {},
): Generator<Passage> {
  const parts = typeof content === 'string' ? [{ text: content }] : content;
  const bytes = Buffer.from(parts.map(({ text }) => text).join(BETWEEN_PARTS));
  for (const stretch of stretchesOf(bytes, parts, format)) yield* passagesIn(bytes, stretch, limit, format);
}

/** What a model reads of a passage, and a Citation quotes: rows come below their table's header. */
export const quoteOf = ({ text, tableHeader }: Pick<Passage, 'text' | 'tableHeader'>): string =>
  tableHeader === undefined ? text : `${tableHeader}\n${text}`;

/** The nearest headings above a passage, such as `Backups > Restoring`. Undefined if there are none. */
export const sectionOf = ({ section }: Pick<Passage, 'section'>): string | undefined =>
  section.slice(-3).join(' > ') || undefined;
