import { useEffect, useRef, useState } from 'react';
import { count } from '../ui/format.js';
import type { KeptRequest } from './kept-requests.js';
import { useOpenCount } from './open-count.js';
import { RequestCard } from './request-card.js';

interface Props {
  requests: KeptRequest[];
  /** The Thread whose page shows them. */
  seenFrom?: string;
}

const showFirstOpen = (list: HTMLElement | null) =>
  list?.querySelector('.request.open')?.scrollIntoView({ block: 'nearest' });

function NoneOnThisPage() {
  const { open, label } = useOpenCount();
  return open === 0 ? 'Nothing is waiting for you.' : `None on this page. ${label} waiting in all.`;
}

/** Requests that were open when they came. A closed one stays until the reader clears it, so no card moves. */
export function RequestList({ requests, seenFrom }: Props) {
  const [cleared, setCleared] = useState<string[]>([]);
  const cards = useRef<HTMLDivElement>(null);
  const shown = requests.filter(({ id }) => !cleared.includes(id));
  const open = shown.filter(({ status }) => status === 'open');
  const closedIds = requests.filter(({ status }) => status !== 'open').map(({ id }) => id);

  // On a Thread's page the list has little room, so closed cards could hide a new one.
  useEffect(() => {
    const list = cards.current;
    if (seenFrom === undefined || !list || list.matches(':hover')) return;
    const isAllNew = !list.querySelector('.request.open .answer:not(.arriving)');
    if (isAllNew) showFirstOpen(list);
  }, [requests.length, seenFrom]);

  if (shown.length === 0 && seenFrom !== undefined) return null;
  return (
    <section className="requests" aria-label="Requests">
      <header className="row muted">
        <span className="grow" aria-live="polite">
          {open.length === 0 ? (
            seenFrom === undefined ? (
              <NoneOnThisPage />
            ) : (
              'Nothing in this Thread is waiting.'
            )
          ) : (
            <button className="status wait" onClick={() => showFirstOpen(cards.current)}>
              {count(open.length)} waiting ↓
            </button>
          )}
        </span>
        <button
          className="quiet"
          disabled={shown.length === open.length}
          onClick={() => setCleared(closedIds)}
        >
          Clear closed
        </button>
      </header>
      <div className="stack" ref={cards}>
        {shown.map((request) => (
          <RequestCard key={request.id} request={request} seenFrom={seenFrom} />
        ))}
      </div>
    </section>
  );
}
