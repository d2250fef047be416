import { memo, useEffect, useLayoutEffect, useRef } from 'react';
import type { DraftContent } from '../../../../shared/live/draft.js';
import { ActionButton } from '../ui/actions.js';
import { Boundary, Time } from '../ui/notes.js';
import { CitedText } from './citations.js';
import { Entry } from './entry.js';
import { FilesThread } from './files.js';
import type { Item } from './items.js';
import type { useLog } from './use-log.js';
import type { ThreadEvent } from '../../../../shared/trace/events.js';
import type { SubmissionView } from '../../../../shared/submissions/submission.js';
import { Queued } from './unstarted.js';
import { Fold, Value } from '../ui/value.js';

/** Within this many pixels of the end, the reader is taken to be following. */
const FOLLOWING_PIXELS = 60;

type Log = ReturnType<typeof useLog>;

const LoadEarlier = ({ events: [first], loadEarlier }: Log) =>
  first &&
  first.offset > 1 && (
    <div className="row pager">
      <ActionButton act={loadEarlier}>Load earlier</ActionButton>
    </div>
  );

const Entries = memo(({ items, threadId }: { items: Item[]; threadId: string }) =>
  items.map((item) => (
    <Boundary key={item.event.offset}>
      <div className={item.isReplaced ? 'item replaced' : 'item'}>
        <Entry item={item} threadId={threadId} />
      </div>
    </Boundary>
  )),
);

const Draft = ({ draft, ...place }: { draft: DraftContent; threadId: string; offset: number }) => (
  <article className="entry reply draft" aria-busy>
    <header className="row muted">
      <i className="dot busy" /> {draft.text ? 'Writing' : 'Reasoning'}
    </header>
    {!draft.text && <pre className="plain-text muted">{draft.reasoning}</pre>}
    <CitedText
      text={draft.text}
      markers={draft.citations.map(({ at, ...cited }) => ({ at, text: '', cited: [cited] }))}
      {...place}
    />
  </article>
);

interface Props {
  threadId: string;
  log: Log;
  items: Item[];
  submissions: SubmissionView[];
}

export function Transcript({ threadId, log, items, submissions }: Props) {
  const { events, draft } = log;
  const scroller = useRef<HTMLDivElement>(null);
  const place = useRef({ following: true, fromEnd: 0, first: 0 });
  const first = events[0]?.offset ?? 1;

  // A queued message loads by itself, and makes the transcript longer without drawing this again.
  useEffect(() => {
    const element = scroller.current!;
    const observer = new ResizeObserver(() => {
      if (place.current.following) element.scrollTop = element.scrollHeight;
    });
    observer.observe(element.querySelector('.queued')!);
    return () => observer.disconnect();
  }, []);

  function notePlace() {
    const { scrollHeight, scrollTop, clientHeight } = scroller.current!;
    const fromEnd = scrollHeight - scrollTop;
    place.current = { following: fromEnd - clientHeight < FOLLOWING_PIXELS, fromEnd, first };
  }

  // A reader who is following stays at the end. One who loads earlier events stays on the same line.
  useLayoutEffect(() => {
    const element = scroller.current!;
    if (place.current.following) element.scrollTop = element.scrollHeight;
    else if (first < place.current.first) element.scrollTop = element.scrollHeight - place.current.fromEnd;
    notePlace();
  });

  return (
    <div
      className="scroller"
      ref={scroller}
      onScroll={notePlace}
      onToggle={notePlace}
      tabIndex={0}
      role="log"
      aria-label="Transcript"
    >
      <div className="transcript">
        <LoadEarlier {...log} />
        <FilesThread value={threadId}>
          <Entries items={items} threadId={threadId} />
          {(draft.text || draft.reasoning) && (
            <Draft draft={draft} threadId={threadId} offset={first + events.length} />
          )}
          <div className="queued stack">
            <Queued submissions={submissions} events={events} />
          </div>
        </FilesThread>
      </div>
    </div>
  );
}

const RawEvent = ({ event }: { event: ThreadEvent }) => (
  <Fold
    summary={
      <>
        <span className="muted figure offset">{event.offset}</span>
        <code>{event.type}</code>
        <code className="grow clipped muted">{event.stream}</code>
        <span className="muted">
          <Time at={event.ts} />
        </span>
      </>
    }
  >
    <Value of={event} />
  </Fold>
);

/** The events as they are stored, newest first. */
export const RawLog = (log: Log) => (
  <div className="scroller log">
    {log.events.toReversed().map((event) => (
      <RawEvent key={event.offset} event={event} />
    ))}
    <LoadEarlier {...log} />
  </div>
);
