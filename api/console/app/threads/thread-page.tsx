import { useMemo } from 'react';
import { client, useSession } from '../data/api.js';
import { usePolled } from '../data/queries.js';
import { ThreadRights, useRightsIn } from '../data/roles.js';
import { keepInPlace, type KeptRequest } from '../requests/kept-requests.js';
import { RequestList } from '../requests/request-list.js';
import { Timeline } from '../timeline/timeline.js';
import { itemsOf } from '../transcript/items.js';
import { RawLog, Transcript } from '../transcript/transcript.js';
import { useLog } from '../transcript/use-log.js';
import { Empty, LoadProblem } from '../ui/notes.js';
import { Composer } from './composer.js';
import { ErasedThread, MissingThread, NotWaitingForYou } from './missing-thread.js';
import { ThreadHeader } from './thread-header.js';
import { RunsPanel } from './runs-panel.js';
import { TakeoverAction, TakeoverBar, useTakeover } from './takeover.js';
import { ThreadActions } from './thread-actions.js';
import { Unsettled } from './unsettled.js';
import { useSubmissions } from './use-submissions.js';

const REQUESTS_SHOWN = 20;

async function loadThread(threadId: string) {
  const [thread, { children }] = await Promise.all([client.thread(threadId), client.children(threadId)]);
  return { thread, descendants: children };
}

// Loaded apart from the Thread, which an approver may no longer read once its approvals are closed.
async function loadRequests(threadId: string, shown: KeptRequest[] = []) {
  const { requests: open } = await client.requests({ threadId });
  return { open, kept: await keepInPlace(shown, open.slice(0, REQUESTS_SHOWN)) };
}

interface Props {
  threadId: string;
  tab?: string;
  runId?: string;
}

interface OpenProps extends Props, Awaited<ReturnType<typeof loadThread>> {
  /** The server no longer gives the Thread to this caller, so `thread` is as it last was. */
  isLost: boolean;
  error: unknown;
}

function OpenThread({ threadId, tab = 'transcript', runId, thread, descendants, isLost, error }: OpenProps) {
  const { agents } = useSession();
  const rights = useRightsIn(thread);
  const takeover = useTakeover(threadId);
  const log = useLog(threadId);
  const { events } = log;
  const items = useMemo(() => itemsOf(events), [events]);
  const runs = useSubmissions(thread, runId);
  const { submissions, earlier } = runs;
  const asked = usePolled<Awaited<ReturnType<typeof loadRequests>>>(
    ['requests', threadId, thread.createdAt],
    (previous) => loadRequests(threadId, previous?.kept),
  );
  if (isLost && rights.owns) return <ErasedThread threadId={threadId} />;

  const { open: requests = [], kept = [] } = asked.data ?? {};
  const agent = agents.find(({ id }) => id === thread.agent);
  const runAt = submissions.findLastIndex((run) =>
    runId ? run.submissionId === runId : run.status !== 'queued' && run.workflowId === run.submissionId,
  );
  const run = submissions[runAt];

  function view() {
    if (isLost) return <NotWaitingForYou />;
    if (tab === 'log') return <RawLog {...log} />;
    if (tab !== 'timeline')
      return <Transcript threadId={threadId} log={log} items={items} submissions={submissions} />;
    if (!run) return <Empty>No Run to show.</Empty>;
    return <Timeline run={run} descendants={descendants} number={earlier + runAt + 1} />;
  }

  return (
    <ThreadRights value={rights}>
      <main className="thread">
        <ThreadHeader thread={thread} tab={tab}>
          {!thread.parentThreadId && <TakeoverAction threadId={threadId} takeover={takeover} />}
          <ThreadActions thread={thread} />
        </ThreadHeader>
        <LoadProblem error={isLost ? asked.error : (error ?? asked.error ?? log.error)} />
        {/* Above the transcript, whose growth would move them. */}
        {tab !== 'timeline' && tab !== 'log' && <RequestList requests={kept} seenFrom={threadId} />}
        {view()}
        <footer>
          {!isLost && (
            <Unsettled submissions={submissions} earlier={earlier} items={items} requests={requests} />
          )}
          <TakeoverBar threadId={threadId} takeover={takeover} />
          {agent && rights.controls && !thread.parentThreadId && takeover?.status !== 'taken' && (
            <Composer agent={agent} threadId={threadId} busy={thread.activeSubmissionId !== null} />
          )}
        </footer>
      </main>
      {isLost ? (
        // It keeps its width, so that no card moves.
        <div className="panel" />
      ) : (
        <RunsPanel threadId={threadId} runs={runs} descendants={descendants} events={events} />
      )}
    </ThreadRights>
  );
}

export function ThreadPage(props: Props) {
  const { threadId } = props;
  const { data, lost, error } = usePolled(['thread', threadId], () => loadThread(threadId));
  const shown = data ?? lost;
  if (!shown) return <MissingThread threadId={threadId} error={error} />;
  // A Thread that takes the id of an erased one starts from nothing.
  return <OpenThread key={shown.thread.createdAt} {...props} {...shown} isLost={!data} error={error} />;
}
