// @ts-check
// Writes HTML as Markdown to read and to quote, so nothing is escaped but the bars in a table's cells.
/** @import { Part } from '../../../shared/passages/split.js' */
/** @import { DomNode } from './protocol.js' */

const ELEMENT = 1;
const TEXT = 3;
const BLOCKS = new Set(
  `address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure footer form
  h1 h2 h3 h4 h5 h6 header hgroup legend li main menu nav ol p section summary table tbody td tfoot th thead tr ul`.split(
    /\s+/,
  ),
);
const EMPHASIS = new Map(Object.entries({ strong: '**', b: '**', em: '*', i: '*' }));
/** These are always kept: a price that is struck out no longer holds. */
const MARKS = new Map(Object.entries({ code: '`', del: '~~', s: '~~', strike: '~~' }));
const MAX_SPAN = 100;

// Code and anchors stand in the text as tokens, so that tidying spaces leaves them whole. Parsed HTML holds no NUL.
const CODE_TOKEN = /\0c(\d+)\0/g;
const ANCHOR_TOKEN = /\0a(\d+)\0/g;

const block = (/** @type {string} */ text) => `\n\n${text}\n\n`;
const tidy = (/** @type {string} */ text) =>
  text
    .replace(/ {2,}/g, ' ')
    .replace(/ ?\n ?/g, '\n')
    .replace(/\n{3,}/g, '\n\n')
    .trim();

/** @type {(node: DomNode) => string} */
function preformatted(node) {
  if (node.nodeType === TEXT) return node.textContent;
  if (node.localName === 'br') return '\n';
  if (node.nodeType !== ELEMENT || node.localName === 'button') return '';
  const text = node.childNodes.map(preformatted).join('');
  const isListing = node.localName === 'code' && text.includes('\n');
  return (isListing || BLOCKS.has(node.localName)) && !text.endsWith('\n') ? `${text}\n` : text;
}

function fenced(/** @type {string} */ code) {
  const fence = '`'.repeat(
    (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3),
  );
  return `${fence}\n${code}\n${fence}`;
}

/** @type {(cell: DomNode, name: string) => number} */
const spanOf = (cell, name) =>
  Math.min(MAX_SPAN, Math.max(1, Math.floor(Number(cell.getAttribute(name))) || 1));

/** A header goes on in the next row where a cell spans columns, as a year does its quarters. */
function countHeaderRows(/** @type {DomNode[]} */ rows) {
  const end = rows.findIndex((row, index) => {
    const above = rows[index - 1];
    if (!above) return false;
    const isHeader =
      row.parentElement?.localName === 'thead' ||
      row.children.every((cell) => cell.localName === 'th' || cell.textContent.trim() === '');
    return !isHeader || !above.children.some((cell) => spanOf(cell, 'colspan') > 1);
  });
  return Math.max(1, end);
}

/** Markdown has one row for a header, so each column gets all the titles above it. */
function joinedHeader(/** @type {string[][]} */ rows) {
  const width = Math.max(...rows.map(({ length }) => length));
  return Array.from({ length: width }, (_, column) =>
    [...new Set(rows.map((cells) => cells[column]).filter(Boolean))].join(' / '),
  );
}

class Writer {
  /** @type {string[]} */
  codes = [];
  /** @type {string[]} */
  anchors = [];

  /** @param {((address: string) => string) | undefined} absolute Given, links keep their addresses. */
  constructor(absolute) {
    this.absolute = absolute;
  }

  /** @type {(text: string) => string} */
  line = (text) =>
    text
      .replace(ANCHOR_TOKEN, '')
      .replace(CODE_TOKEN, (_token, index) => `\`${this.codes[Number(index)]}\``)
      .replace(/\s+/g, ' ')
      .trim();

  /** Puts marks around a text, as one line, and keeps the spaces at its ends outside them. */
  around(/** @type {string} */ text, /** @type {string} */ open, /** @type {string} */ close) {
    const line = this.line(text);
    if (line === '') return text;
    return `${/^\s/.test(text) ? ' ' : ''}${open}${line}${close}${/\s/.test(text.at(-1) ?? '') ? ' ' : ''}`;
  }

  /** @type {(node: DomNode) => string} */
  inside = (node) => {
    let number = Number(node.getAttribute('start') ?? 1) || 1;
    const texts = node.childNodes.map((child) => {
      if (child.nodeType === TEXT) return child.textContent.replace(/\s+/g, ' ');
      const text = child.nodeType === ELEMENT ? this.render(child) : '';
      if (child.localName !== 'li' || text.trim() === '') return text;
      const bullet = node.localName === 'ol' ? `${number++}. ` : '- ';
      return `\n${bullet}${tidy(text).replace(/\n+/g, '\n\t')}`;
    });
    return texts.join('');
  };

  /** A cell is repeated in each row and column that it spans, unless it has a row to itself. */
  grid(/** @type {DomNode[]} */ rows) {
    const grid = rows.map(() => /** @type {string[]} */ ([]));
    for (const [top, row] of rows.entries()) {
      let left = 0;
      for (const cell of row.children) {
        while (grid[top]?.[left] !== undefined) left++;
        const text = this.line(this.inside(cell)).replaceAll('|', '\\|');
        const repeated = row.children.length === 1 && left === 0 ? '' : text;
        const width = spanOf(cell, 'colspan');
        for (const cells of grid.slice(top, top + spanOf(cell, 'rowspan'))) {
          for (let column = 0; column < width; column++)
            cells[left + column] = column === 0 ? text : repeated;
        }
      }
    }
    return grid.map((cells) => Array.from(cells, (text = '') => text));
  }

  table(/** @type {DomNode} */ node) {
    const rows = node.querySelectorAll('tr');
    const isLayout =
      node.querySelector('table, td h1, td h2, td h3') || rows.every(({ children }) => children.length < 2);
    if (isLayout) return block(this.inside(node));
    const grid = this.grid(rows);
    const header = joinedHeader(grid.splice(0, countHeaderRows(rows)));
    const [head, ...body] = [header, ...grid].filter((cells) => cells.some(Boolean));
    const caption = node.querySelector('caption');
    const lines = head
      ? [head, head.map(() => '---'), ...body].map((cells) => `| ${cells.join(' | ')} |`)
      : [];
    return (caption ? this.render(caption) : '') + block(lines.join('\n'));
  }

  heading(/** @type {DomNode} */ node, /** @type {number} */ level) {
    const title = this.line(this.inside(node));
    if (title === '') return '';
    const index = this.anchors.push(node.getAttribute('data-perdure-anchor') ?? '') - 1;
    return block(`\0a${index}\0${'#'.repeat(level)} ${title}`);
  }

  inline(/** @type {DomNode} */ node) {
    const { localName: name } = node;
    const text = this.inside(node);
    const href = name === 'a' ? node.getAttribute('href') : null;
    const target = href === null ? '' : this.absolute?.(href);
    if (target) return this.around(text, '[', `](${target.replaceAll('(', '%28').replaceAll(')', '%29')})`);
    if (name === 'sup') return this.around(text, '^', '');
    const mark = MARKS.get(name) ?? (this.absolute && EMPHASIS.get(name));
    return mark && !text.includes('\n') ? this.around(text, mark, mark) : text;
  }

  /** @type {(node: DomNode) => string} */
  render = (node) => {
    const { localName: name } = node;
    const level = /^[1-6]$/.exec(node.getAttribute('data-perdure-level') ?? '');
    if (level) return this.heading(node, Number(level[0]));
    if (name === 'br') return '\n';
    if (name === 'hr') return block('---');
    if (name === 'img') return this.around(node.getAttribute('alt') ?? '', '(image: ', ')');
    if (name === 'pre') return block(`\0c${this.codes.push(preformatted(node).trimEnd()) - 1}\0`);
    if (name === 'table') return this.table(node);
    if (name === 'blockquote') return block(tidy(this.inside(node)).replace(/^/gm, '> '));
    return BLOCKS.has(name) ? block(this.inside(node)) : this.inline(node);
  };
}

/**
 * The Markdown of `root`, in a new part at each heading.
 *
 * @type {(root: DomNode, absolute?: (address: string) => string) => Part[]}
 */
export function partsOf(root, absolute) {
  const writer = new Writer(absolute);
  // The pieces are a text, then an anchor's index and its text, and so on.
  const pieces = tidy(writer.inside(root)).split(ANCHOR_TOKEN);
  const parts = [];
  for (let index = 0; index < pieces.length; index += 2) {
    const text = (pieces[index] ?? '')
      .trim()
      .replace(CODE_TOKEN, (_token, code) => fenced(writer.codes[Number(code)] ?? ''));
    const anchor = writer.anchors[Number(pieces[index - 1])];
    if (text !== '') parts.push(anchor ? { text, anchor } : { text });
  }
  return parts;
}
