import { originOf } from '../../shared/trace/origin.js';
import { sum } from '../../shared/collections.js';
import { sha256 } from '../../shared/hash.js';
import { now } from '../../shared/identity.js';
import { asText, type Json } from '../../shared/json.js';
import { quoteOf, sectionOf, splitPassages } from '../../shared/passages/split.js';
import { clip, preview } from '../../shared/text.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import { defineReference, defineSource } from '../../shared/trace/element-types.js';
import { MAX_ELEMENTS, type Element } from '../../shared/trace/elements.js';
import { mayCite } from '../../activities/citations/may-cite.js';

const Result = defineReference({ type: 'mcp_result' });
const Passage = defineSource({ type: 'mcp_passage' });

export interface Citing {
  server: string;
  tool: string;
  /** The Tool Result Bounds. */
  maxBytes: number;
}

export const citingFor = (ctx: ToolContext, server: string, tool: string): Citing | undefined =>
  mayCite(ctx) ? { server, tool, maxBytes: ctx.host().policy.maxResultBytes } : undefined;

/** One block of a result. */
export interface Said {
  /** As a model that does not cite reads it. */
  text: string;
  /** Its content, if that is text. */
  body?: string;
  uri?: string;
  name?: string;
}

/** The id holds a digest of the text, so that a later call which says something else changes no Citation. */
function documentOf({ server, tool }: Citing, { body = '', uri, name }: Omit<Said, 'text'>) {
  const title = preview(name || uri || `${server}: ${tool}`, 300);
  const id = `mcp:${server}/${tool}/${sha256(`${uri}\n${body}`).slice(0, 16)}`;
  const properties = uri === undefined ? {} : { uri, ...(name && { name }) };
  return {
    element: Result.create({ id, properties }),
    origin: originOf({ origin: { title, url: uri, readAt: now() } }),
  };
}

/** Structured content is one Source, which the model reads once, as the result's data. */
function dataElements(citing: Citing, data: Json): Element[] {
  const body = asText(data);
  const { element, origin } = documentOf(citing, { body });
  const source = Passage.create({
    id: `${element.id}#data`,
    ref: element.id,
    text: clip(body, citing.maxBytes),
    origin,
  });
  return [element, { ...source, shown: '(The data at the end of this result.)' }];
}

/** A result's text as passages. What does not fit its bounds as passages stays text, of which the model reads the ends. */
export function citable(citing: Citing, blocks: Said[], data: Json) {
  const elements = data === null ? [] : dataElements(citing, data);
  const total = sum(
    [...blocks.map(({ text }) => text), data === null ? '' : asText(data)].map((text) =>
      Buffer.byteLength(text),
    ),
  );
  let room = total <= citing.maxBytes ? Infinity : citing.maxBytes / 2;
  const left: string[] = [];
  for (const block of blocks) {
    const { text, body = '' } = block;
    const { element, origin } = documentOf(citing, block);
    const passages: Element[] = [];
    let rest = body.trim() === '' ? text : '';
    for (const passage of splitPassages(body)) {
      const quote = quoteOf(passage);
      room -= Buffer.byteLength(quote);
      if (room < 0 || elements.length + passages.length + 2 > MAX_ELEMENTS) {
        rest = passages.length === 0 ? text : Buffer.from(body).toString('utf8', passage.start);
        break;
      }
      const id = `${element.id}#${passage.start}-${passage.end}`;
      passages.push(
        Passage.create({
          id,
          ref: element.id,
          text: quote,
          origin: { ...origin, section: sectionOf(passage) },
        }),
      );
    }
    if (passages.length > 0) elements.push(element, ...passages);
    if (rest !== '') left.push(rest);
  }
  return { elements, text: left.length > 0 ? left.join('\n\n') : undefined };
}
