import type { KnownElement } from '../../shared/citations/catalogue.js';
import {
  crossed,
  numbersIn,
  type Located,
  asCitedText,
  withoutMarkers,
} from '../../shared/citations/crossing.js';
import { recallElements, type LogReader } from '../../shared/context/recall.js';
import { type Json, canonicalJson, mapStrings, stringsIn } from '../../shared/json.js';
import type { Settlement } from '../../shared/trace/settlement.js';
import type { Element } from '../../shared/trace/elements.js';
import { logReader } from '../../store/threads/log-reader.js';
import { type ThreadRef, getThread, selectThread } from '../../store/log/thread-log.js';
import { readThreadState } from '../../store/threads/thread-state.js';
import type { Backend } from '../../store/backend.js';
import { boundElements } from '../../shared/trace/result-bounds.js';
import type { Provenance, DraftOf } from '../../shared/trace/events.js';
import { selectMessages, type MessageDraft } from '../../store/messages/messages.js';
import { getSubmission, settlementOf } from '../../store/submissions/ledger.js';
import type { Attempt } from '../attempt/attempt.js';
import { audienceOf } from '../../shared/audience.js';
import { citationsCopied } from '../../shared/citations/copied.js';

/** What one agent wrote, on its way to another's model. */
export interface Written {
  value: Json;
  citations?: Located[];
  /** The Thread whose numbers it uses. Left out, no element goes along. */
  from?: ThreadRef;
  /** Its author's Markers were cut out already, so brackets that are left are not the author's. */
  isClean?: boolean;
  /** When it was written, if its Thread may have numbered more since. */
  writtenAt?: string;
}

/**
 * A value ready for another agent. It has none of the sender's element numbers: the reader numbers `elements` itself.
 */
export interface Carried {
  value: Json;
  citations: Located[];
  elements: Element[];
}

/** The Citations of a Run's answer, within a value that holds the answer at the path `place`. */
export function citationsUnder(place: string, { citations }: Settlement) {
  return {
    isClean: citations !== undefined,
    citations: citations?.map(({ path, ...rest }) => ({ ...rest, path: path ? `${place}.${path}` : place })),
  };
}

async function namedIn(written: Written, elements: readonly KnownElement[], log: LogReader) {
  const named = new Map<number, KnownElement>();
  for (const number of new Set(written.isClean ? [] : numbersIn(written.value))) {
    const known = elements[number - 1];
    if (!known || known.withdrawn) continue;
    if (written.writtenAt && (await log.event(known.offset)).ts > written.writtenAt) continue;
    named.set(number, known);
  }
  return named;
}

/** The cited elements, each after its document. */
async function citedElements(citations: Located[], elements: readonly KnownElement[], log: LogReader) {
  const byId = new Map<string | null, KnownElement>(elements.map((known) => [known.id, known]));
  const ids = new Set(citations.flatMap(({ source }) => [byId.get(source)?.ref ?? null, source]));
  const wanted = [...ids].flatMap((id) => byId.get(id) ?? []).filter(({ withdrawn }) => !withdrawn);
  const whole = await recallElements(wanted, log);
  // What a caller attached gains no trust by being passed on, and what is for staff stays so.
  return whole.map((element, index) => ({
    ...element,
    ...(wanted[index]!.attached && { attached: true }),
    ...audienceOf(wanted[index]),
  }));
}

export async function carry({ store, registry }: Backend, written: Written): Promise<Carried> {
  const { value, from } = written;
  const citations = (written.citations ?? []).filter(({ status }) => status === 'resolved');
  const unchanged = { value, citations, elements: [] };
  if (citations.length === 0 && numbersIn(value).length === 0) return unchanged;
  if (!from) return { ...crossed(value), elements: [] };

  const { elements } = (await readThreadState(store, from)).conversation;
  // With no elements and no agent that cites, `[1]` is data and never a Marker.
  const anyCites = [...registry.agents.values()].some((agent) => agent.citations !== false);
  if (elements.length === 0 && !anyCites) return unchanged;

  const log = logReader(store.db, from);
  const named = await namedIn(written, elements, log);
  const result = crossed(value, citations, (number) => named.get(number));
  return { ...result, elements: await citedElements(result.citations, elements, log) };
}

/** What can be told of an input's numbers from its sender's Thread. Nothing, once that has been erased. */
async function originOf(
  { db, submission }: Attempt,
  { kind, threadId, messageId, framework }: Provenance,
  runId: string,
  value: Json,
): Promise<Omit<Written, 'value'>> {
  const from = { tenant: submission.tenant, threadId };
  if (messageId === undefined) return { from };
  const message = await selectMessages(db, from).where('id', '=', messageId).executeTakeFirst();
  if (!message) return {};
  if (kind === 'peer' && !(JSON.parse(message.draft) as MessageDraft).sharesSources) {
    // The route lets the model's words reach another principal, not the documents that it has read.
    const sender = await selectThread(db, from).executeTakeFirst();
    if (sender?.ownerId !== (await getThread(db, submission)).ownerId) return {};
  }
  const origin = { from, writtenAt: message.createdAt };
  const settlement = kind === 'report' && settlementOf(await getSubmission(db, { ...from, runId }));
  if (!settlement) return origin;
  const { citations, isClean } = citationsUnder('output', settlement);
  if (framework) return { ...origin, isClean, citations };
  const copied = citationsCopied(settlement.output ?? null, settlement.citations ?? [], value);
  return { ...origin, isClean, citations: copied };
}

/** `value` with a Citation in place of each string that is one of `ids`, since no model may read a real id. */
function idsAsCitations(value: Json, ids: Set<Json>) {
  const citations: Located[] = [];
  const withoutIds = mapStrings(value, (text, path) => {
    if (!ids.has(text)) return text;
    citations.push({ at: 0, path, status: 'resolved', source: text, document: null, reason: null });
    return '';
  });
  return { value: withoutIds, citations };
}

/**
 * What the model reads of `value`, an input that another agent wrote: its Markers and `ids` as Citations, with their
 * elements. Undefined if it can be read as it is. The input itself, which code gets, stays as it was sent.
 */
export async function carriedInput(
  attempt: Attempt,
  from: Provenance | undefined,
  value: Json,
  ids: Set<Json>,
): Promise<Pick<DraftOf<'input'>, 'text' | 'citations' | 'elements'> | undefined> {
  if (from?.submissionId === undefined) return;
  if (from.kind !== 'report' && ids.size === 0 && numbersIn(value).length === 0) return;
  const carried = await carry(attempt.runtime, {
    ...idsAsCitations(value, ids),
    ...(await originOf(attempt, from, from.submissionId, value)),
  });
  if (carried.citations.length === 0 && canonicalJson(carried.value) === canonicalJson(value)) return;

  const { text, citations } = asCitedText(carried.value, carried.citations);
  const heading = from.heading ? `${from.heading}\n` : '';
  return {
    text: heading + text,
    citations: citations.map((citation) => ({ ...citation, at: citation.at + [...heading].length })),
    elements: boundElements(carried.elements, attempt.policy.maxResultBytes),
  };
}

/** Instructions that an agent's function built from such an input, without the sender's numbers in them. */
export function carriedInstructions(instructions: string, input: Json): string {
  let text = instructions;
  for (const said of new Set(stringsIn(input))) {
    const plain = withoutMarkers(said);
    if (plain !== said) text = text.replaceAll(said, () => plain);
  }
  return text;
}
