// @ts-check
// A PDF has only glyphs at positions. Lines, paragraphs and headings are told from their spacing and their size.
/** @import { Extracted } from './protocol.js' */
import { getDocumentProxy } from 'unpdf';

/** @typedef {Awaited<ReturnType<Awaited<ReturnType<typeof getDocumentProxy>>['getPage']>>} PdfPage */
/** @typedef {{ text: string, size: number, y: number }} Line */

const HEADING_SCALE = 1.15;
const MAX_HEADING_LENGTH = 120;
/** In sizes of the type: a larger step from one line to the next starts a paragraph. */
const PARAGRAPH_STEP = 1.45;
const MAX_PAGES_NAMED = 20;

let lacksFont = false;
// PDF.js tells of a font that it cannot decode only by a warning.
console.warn = (message) => {
  if (/cmap/i.test(String(message))) lacksFont = true;
};

/** @type {(page: PdfPage) => Promise<Line[]>} */
async function linesOf(page) {
  /** @type {Line[]} */
  const lines = [];
  let isLineOver = true;
  for (const item of (await page.getTextContent()).items) {
    if (!('str' in item)) continue;
    const text = item.str.replace(/\p{Cc}/gu, ' ');
    const size = Math.round(item.height * 2) / 2;
    const y = Number(item.transform[5]);
    const line = isLineOver ? undefined : lines.at(-1);
    if (text.trim() === '') {
      if (line) line.text += text;
    } else if (line) {
      const isRaised = size < 0.85 * line.size && y - line.y > 0.25 * line.size;
      // Joined as they are, 10 and a raised 3 would read as 103.
      line.text += isRaised && /\d$/.test(line.text.slice(-1)) ? `^${text}` : text;
      if (text.length > line.text.length / 2) line.size = size;
    } else {
      lines.push({ text, size, y });
      isLineOver = false;
    }
    if (item.hasEOL) isLineOver = true;
  }
  // The dots that lead to a page number in a table of contents only cost tokens.
  return lines.map((line) => ({
    ...line,
    text: line.text
      .replace(/(?: ?\.){5,}/g, ' … ')
      .replace(/ +/g, ' ')
      .trim(),
  }));
}

/** What is filled in on a form is not among the page's text. */
async function fieldsOf(/** @type {PdfPage} */ page) {
  /** @type {{ fieldName?: string, alternativeText?: string, fieldValue?: string | string[] | null }[]} */
  const annotations = await page.getAnnotations();
  const fields = annotations.flatMap(({ fieldName, alternativeText, fieldValue }) =>
    fieldValue?.length
      ? `${alternativeText || fieldName}: ${String(fieldValue)}`.replace(/\p{Cc}/gu, ' ')
      : [],
  );
  return [...new Set(fields)].join('\n');
}

/** Gives a line's level as a heading, or 0. The size that most of the text has is the body's. */
function headingLevels(/** @type {Line[]} */ lines) {
  /** @type {Map<number, number>} */
  const lengths = new Map();
  for (const { size, text } of lines) lengths.set(size, (lengths.get(size) ?? 0) + text.length);
  const [body = 0] = [...lengths].sort((a, b) => b[1] - a[1])[0] ?? [];
  const larger = [...lengths.keys()].filter((size) => size > body * HEADING_SCALE).sort((a, b) => b - a);
  return (/** @type {Line} */ { size, text }) =>
    text.length <= MAX_HEADING_LENGTH && /\p{L}/u.test(text) ? Math.min(6, larger.indexOf(size) + 1) : 0;
}

/** @type {(lines: Line[], levelOf: (line: Line) => number) => string} */
function markdownOf(lines, levelOf) {
  const texts = lines.map((line, index) => {
    const above = lines[index - 1];
    const level = levelOf(line);
    const step = above ? Math.abs(above.y - line.y) : Infinity;
    const follows =
      above && levelOf(above) === level && step <= PARAGRAPH_STEP * Math.max(line.size, above.size);
    if (level > 0) return follows ? ` ${line.text}` : `\n\n${'#'.repeat(level)} ${line.text}`;
    // Indented, a comment in a listing is not taken for a heading.
    return `${follows ? '\n' : '\n\n'}${line.text.startsWith('#') ? '    ' : ''}${line.text}`;
  });
  return texts.join('').replace(/^\n+/, '');
}

/** Joins a word that the end of a line broke, if the document has it whole elsewhere. "well-known" keeps its hyphen. */
function wordJoiner(/** @type {Line[]} */ lines) {
  const words = new Set(lines.flatMap(({ text }) => text.toLowerCase().match(/\p{L}+/gu) ?? []));
  return (/** @type {string} */ text) =>
    text.replace(/(?<!\p{L})(\p{L}+)-\n(\p{Ll}+)/gu, (broken) => {
      const word = broken.replace('-\n', '');
      return words.has(word.toLowerCase()) ? word : broken;
    });
}

/** @type {(bytes: Uint8Array, maxCharacters: number) => Promise<Extracted>} */
export async function extractPdf(bytes, maxCharacters) {
  lacksFont = false;
  const pdf = await getDocumentProxy(new Uint8Array(bytes));
  try {
    const pages = [];
    for (let number = 1, length = 0; number <= pdf.numPages && length <= maxCharacters; number++) {
      const page = await pdf.getPage(number);
      const lines = await linesOf(page);
      pages.push({ page: number, lines, fields: await fieldsOf(page) });
      page.cleanup();
      length += lines.reduce((sum, { text }) => sum + text.length, 0);
    }
    const all = pages.flatMap(({ lines }) => lines);
    const levelOf = headingLevels(all);
    const joined = wordJoiner(all);
    const parts = pages.map(({ page, lines, fields }) => ({
      page,
      text: `${joined(markdownOf(lines, levelOf))}\n\n${fields}`.trimEnd(),
    }));

    const blank = parts.filter(({ text }) => text === '').map(({ page }) => page);
    const named =
      blank.slice(0, MAX_PAGES_NAMED).join(', ') + (blank.length > MAX_PAGES_NAMED ? ' and more' : '');
    const notes = blank.length > 0 ? [`Pages with no text, which may be scans: ${named}`] : [];
    if (lacksFont) notes.push('Some text is missing, because its font could not be decoded');
    const { Title } = /** @type {{ Title?: unknown }} */ ((await pdf.getMetadata()).info);
    const heading = /^#+ (.*)/.exec(parts[0]?.text ?? '')?.[1];
    return { title: (typeof Title === 'string' && Title.trim()) || heading || '', parts, notes };
  } finally {
    await pdf.loadingTask.destroy();
  }
}
