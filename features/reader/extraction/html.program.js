// @ts-check
// Finds a web page's title, main content and anchors.
/** @import { DomNode, Extracted, PageJob } from './protocol.js' */
import { Readability } from '@mozilla/readability';
import { DOMParser } from 'linkedom';
import { parse, serialize } from 'parse5';
import { partsOf } from './markdown.program.js';

const UNREAD =
  'script, style, template, svg, canvas, select, textarea, audio, video, object, noembed, noframes';
const HIDDEN = '[hidden], [style*="display:none"], [style*="display: none"], dialog:not([open])';
/** A reader of the page can open these. */
const OPENABLE = '[role=tabpanel], [role=region], [hidden=until-found]';
const MENUS = 'nav, [role=navigation], [role=search], [role=banner], [role=contentinfo]';
/** Reference manuals give each entry as a term with an id. */
const HEADINGS = 'h1, h2, h3, h4, h5, h6, dt[id]';
const PERMALINK_SIGN = /^[\s#¶§🔗\u200B\p{Co}]*$/u;
const MIN_CONTENTS_LINKS = 4;
/** Less text than this, left out, is not worth a note. */
const NOTABLE_LENGTH = 200;

/** LinkeDOM reads only tidy HTML as a browser does, so parse5 tidies it first. */
function documentOf(/** @type {string} */ html) {
  const tidy = serialize(parse(html, { scriptingEnabled: false }), { scriptingEnabled: false });
  return /** @type {DomNode} */ (/** @type {unknown} */ (new DOMParser().parseFromString(tidy, 'text/html')));
}

const lengthOf = (/** @type {DomNode} */ node) => node.textContent.replace(/\s+/g, '').length;

/** How much of its text is not a link. */
const proseIn = (/** @type {DomNode} */ node) =>
  node.querySelectorAll('a[href]').reduce((length, link) => length - lengthOf(link), lengthOf(node));

/** @type {(root: DomNode, selector: string) => void} */
function removeAll(root, selector) {
  for (const node of root.querySelectorAll(selector)) node.remove();
}

/** The element whose id leads to a heading: itself, a link in it or before it, or the section that it opens. */
function targetOf(/** @type {DomNode} */ heading) {
  const { parentElement: parent, previousElementSibling: before } = heading;
  const candidates = [
    heading,
    heading.querySelector('[id], a[name]'),
    parent?.children.find((child) => child.textContent.trim() !== '') === heading ? parent : null,
    before?.textContent.trim() === '' ? before : null,
  ];
  return candidates.find((node) => node?.getAttribute('id') || node?.getAttribute('name'));
}

/** Readability changes headings' tags, and takes an id such as `request-headers` for a sign of side content. */
function markHeadings(/** @type {DomNode} */ body) {
  for (const heading of body.querySelectorAll(HEADINGS)) {
    const target = targetOf(heading);
    heading.setAttribute('data-perdure-level', /\d/.exec(heading.localName)?.[0] ?? '6');
    heading.setAttribute(
      'data-perdure-anchor',
      target?.getAttribute('id') || target?.getAttribute('name') || '',
    );
    target?.removeAttribute('id');
    heading.removeAttribute('class');
    for (const link of heading.querySelectorAll('a')) {
      if (PERMALINK_SIGN.test(link.textContent)) link.remove();
      else if (link.getAttribute('href')?.startsWith('#')) link.replaceWith(...link.childNodes);
    }
  }
}

/** In a table, an icon is often the whole answer, such as a tick under a plan. */
function nameIconsInCells(/** @type {DomNode} */ body) {
  for (const icon of body.querySelectorAll('td svg, td [aria-label]:empty')) {
    const label = icon.getAttribute('aria-label') ?? icon.querySelector('title')?.textContent;
    if (label) icon.replaceWith(` (image: ${label}) `);
    else if (icon.closest('td')?.textContent.trim() === '') icon.replaceWith('(image)');
  }
}

function removeSideContent(/** @type {DomNode} */ body) {
  for (const node of body.querySelectorAll(OPENABLE)) {
    for (const name of ['hidden', 'style', 'aria-hidden']) node.removeAttribute(name);
  }
  removeAll(body, `${HIDDEN}, ${MENUS}`);
  // A table of contents is a list of nothing but links into the page.
  for (const list of body.querySelectorAll('ul, ol, dl')) {
    const links = list.querySelectorAll('a[href*="#"]');
    const linked = links.reduce((length, link) => length + lengthOf(link), 0);
    const isInPage = links.every((link) => link.getAttribute('href')?.startsWith('#'));
    if (links.length >= MIN_CONTENTS_LINKS && isInPage && linked >= 0.9 * lengthOf(list)) list.remove();
  }
}

/**
 * What the page itself marks as main, or else what Readability finds. That looks for one article, so where it finds
 * less than half of the prose, as in a listing or a thread of posts, all but the menus is kept.
 *
 * @type {(body: DomNode) => DomNode}
 */
function mainOf(body) {
  removeSideContent(body);
  const marked = body.querySelector('main, [role=main]');
  if (marked && proseIn(marked) >= proseIn(body) / 4) return marked;
  const copy = new DOMParser().parseFromString(`<html><head></head>${body.outerHTML}</html>`, 'text/html');
  const serializer = (/** @type {unknown} */ node) => /** @type {DomNode} */ (node);
  const article = new Readability(/** @type {never} */ (copy), { serializer, disableJSONLD: true }).parse()
    ?.content;
  return article && proseIn(article) > proseIn(body) / 2 ? article : body;
}

/** What the page points to, and that is not read. */
function notesOn(/** @type {DomNode} */ document, /** @type {(address: string) => string} */ absolute) {
  const refresh = document.querySelector('meta[http-equiv="refresh" i]')?.getAttribute('content') ?? '';
  const onward = /url\s*=\s*['"]?([^'"]+)/i.exec(refresh)?.[1];
  const frames = document.querySelectorAll('iframe[src], frame[src], embed[src]');
  const framed = frames.map((frame) => absolute(frame.getAttribute('src') ?? '')).filter(Boolean);
  const notes = onward ? [`The page sends its reader on to ${absolute(onward)}`] : [];
  if (framed.length > 0) notes.push(`Frames were not read: ${framed.slice(0, 3).join(' ')}`);
  return notes.map((note) => note.slice(0, 500));
}

/** @type {(job: PageJob) => Extracted} */
export function extractPage({ html, url, whole, links }) {
  const document = documentOf(html);
  const base = URL.parse(document.querySelector('base[href]')?.getAttribute('href') ?? '', url) ?? url;
  const absolute = (/** @type {string} */ address) => {
    const href = URL.parse(address, String(base))?.href ?? '';
    return /^(https?|mailto):/.test(href) ? href : '';
  };
  const title = (document.querySelector('head > title') ?? document.querySelector('h1'))?.textContent ?? '';
  const hasScripts = document.querySelector('script') !== null;
  const notes = notesOn(document, absolute);
  const body = document.querySelector('body');
  if (!body) return { title, parts: [], notes };

  nameIconsInCells(body);
  removeAll(body, `${UNREAD}, iframe`);
  for (const node of body.querySelectorAll('noscript')) node.replaceWith(...node.childNodes);
  markHeadings(body);
  const length = lengthOf(body);
  const content = whole ? body : mainOf(body);
  const kept = lengthOf(content);
  if (kept === 0 && length > 0) return extractPage({ kind: 'html', html, url, whole: true, links });
  const parts = partsOf(content, links ? absolute : undefined);
  return { title, parts, notes, hasScripts, isExcerpt: length - kept > NOTABLE_LENGTH };
}
