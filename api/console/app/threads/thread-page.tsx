import { useMemo } from 'react';
import { client } from '../api.js';
import { RequestCard } from '../requests/request-card.js';
import { useSession } from '../shell/session.js';
import { Timeline } from '../timeline/timeline.js';
import { itemsOf } from '../transcript/items.js';
import { RawLog } from '../transcript/raw-log.js';
import { Transcript } from '../transcript/transcript.js';
import { useLog } from '../transcript/use-log.js';
import { Empty, Problem, ThreadLink } from '../ui/notes.js';
import { Tabs } from '../ui/tabs.js';
import { useLoad } from '../ui/use-load.js';
import { Composer } from './composer.js';
import { RunsPanel } from './runs-panel.js';
import { ThreadActions } from './thread-actions.js';
import { Unsettled } from './unsettled.js';
import { useSubmissions } from './use-submissions.js';

const TABS = { transcript: 'Transcript', timeline: 'Timeline', log: 'Log' };
const REQUESTS_SHOWN = 20;

async function loadThread(threadId: string) {
  const [thread, { requests }, { children }] = await Promise.all([
    client.thread(threadId),
    client.requests({ threadId }),
    client.children(threadId),
  ]);
  return { thread, requests, descendants: children };
}

export function ThreadPage({
  threadId,
  tab = 'transcript',
  runId,
}: {
  threadId: string;
  tab?: string;
  runId?: string;
}) {
  const { agents, me } = useSession();
  const log = useLog(threadId);
  const { events } = log;
  const items = useMemo(() => itemsOf(events), [events]);
  const { data: submissions = [] } = useSubmissions(threadId);
  const { data, error } = useLoad(threadId, () => loadThread(threadId), { poll: true });
  if (!data)
    return (
      <main className="page">
        <Problem error={error} />
      </main>
    );

  const { thread, requests, descendants } = data;
  const agent = agents.find(({ id }) => id === thread.agent);
  const runAt = submissions.findLastIndex((run) =>
    runId ? run.submissionId === runId : run.status !== 'queued' && run.workflowId === run.submissionId,
  );
  const run = submissions[runAt];
  return (
    <>
      <main className="thread">
        <header>
          <div className="row">
            <h1 className="grow clipped">{thread.summary || thread.id}</h1>
            <ThreadActions threadId={threadId} />
          </div>
          <p className="muted clipped">
            {thread.agent} · <code>{thread.id}</code> · opened by {thread.owner}
            {thread.parentThreadId && (
              <>
                {' '}
                · <ThreadLink id={thread.parentThreadId}>Parent Thread</ThreadLink>
              </>
            )}
          </p>
          <Tabs under={['threads', threadId]} tabs={TABS} current={tab} />
        </header>
        <Problem error={error ?? log.error} />
        {tab === 'timeline' ? (
          run ? (
            <Timeline {...{ run, descendants }} number={runAt + 1} />
          ) : (
            <Empty>No Run to show.</Empty>
          )
        ) : tab === 'log' ? (
          <RawLog {...log} />
        ) : (
          <Transcript {...{ threadId, log, items }}>
            {requests.slice(0, REQUESTS_SHOWN).map((request) => (
              <RequestCard key={request.id} request={request} seenFrom={threadId} />
            ))}
          </Transcript>
        )}
        <footer>
          <Unsettled {...{ submissions, items, requests }} />
          {agent && !thread.parentThreadId && me.roles.includes('submitter') && (
            <Composer {...{ agent, threadId }} busy={thread.activeSubmissionId !== null} />
          )}
        </footer>
      </main>
      <RunsPanel {...{ threadId, submissions, descendants, events }} />
    </>
  );
}
