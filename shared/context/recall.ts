import { numbered, numbersById } from '../citations/catalogue.js';
import { citedContent } from '../citations/cited-result.js';
import type { Conversation } from '../conversation/conversation.js';
import type { Call, Entry, Reopening, ShownResult } from '../conversation/entries.js';
import { elementText, resultText, NO_CONTENT } from '../conversation/shown-result.js';
import { withdrawnContent, withdrawnElement } from '../conversation/withdrawal.js';
import type { FileRef } from '../files/file.js';
import type { Element } from '../trace/elements.js';
import type { EventOf, ThreadEvent, ToolResult } from '../trace/events.js';

/** Reads what the Conversation no longer holds from its Thread's log. */
export interface LogReader {
  event(offset: number): Promise<ThreadEvent>;
  /** The log from its start, a page at a time. */
  pages(through: number): AsyncIterable<ThreadEvent[]>;
  blob(id: string): Promise<string | null>;
}

/** Elements with their whole text, from the events that showed them. Each event is read once. */
export async function recallElements(wanted: readonly { id: string; offset: number }[], log: LogReader) {
  const shown = new Map<number, Map<string, Element>>();
  for (const offset of new Set(wanted.map(({ offset }) => offset))) {
    const { elements } = (await log.event(offset)) as Pick<ToolResult, 'elements'>;
    const sourcesLast = [...elements, ...elements.filter(({ text }) => text !== undefined)];
    shown.set(offset, new Map(sourcesLast.map((element) => [element.id, element])));
  }
  return wanted.map(({ id, offset }) => shown.get(offset)!.get(id)!);
}

/** A page never ends inside a character. */
function pageOf(text: string, { page, pageCharacters }: Reopening): string {
  const pages = Math.ceil(text.length / pageCharacters);
  if (pages <= 1 && page === 1) return text;
  if (page > pages) return `There is no page ${page}. The last page is ${Math.max(1, pages)}.`;
  const edge = (index: number) => index + ((text.codePointAt(index - 1) ?? 0) > 0xffff ? 1 : 0);
  return `Page ${page} of ${pages}:\n${text.slice(edge((page - 1) * pageCharacters), edge(page * pageCharacters))}`;
}

async function reopen(
  reopening: Reopening,
  conversation: Conversation,
  log: LogReader,
): Promise<ShownResult> {
  // Uses only the element numbers that existed then, so that the text never changes.
  const numbers = numbersById(conversation.elements.slice(0, reopening.knownElements));
  const whole = (element: Element) => {
    const { withdrawn } = conversation.elements[numbers.get(element.id)! - 1] ?? {};
    return numbered(withdrawn ? withdrawnElement(element) : { ...element, shown: undefined }, numbers);
  };
  const texts = (await recallElements(reopening.elements, log)).map((element) => elementText(whole(element)));
  const images: ShownResult['images'] = [];
  const files: FileRef[] = [];
  for (const { handle, offset } of reopening.results) {
    const result = (await log.event(offset)) as EventOf<'tool_output'>;
    const content = conversation.memory.withdrawn.callIds.includes(result.callId ?? '')
      ? withdrawnContent(result)
      : citedContent(result, (id) => numbers.get(id), result.blobId && (await log.blob(result.blobId)));
    const shown = { ...result, ...content, handle, elements: result.elements.map(whole) };
    texts.push(resultText(shown));
    if (reopening.page !== 1) continue;
    images.push(...shown.images);
    files.push(...(shown.files ?? []).filter(({ handBack }) => !handBack));
  }
  return {
    ...NO_CONTENT,
    text: pageOf(texts.join('\n\n'), reopening),
    images,
    ...(files.length > 0 && { files }),
  };
}

const filled = new WeakMap<Entry, Entry>();

const hasReopened = (entry: Entry) =>
  entry.kind === 'turn' && entry.calls.some(({ result }) => result?.reopens);

/** The Conversation with what its `reopened` results name read in, ready to be rendered. */
export async function withReopened(conversation: Conversation, log: LogReader): Promise<Conversation> {
  const fill = async (call: Call): Promise<Call> =>
    call.result?.reopens ? { ...call, result: await reopen(call.result.reopens, conversation, log) } : call;
  if (!conversation.entries.some(hasReopened)) return conversation;
  const entries = [...conversation.entries];
  for (const [index, entry] of entries.entries()) {
    if (entry.kind !== 'turn' || !hasReopened(entry)) continue;
    if (!filled.has(entry)) filled.set(entry, { ...entry, calls: await Promise.all(entry.calls.map(fill)) });
    entries[index] = filled.get(entry)!;
  }
  return { ...conversation, entries };
}
