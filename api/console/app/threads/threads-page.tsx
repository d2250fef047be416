import { useEffect, useRef, useState, type KeyboardEvent } from 'react';
import type { ThreadView } from '../../../../store/access/thread-access.js';
import { client, useSession } from '../data/api.js';
import { useHasRole } from '../data/roles.js';
import { AgentChoice, Labelled } from '../forms/fields.js';
import { goTo, hrefTo } from '../ui/location.js';
import { useShortcut } from '../ui/shortcut.js';
import { Empty, Status, Time } from '../ui/notes.js';
import { Paged } from '../ui/lists.js';
import { Composer } from './composer.js';
import { ThreadPage } from './thread-page.js';

const TYPING_MS = 200;

function ThreadRow({
  thread,
  current,
  isTabStop,
}: {
  thread: ThreadView;
  current?: string;
  isTabStop: boolean;
}) {
  const status = thread.outcome ?? thread.status;
  return (
    <a
      href={hrefTo('threads', thread.id)}
      tabIndex={isTabStop ? 0 : -1}
      aria-current={thread.id === current ? 'page' : undefined}
    >
      <span className="clipped">{thread.summary || thread.id}</span>
      <span className="row muted">
        <span className="grow clipped">
          {thread.parentThreadId && '↳ '}
          {thread.agent} · <Time at={thread.activeAt} />
        </span>
        {thread.forkedFrom && <Status of="fork" />}
        {status && <Status of={status} />}
      </span>
    </a>
  );
}

/** The arrow keys move between the search box and the Threads, of which Tab stops at the first alone. */
function moveFocus(event: KeyboardEvent<HTMLElement>) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>('input, .thread-list a')];
  const at = stops.indexOf(event.target as HTMLElement);
  if (!step || at < 0) return;
  event.preventDefault();
  stops[at + step]?.focus();
}

function ThreadList({ current }: { current?: string }) {
  const { agents } = useSession();
  const maySubmit = useHasRole('submitter');
  const search = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState('');
  const [q, setQ] = useState('');
  const [agent, setAgent] = useState('');
  useEffect(() => {
    const timer = setTimeout(() => setQ(typed.trim()), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  useShortcut('/', () => search.current?.focus());

  return (
    <nav className="sidebar" aria-label="Threads" onKeyDown={moveFocus}>
      <header className="stack">
        <input
          ref={search}
          type="search"
          aria-label="Search Threads"
          placeholder="Search Threads ( / )"
          onChange={({ target }) => setTyped(target.value)}
        />
        <div className="row">
          <select
            className="grow"
            aria-label="Filter by agent"
            onChange={({ target }) => setAgent(target.value)}
          >
            <option value="">All agents</option>
            {agents.map(({ id }) => (
              <option key={id}>{id}</option>
            ))}
          </select>
          {maySubmit && (
            <a className="button" href={hrefTo('threads')}>
              New Thread
            </a>
          )}
        </div>
      </header>
      <div className="thread-list">
        <Paged
          queryKey={['threads', agent, q]}
          load={async (after?: string) => {
            // Subagents' Threads are reached from their parents, unless they are looked for.
            const { threads, next } = await client.threads({
              q,
              agent,
              after,
              order: 'active',
              limit: 30,
              roots: !q && !agent,
            });
            return { rows: threads, next };
          }}
          empty={
            q || agent ? 'No Thread matches.' : maySubmit ? 'No Threads yet.' : 'No Thread waits for you.'
          }
        >
          {(threads) =>
            threads.map((thread, index) => (
              <ThreadRow key={thread.id} thread={thread} current={current} isTabStop={index === 0} />
            ))
          }
        </Paged>
      </div>
    </nav>
  );
}

const NewThread = () => (
  <main className="page narrow stack">
    <h1>New Thread</h1>
    <div className="card stack">
      <AgentChoice>
        {(agent) => (
          <Composer agent={agent} onAccepted={({ threadId }) => goTo('threads', threadId)}>
            <Labelled label="Thread id" hint="Optional.">
              <input name="threadId" />
            </Labelled>
          </Composer>
        )}
      </AgentChoice>
    </div>
  </main>
);

const Start = () =>
  useHasRole('submitter') ? (
    <NewThread />
  ) : (
    <main className="page">
      <Empty>A Thread is listed here while it waits for your answer.</Empty>
    </main>
  );

export const ThreadsPage = ({ path: [threadId, tab, runId] }: { path: string[] }) => (
  <div className={threadId ? 'columns has-thread' : 'columns'}>
    <ThreadList current={threadId} />
    {threadId ? <ThreadPage key={threadId} threadId={threadId} tab={tab} runId={runId} /> : <Start />}
  </div>
);
