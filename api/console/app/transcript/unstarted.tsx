import type { ReactNode } from 'react';
import type { SubmissionView } from '../../../../shared/submissions/submission.js';
import type { ThreadEvent } from '../../../../shared/trace/events.js';
import { client } from '../data/api.js';
import { useLoaded } from '../data/queries.js';
import { count } from '../ui/format.js';
import { Status, Time } from '../ui/notes.js';
import { Value } from '../ui/value.js';
import { Files } from './files.js';

const MOST_SHOWN = 10;

interface Props {
  submissionId: string;
  status: string;
  at: string;
  /** What became of it. */
  remark: string;
  children?: ReactNode;
}

/** The input of a Submission whose Run has not started, which the log therefore lacks. */
export function Unstarted({ submissionId, status, at, remark, children }: Props) {
  const { data } = useLoaded(['input', submissionId], () => client.submissionInput(submissionId));
  return (
    <article className="entry input unstarted">
      <header className="row">
        <b>{data?.principalId ?? 'User'}</b>
        <span className="grow muted">
          {remark} · <Time at={at} />
        </span>
        <Status of={status} />
      </header>
      {data?.input != null && <Value of={data.input} plain />}
      {!!data?.files.length && <Files of={data.files} />}
      {children}
    </article>
  );
}

/** The messages that wait their turn, for the end of the transcript. */
export function Queued({ submissions, events }: { submissions: SubmissionView[]; events: ThreadEvent[] }) {
  const unsettled = submissions.filter(({ status }) => ['queued', 'joining', 'running'].includes(status));
  if (unsettled.length === 0 || events.length === 0) return null;
  const begun = new Set(
    events.flatMap((event) => [event.runId, 'submissionId' in event && event.submissionId]),
  );
  const queued = unsettled.filter(({ submissionId }) => !begun.has(submissionId));
  return (
    <>
      {queued.slice(0, MOST_SHOWN).map(({ submissionId, acceptedAt }) => (
        <Unstarted
          key={submissionId}
          submissionId={submissionId}
          status="queued"
          at={acceptedAt}
          remark="not read yet"
        />
      ))}
      {queued.length > MOST_SHOWN && <p className="muted">and {count(queued.length - MOST_SHOWN)} more</p>}
    </>
  );
}
