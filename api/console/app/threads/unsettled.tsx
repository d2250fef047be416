import type { RequestView } from '../../../../shared/requests/request.js';
import type { SubmissionView } from '../../../../shared/submissions/submission.js';
import { client } from '../data/api.js';
import { useThreadRights } from '../data/roles.js';
import type { Item } from '../transcript/items.js';
import { ConfirmButton } from '../ui/actions.js';
import { count } from '../ui/format.js';
import { Status } from '../ui/notes.js';
import { whyWaiting } from './waits.js';

const MOST_SHOWN = 4;

interface Props {
  submissions: SubmissionView[];
  /** How many Submissions come before these. */
  earlier: number;
  items: Item[];
  requests: RequestView[];
}

/** The Submissions that have not settled, each with why. */
export function Unsettled({ submissions, earlier, items, requests }: Props) {
  const { controls } = useThreadRights();
  const open = submissions.flatMap((run, index) =>
    run.settlement ? [] : { run, name: `Run ${earlier + index + 1}` },
  );
  return (
    <ul className="unsettled" aria-label="Unsettled work" aria-live="polite">
      {open.slice(0, MOST_SHOWN).map(({ run, name }) => (
        <li key={run.submissionId} className="row">
          <Status of={run.status} />
          <span className="grow">
            <span className="muted">{name} ·</span> {whyWaiting(run, items, requests)}
          </span>
          {controls && run.status !== 'joined' && (
            <ConfirmButton
              label="Abort"
              title={`Abort ${name}`}
              className="quiet danger"
              act={() => client.abort(run.submissionId)}
            >
              It settles as aborted, and so do its Attached Children. What its tools have done is not undone.
            </ConfirmButton>
          )}
        </li>
      ))}
      {open.length > MOST_SHOWN && <li className="muted">and {count(open.length - MOST_SHOWN)} more</li>}
    </ul>
  );
}
