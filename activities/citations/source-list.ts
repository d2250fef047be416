import { isForStaff } from '../../shared/audience.js';
import { sourcesIn } from '../../shared/citations/catalogue.js';
import { extractMarkers } from '../../shared/citations/extract-markers.js';
import { inserted } from '../../shared/citations/inserted.js';
import { clip, preview } from '../../shared/text.js';
import { ToolError } from '../../shared/tools/tool.js';
import type { SettledCitation } from '../../shared/trace/settlement.js';
import type { Attempt } from '../attempt/attempt.js';
import { citationsOf } from './cite-answer.js';

function entryFor(citation: SettledCitation, index: number): string {
  const { document, quote, title, section, page, url, readAt } = citation;
  const facts = [
    title ?? (url ? null : document),
    section,
    page && `page ${page}`,
    url,
    readAt && `read ${readAt.slice(0, 10)}`,
  ];
  const place = facts.flatMap((fact) => (fact ? [preview(fact, 10_000)] : [])).join(', ');
  const quoted = (quote ?? '').replace(/^|\r\n?|\n/g, '$&> ');
  return `[${index + 1}] ${place}\n\n${quoted}`;
}

/**
 * A text that can be read outside its Thread: its Markers count from 1, and a list of their Sources follows it. Throws
 * a ToolError if one names no Source.
 */
export async function withSourceList(attempt: Attempt, written: string, { forStaff }: { forStaff: boolean }) {
  const { text, markers } = extractMarkers(written, { sourceOf: sourcesIn(attempt.thread.conversation) });
  if (markers.length === 0) return written;
  const citations = await citationsOf(attempt, markers);
  const reasons = new Set(citations.flatMap(({ reason }) => reason ?? []));
  if (reasons.size > 0)
    throw new ToolError(
      `Not handed back, since citations in it are invalid: ${clip([...reasons].join('; '), 1000)}. ` +
        'Cite only numbers whose text you were shown, and set other numbers in brackets as `code`.',
    );

  const numbers = new Map<string | null, number>();
  const sources: SettledCitation[] = [];
  const renumbered = citations
    .filter((citation) => forStaff || !isForStaff(citation))
    .map((citation) => {
      if (!numbers.has(citation.source)) numbers.set(citation.source, sources.push(citation));
      return { at: citation.at, text: ` [${numbers.get(citation.source)}]` };
    });
  if (sources.length === 0) return text;
  return `${[inserted(text, renumbered).trimEnd(), '## Sources', ...sources.map(entryFor)].join('\n\n')}\n`;
}
