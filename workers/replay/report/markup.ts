const ENTITIES: Record<string, string> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
  "'": '&#39;',
};

/** XML has no way to write these. */
const UNWRITABLE = /[^\P{Cc}\n\r\t]|[\p{Cs}\uFFFE\uFFFF]/gu;

/** HTML or XML in which all text has been escaped. */
export class Markup {
  constructor(readonly text: string) {}
}

type Part = Markup | string | number | false | undefined | Part[];

function written(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (Array.isArray(part)) return part.map(written).join('');
  if (part === false || part === undefined) return '';
  return `${part}`.replace(/[&<>"']/g, (character) => ENTITIES[character]!).replace(UNWRITABLE, '\uFFFD');
}

/** A template in which every value stays text, unless it is itself `Markup`. */
export const markup = (strings: TemplateStringsArray, ...parts: Part[]): Markup =>
  new Markup(strings.map((each, index) => each + written(parts[index])).join(''));
