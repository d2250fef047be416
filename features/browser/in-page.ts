// These functions are sent to the page as text, so each uses nothing outside itself. Server code has no DOM types.
interface Node {
  nodeType: number;
  localName: string;
  data: string;
  innerText?: string;
  textContent: string;
  href: unknown;
  src: string;
  childNodes: Iterable<Node>;
  attributes: Iterable<{ name: string; value: string }>;
  shadowRoot: Node | null;
  assignedNodes?(options: { flatten: true }): Node[];
  getAttribute(name: string): string | null;
  querySelectorAll(selector: string): Iterable<Node>;
}
declare const document: Node & {
  body: Node | null;
  documentElement: Node;
  title: string;
  contentType: string;
};
declare function getComputedStyle(node: Node): { display: string; visibility: string };

/** What the page shows or can unfold, as plain HTML. It stops a little past `max` characters. */
export function htmlOfPage(max: number): { html: string; truncated: boolean; contentType: string } {
  const SILENT = /^(script|style|noscript|svg|canvas|select|textarea|audio|video|object|input)$/;
  const KEPT = /^(id|class|name|role|alt|start|colspan|rowspan)$/;
  const STRUCTURE =
    /^(h[1-6]|p|div|li|d[dt]|t[rdh]|thead|tbody|tfoot|table|caption|col|colgroup|[oud]l|pre|section)$/;
  let room = max;
  const escaped = (text: string) => {
    const taken = text.slice(0, Math.max(0, room));
    room -= text.length;
    return taken.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('"', '&quot;');
  };
  const childrenOf = (node: Node) =>
    node.assignedNodes?.({ flatten: true }) ?? [...(node.shadowRoot ?? node).childNodes];

  function attributesOf(node: Node): string {
    const kept = [...node.attributes].filter(({ name }) => KEPT.test(name));
    if (node.localName === 'a' && typeof node.href === 'string' && node.getAttribute('href') !== null) {
      const written = node.getAttribute('href')!;
      kept.push({ name: 'href', value: written.startsWith('#') ? written : node.href });
    }
    if (node.localName === 'iframe') kept.push({ name: 'src', value: node.src });
    return kept.map(({ name, value }) => ` ${name}="${escaped(value)}"`).join('');
  }

  function render(node: Node): string {
    const { localName: name } = node;
    const { display, visibility } = getComputedStyle(node);
    if (SILENT.test(name) || display === 'none' || room < 0) return '';
    if (name === 'pre' && node.innerText) return `<pre>\n${escaped(node.innerText)}</pre>`;
    const inside = childrenOf(node).map((child) => {
      if (child.nodeType === 3) return visibility === 'visible' ? escaped(child.data) : '';
      return child.nodeType === 1 ? render(child) : '';
    });
    const isInline = /^(inline|contents|ruby)/.test(display);
    const tag = name === 'div' && display === 'inline' ? 'span' : name;
    room -= 2 * tag.length;
    const open = `<${tag}${attributesOf(node)}>`;
    const html = /^(br|hr|img)$/.test(tag) ? open : `${open}${inside.join('')}</${tag}>`;
    return isInline || STRUCTURE.test(tag) || tag === 'body' ? html : `<div>${html}</div>`;
  }

  const html = `<title>${escaped(document.title)}</title>${render(document.body ?? document.documentElement)}`;
  return { html, truncated: room < 0, contentType: document.contentType };
}

/** Each address that the page links to, once. It stops a little past `max` characters. */
export function linksOfPage(max: number): { url: string; text: string }[] {
  const links = new Map<string, string>();
  for (const { href, textContent } of document.querySelectorAll('a[href], area[href]')) {
    if (typeof href !== 'string' || !/^https?:/.test(href) || href.length > 8192 || links.get(href)) continue;
    const text = textContent.replace(/\s+/g, ' ').trim().slice(0, 200);
    if (!links.has(href)) max -= href.length;
    links.set(href, text);
    max -= text.length;
    if (max < 0) break;
  }
  return [...links].map(([url, text]) => ({ url, text }));
}

/** What each CSS selector matches. It stops a little past `max` characters. */
export function matchesInPage({ selectors, max }: { selectors: string[]; max: number }) {
  const found = [];
  for (const [group, selector] of selectors.entries())
    for (const node of document.querySelectorAll(selector)) {
      const text = (node.innerText ?? node.textContent).trim().slice(0, max + 1);
      const attributes = Object.fromEntries(
        [...node.attributes].map(({ name, value }) => [name, value.slice(0, 8192)]),
      );
      found.push({ group, text, attributes });
      max -= JSON.stringify(found.at(-1)).length;
      if (max < 0) return found;
    }
  return found;
}

declare const self: Record<string | symbol, unknown>;

/** A dialog that opens with nobody attached can never be answered, and would block the page for good. */
export function silenceDialogs(): void {
  self[Symbol.for('dialogs')] ??= { alert: self.alert, confirm: self.confirm, prompt: self.prompt };
  Object.assign(self, { alert() {}, confirm: () => false, prompt: () => null });
}

export function restoreDialogs(): void {
  Object.assign(self, self[Symbol.for('dialogs')]);
  delete self[Symbol.for('dialogs')];
}
