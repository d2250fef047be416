import type { ThreadEvent } from '../../../../shared/trace/events.js';
import { itemsOf, type Call } from '../transcript/items.js';

/** One request to a model. */
export interface ModelSpan {
  offset: number;
  name: string;
  status: 'done' | 'failed';
  from: number;
  to: number;
  calls: Call[];
}

/** A Run's last try is recorded as its Settlement alone. */
const isFailedTry = (event: ThreadEvent) =>
  event.type === 'failure' && (!event.settlement || !!event.code?.startsWith('model_'));

/** A Run's requests to models, those that failed included. */
export function modelSpans(events: ThreadEvent[]): ModelSpan[] {
  // A discarded reply is recorded together with its failure, so it does not say when that try began.
  const marks = events.filter(({ type }) => type !== 'model_discarded');
  const before = new Map(marks.map(({ offset }, at) => [offset, marks[at - 1]]));
  return itemsOf(events).flatMap(({ event, calls }): ModelSpan | [] => {
    const span = { offset: event.offset, to: Date.parse(event.ts), calls };
    if (event.type === 'model_output' || event.type === 'compaction') {
      const name = event.type === 'compaction' ? 'Summary' : `Turn ${event.turn}`;
      return { ...span, name, status: 'done', from: span.to - event.durationMs };
    }
    if (event.type !== 'failure' || !isFailedTry(event)) return [];
    const from = event.modelTry
      ? span.to - event.modelTry.durationMs
      : startAfter(before.get(event.offset), span.to);
    return { ...span, name: `Failed try: ${event.error}`, status: 'failed', from };
  });
}

/** When the try that followed an event can have begun. */
function startAfter(event: ThreadEvent | undefined, end: number): number {
  if (!event) return end;
  const waited = event.type === 'model_wait' ? event.durationMs : 0;
  const retryAt = event.type === 'failure' ? event.modelTry?.retryAt : undefined;
  return Math.min(end, retryAt ?? Date.parse(event.ts) + waited);
}
