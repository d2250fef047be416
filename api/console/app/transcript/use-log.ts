import { useEffect, useState, useSyncExternalStore } from 'react';
import type { DraftContent } from '../../../../shared/live/draft.js';
import type { LivePart } from '../../../../shared/live/live-part.js';
import type { ThreadEvent } from '../../../../shared/trace/events.js';
import { pause } from '../../../client/transport.js';
import { client, hasCode } from '../data/api.js';
import { POLL_MS, reloadAll } from '../data/queries.js';

/** How many events a page starts with, and adds when asked for earlier ones. */
const WINDOW = 400;
const PAINT_MS = 60;
const RELOAD_MS = 700;

/** After these, a status, a Request or a child may have changed. */
const CHANGES_STATE = [
  'input',
  'request',
  'effect_intent',
  'tool_output',
  'finished',
  'cancelled',
  'failure',
];

export interface Log {
  /** The end of the log, with no gaps. */
  events: ThreadEvent[];
  draft: DraftContent;
  error?: unknown;
}

const EMPTY_DRAFT: DraftContent = { reasoning: '', text: '', citations: [] };
const EMPTY_LOG: Log = { events: [], draft: EMPTY_DRAFT };

/** The events through `end`, back to a reply at least, so that no window holds only the tail of a call. */
async function readBack(threadId: string, end: number): Promise<ThreadEvent[]> {
  let events: ThreadEvent[] = [];
  while (end > 0 && !events.some(({ type }) => type === 'model_output')) {
    const after = Math.max(0, end - WINDOW);
    events = [...(await client.events(threadId, { after, limit: end - after })).events, ...events];
    end = after;
  }
  return events;
}

function throttled(ms: number, act: () => void) {
  let timer: number | undefined;
  return () => {
    timer ??= window.setTimeout(() => {
      timer = undefined;
      act();
    }, ms);
  };
}

function openLog(threadId: string, show: (log: Log) => void) {
  let log = EMPTY_LOG;
  let after: number | string | undefined;
  let wanted = WINDOW;
  const paint = throttled(PAINT_MS, () => show(log));
  const reloadSoon = throttled(RELOAD_MS, reloadAll);

  function update(change: Partial<Log>) {
    log = { ...log, ...change };
    paint();
  }

  // A page that is left open on a busy Thread lets go of old events, from a reply on.
  function trimmed(events: ThreadEvent[]): ThreadEvent[] {
    if (events.length < wanted + 2 * WINDOW) return events;
    const from = events.findLastIndex(
      ({ type }, at) => type === 'model_output' && at <= events.length - wanted,
    );
    return events.slice(Math.max(0, from));
  }

  function take(part: LivePart) {
    const { draft, events } = log;
    if (part.type === 'retract') return update({ draft: EMPTY_DRAFT });
    if (part.type === 'citation')
      return update({ draft: { ...draft, citations: [...draft.citations, part] } });
    if (part.type !== 'event')
      return update({ draft: { ...draft, [part.type]: draft[part.type] + part.text } });
    const { event } = part;
    update({
      events: trimmed([...events, event]),
      draft: event.type === 'model_output' ? EMPTY_DRAFT : draft,
    });
    if (CHANGES_STATE.includes(event.type)) reloadSoon();
  }

  async function follow(signal: AbortSignal) {
    const { lastOffset } = await client.thread(threadId);
    if (after === undefined) {
      const events = await readBack(threadId, lastOffset);
      if (signal.aborted) return;
      after = lastOffset;
      update({ events });
    }
    update({ error: undefined });
    for await (const part of client.streamThread(threadId, { after, signal })) {
      after = part.id;
      take(part);
    }
  }

  /** The server may come back, a token may be renewed, and an approver may be asked again. */
  async function keepFollowing(signal: AbortSignal) {
    while (!signal.aborted) {
      try {
        await follow(signal);
      } catch (error) {
        // The Thread was erased or is no longer the caller's to read. Its page says which.
        if (hasCode(error, 'not_found', 'conflict')) reloadAll();
        else update({ error });
      }
      await pause(POLL_MS, signal);
    }
  }

  return {
    follow: keepFollowing,
    loadEarlier: async () => {
      const first = log.events[0]?.offset ?? 1;
      wanted = log.events.length + WINDOW;
      const earlier = await readBack(threadId, first - 1);
      if (log.events[0]?.offset === first) update({ events: [...earlier, ...log.events] });
    },
  };
}

function onVisibilityChange(notify: () => void) {
  document.addEventListener('visibilitychange', notify);
  return () => document.removeEventListener('visibilitychange', notify);
}

/** The end of a Thread's log, live. Mount it under a key, as it keeps its first `threadId`. */
export function useLog(threadId: string) {
  const [log, show] = useState(EMPTY_LOG);
  const [{ follow, loadEarlier }] = useState(() => openLog(threadId, show));
  // A browser allows a host six connections, so a tab that is not showing gives its own up.
  const visible = useSyncExternalStore(onVisibilityChange, () => !document.hidden);
  useEffect(() => {
    const leaving = new AbortController();
    if (visible) void follow(leaving.signal);
    return () => leaving.abort();
  }, [visible, follow]);
  return { ...log, loadEarlier };
}
