import { jsonIn } from '../../shared/agents/json-in-text.js';
import { locatedInJson } from '../../shared/citations/json-citations.js';
import { settledCitations } from '../../shared/conversation/settled-citations.js';
import { recallElements } from '../../shared/context/recall.js';
import { spentDimension } from '../../shared/runs/budget.js';
import type { RunState } from '../../shared/runs/run-state.js';
import type { SettledCitation } from '../../shared/trace/settlement.js';
import { clip } from '../../shared/text.js';
import type { Element, Marker } from '../../shared/trace/elements.js';
import type { DraftOf } from '../../shared/trace/events.js';
import type { Attempt } from '../attempt/attempt.js';
import { sourcesIn } from '../../shared/citations/catalogue.js';
import type { Located } from '../../shared/citations/crossing.js';
import { extractMarkers } from '../../shared/citations/extract-markers.js';
import { originOf } from '../../shared/trace/origin.js';
import { inserted } from '../../shared/citations/inserted.js';
import { mapStrings, stringsIn, type Json, type JsonObject } from '../../shared/json.js';
import type { Carried } from './carry.js';
import { audienceOf } from '../../shared/audience.js';

const CITATION_REPAIR = 'citation_repair';

/** Quotes come from the log, so compaction loses none. */
export async function citationsOf(attempt: Attempt, markers: Marker[]): Promise<SettledCitation[]> {
  const { conversation } = attempt.thread;
  const cited = markers.flatMap(({ cited }) => cited.filter(({ source }) => source !== null));
  const sources = [...new Set(cited.map(({ written }) => conversation.elements[written - 1]!))];
  const quoted = await recallElements(sources, attempt.log);
  return settledCitations(conversation, markers, quoted);
}

/** The Citations of a Run's answer. */
export async function citeAnswer(
  attempt: Attempt,
  { reply, setup }: RunState,
): Promise<SettledCitation[] | undefined> {
  if (!reply || !setup?.citations) return undefined;
  const citations = await citationsOf(attempt, reply.markers);
  return setup.outputSchema ? locatedInJson(reply.content, citations, jsonIn) : citations;
}

/** The notice that asks for the one repair Turn, if the agent allows it and the answer needs it. */
export function citationRepair(
  { agent }: Attempt,
  run: RunState,
  citations: SettledCitation[] = [],
): DraftOf<'notice'> | undefined {
  const reasons = new Set(citations.flatMap(({ reason }) => reason ?? []));
  const wanted = agent.citations === 'repair' && reasons.size > 0 && !run.notices.includes(CITATION_REPAIR);
  // A repair must not cost the Run an answer that it already has.
  if (!wanted || run.exhausted || spentDimension(run, agent.policy)) return undefined;
  const text =
    `Some of your citations are invalid: ${clip([...reasons].join('; '), 1000)}.\n` +
    'Give the whole answer again. Cite only numbers whose text you were shown, and drop claims that none supports.';
  return { type: 'notice', origin: 'citations', kind: CITATION_REPAIR, text };
}

/** Cuts out only the Markers that are `written`. Others, as in a text that the tool fetched, are not the model's. */
function cutMarkers(text: string, written: Set<string>, attempt: Attempt) {
  const found = extractMarkers(text, { sourceOf: sourcesIn(attempt.thread.conversation) });
  const others: Marker[] = [];
  const markers: Marker[] = [];
  let shift = 0;
  for (const marker of found.markers) {
    if (written.has(marker.text.trim())) {
      markers.push({ ...marker, at: marker.at + shift });
    } else {
      others.push(marker);
      shift += [...marker.text].length;
    }
  }
  return { text: inserted(found.text, others), markers };
}

/** A Completion Tool's output as clean text with Citations, from the Markers that the model wrote in its call. */
export async function citeCompletion(attempt: Attempt, args: JsonObject, output: Json) {
  const inArguments = stringsIn(args).flatMap((text) => extractMarkers(text).markers);
  const written = new Set(inArguments.map(({ text }) => text.trim()));
  const markers: Marker[] = [];
  const paths: string[] = [];
  const clean = mapStrings(output, (text, path) => {
    const cut = cutMarkers(text, written, attempt);
    for (const marker of cut.markers) {
      markers.push(marker);
      paths.push(...marker.cited.map(() => path));
    }
    return cut.text;
  });
  const citations = (await citationsOf(attempt, markers)).map((citation, index): SettledCitation =>
    paths[index] ? { ...citation, path: paths[index] } : citation,
  );
  return { output: markers.length > 0 ? clean : undefined, citations };
}

/** A Subagent's Citations, wherever a string of its result stands unchanged in `output`. */
export function citationsKept({ value, citations, elements }: Carried, output: Json): SettledCitation[] {
  const sources = new Map<string | null, Element>(elements.map((element) => [element.id, element]));
  const byText = new Map<string, Located[]>();
  mapStrings(value, (text, path) => {
    const own = citations.filter(
      (citation) => (citation.path ?? '') === path && sources.get(citation.source)?.text,
    );
    if (own.length > 0) byText.set(text, own);
    return text;
  });
  const kept: SettledCitation[] = [];
  mapStrings(output, (text, path) => {
    for (const citation of byText.get(text) ?? []) {
      const source = sources.get(citation.source)!;
      kept.push({
        ...citation,
        quote: source.text!,
        ...originOf(source),
        path: path || undefined,
        ...audienceOf(source),
      });
    }
    return text;
  });
  return kept;
}
