import type { ReactNode } from 'react';
import type { ThreadView } from '../../../../store/access/thread-access.js';
import { Tabs, ThreadLink } from '../ui/notes.js';

const TABS = { transcript: 'Transcript', timeline: 'Timeline', log: 'Log' };

const Related = ({ id, children }: { id: string | null; children: string }) =>
  id && (
    <>
      {' '}
      · <ThreadLink id={id}>{children}</ThreadLink>
    </>
  );

/** `children` are the buttons beside the title. */
export const ThreadHeader = ({
  thread,
  tab,
  children,
}: {
  thread: ThreadView;
  tab: string;
  children: ReactNode;
}) => (
  <header>
    <div className="row">
      <h1 className="grow clipped">{thread.summary || thread.id}</h1>
      {children}
    </div>
    <p className="muted">
      {thread.agent} · <code>{thread.id}</code> · opened by {thread.owner}
      <Related id={thread.parentThreadId}>Parent Thread</Related>
      <Related id={thread.forkedFrom}>Source of this fork</Related>
    </p>
    <Tabs under={['threads', thread.id]} tabs={TABS} current={tab} />
  </header>
);
