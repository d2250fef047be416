import { PerdureError } from '../../shared/errors.js';
import { settlementIn } from '../../shared/runs/thread-state.js';
import { quoted } from '../../shared/text.js';
import { builtIn, ROOT, type EventOf, type Rewind, type ThreadEvent } from '../../shared/trace/events.js';
import { isImported } from '../import/index.js';

/** One Run as a chat shows it: its inputs are the user's messages, and the rest is one answer. */
export interface Exchange {
  runId: string;
  /** With what it kept of the Runs whose input it repeats. */
  events: ThreadEvent[];
}

export const isRootInput = (event: ThreadEvent): event is EventOf<'input'> =>
  event.type === 'input' && event.stream === ROOT;

/** The Exchanges that stand after every Rewind, in order. */
export function exchangesOf(log: ThreadEvent[]): Exchange[] {
  const exchanges: Exchange[] = [];
  const byRun = new Map<string, Exchange>();
  for (const event of log.map(builtIn)) {
    const { runId } = event;
    if (runId === null) continue;
    if (isRootInput(event) && !byRun.has(runId)) {
      const { before = Infinity, repeats = false } = event.rewind ?? {};
      while (exchanges.length > 0 && exchanges.at(-1)!.events[0]!.offset >= before) exchanges.pop();
      const kept = (repeats && exchanges.pop()?.events) || [];
      const events = kept.filter((old) => old.offset < before && !('settlement' in old && old.settlement));
      byRun.set(runId, { runId, events });
      exchanges.push(byRun.get(runId)!);
    }
    byRun.get(runId)?.events.push(event);
  }
  return exchanges;
}

/** What users wrote. The runtime's own messages, and a repeat of an input, are left out. */
export const messagesIn = ({ events }: Exchange): EventOf<'input'>[] =>
  events.filter(isRootInput).filter(({ actor, rewind }) => actor !== 'system' && !rewind?.repeats);

/** A message in the log, with the events and the Exchanges from the start of its own on. */
export interface Located {
  lastOffset: number;
  tail: ThreadEvent[];
  exchanges: Exchange[];
  exchange: Exchange;
  input: EventOf<'input'>;
}

/** A handler that is not read-only was started, an app was asked to run a Client Tool, a Subagent worked, or the call was imported. */
const isEffect = (event: ThreadEvent) =>
  event.type === 'effect_intent' ||
  (event.type === 'tool_output' && isImported(event)) ||
  (event.type === 'request' && event.kind === 'client_tool') ||
  (event.type === 'effect_result' && event.treeUsage !== undefined);

const isSummary = ({ type }: ThreadEvent) => type === 'compaction' || type === 'rollover';

const isStaffs = ({ type }: ThreadEvent) => type === 'staff_message' || type === 'takeover';

const refusal = (why: string) =>
  new PerdureError('conflict', `This would take back ${why}. Send a new message instead, or fork the Thread`);

/** The model must not lose sight of an effect, or it would repeat it. */
function checkDropped(dropped: ThreadEvent[], log: ThreadEvent[]): void {
  const acted = new Set(dropped.filter(isEffect).map((event) => ('callId' in event ? event.callId : null)));
  const calls = log.flatMap((event) => (event.type === 'model_output' ? event.toolCalls : []));
  const tools = new Set(calls.filter(({ id }) => acted.has(id)).map(({ name }) => name));
  if (acted.size > 0) throw refusal(`calls that may have taken effect, of ${quoted(tools)}`);
  if (dropped.some(isStaffs)) throw refusal('what staff did');
  if (dropped.some(isSummary)) throw refusal('messages that have been summarized since');
}

/**
 * Where the conversation goes back to. An edit replaces `input` and all after it. Another answer to it keeps
 * its Run up to the last effect, so those calls stand with their results and only what followed is redone.
 */
export function planRewind(
  { lastOffset, tail, exchanges, exchange, input }: Located,
  repeats: boolean,
): Rewind {
  const { events } = exchange;
  const index = exchanges.indexOf(exchange);
  const kept = events.findLastIndex((event) => isEffect(event) || isSummary(event) || isRootInput(event));
  const redone = events.slice(kept).find(({ type }) => type === 'model_output');
  const next = exchanges[index + 1]?.events[0]?.offset ?? lastOffset + 1;
  const before = repeats ? (redone?.offset ?? next) : input.offset;
  if (!repeats && input !== events[0]) throw refusal('part of a Run that another message began');

  // Runs can overlap in the log, when one parks and resumes after another.
  const inputs = tail.map(builtIn).filter(isRootInput);
  const begunSince = new Set(inputs.map((each) => (isImported(each) ? each.runId : each.submissionId)));
  const isOfEarlierRun = (event: ThreadEvent) =>
    event.stream === ROOT && event.runId !== null && !begunSince.has(event.runId) && !settlementIn(event);
  const dropped = tail.filter(({ offset }) => offset >= before);
  if (before > next || dropped.some(isOfEarlierRun)) throw refusal('work that overlaps with other messages');
  checkDropped(dropped, tail);
  return { before, repeats };
}
