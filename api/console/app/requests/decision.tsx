import type { Json } from '../../../../shared/json.js';
import type { ApprovalAnswer, ApprovedCall } from '../../../../shared/requests/request.js';
import { describeEdits } from '../ui/format.js';
import { Problem, Status, Time } from '../ui/notes.js';
import { Value } from '../ui/value.js';
import type { KeptRequest } from './kept-requests.js';

const UNANSWERED: Partial<Record<KeptRequest['status'], string>> = {
  expired: 'Expired with no answer',
  withdrawn: 'Withdrawn: its Run ended first',
  gone: 'Erased with its Thread',
};

export const isApproved = (payload: Json | undefined) =>
  (payload as ApprovalAnswer | null | undefined)?.approved;

const editsIn = (payload: Json | undefined) => (payload as ApprovalAnswer | null | undefined)?.edits;

/** What to tell a reader who sent `sent`, unless that is what was decided. */
function whyLost({ kind, status, response }: KeptRequest, sent: Json | undefined): string | undefined {
  if (sent === undefined || status === 'gone') return undefined;
  if (kind !== 'approval')
    return JSON.stringify(sent) === JSON.stringify(response?.payload)
      ? undefined
      : 'Your answer did not count.';
  if (isApproved(sent) === isApproved(response?.payload))
    return JSON.stringify(editsIn(sent)) === JSON.stringify(editsIn(response?.payload))
      ? undefined
      : 'This call was approved with other values than yours.';
  if (isApproved(sent)) return 'Your Approve did not count.';
  return `Your Deny did not count${isApproved(response?.payload) ? ': this call was approved' : ''}.`;
}

/** For each outcome, the status that it is shown as and its words. */
const CALL_OUTCOMES = {
  pending: ['pending', 'The call has not ended yet.'],
  completed: ['completed', 'The tool ran.'],
  failed: ['failed', 'The tool gave an error.'],
  not_run: ['not_run', 'The call was not run.'],
  unknown: ['unknown_outcome', 'It is not known whether the call took effect.'],
} as const;

function CallOutcome({ outcome, result }: ApprovedCall) {
  const [status, sentence] = CALL_OUTCOMES[outcome];
  return (
    <p>
      <Status of={status} /> {sentence} {result && <code>{result}</code>}
    </p>
  );
}

function toneOfAnswer({ kind, status, response }: KeptRequest): string {
  if (status !== 'answered' || kind !== 'approval') return 'plain';
  return isApproved(response?.payload) ? 'good' : 'bad';
}

function Answered({
  kind,
  response,
  call,
}: Required<Pick<KeptRequest, 'kind' | 'response'>> & Pick<KeptRequest, 'call'>) {
  const { payload, by, at } = response;
  if (kind === 'consent')
    return (
      <p>
        <b>{(payload as { granted: boolean }).granted ? 'Connected' : 'Declined'}</b> by {by} at{' '}
        <Time at={at} />
      </p>
    );
  const decided = kind !== 'approval' ? 'Answered' : isApproved(payload) ? '✓ Approved' : '✕ Denied';
  const detail = kind === 'approval' ? (payload as ApprovalAnswer).reason : payload;
  const edits = kind === 'approval' ? editsIn(payload) : undefined;
  return (
    <>
      <p>
        <b>{decided}</b> by {by ?? 'the runtime'} at <Time at={at} />
      </p>
      {call && <CallOutcome {...call} />}
      {edits && <Value of={`Changed: ${describeEdits(edits)}`} plain />}
      {detail !== undefined && <Value of={detail} plain />}
    </>
  );
}

/** How a Request was closed. `sent` is an answer of the reader's that the server did not confirm. */
export function Decision({ request, sent }: { request: KeptRequest; sent?: Json }) {
  const { kind, status, response, call } = request;
  return (
    <div className={`decision stack ${toneOfAnswer(request)}`} role="status">
      <Problem error={whyLost(request, sent)} />
      {status === 'answered' && response ? (
        <Answered kind={kind} response={response} call={call} />
      ) : (
        <b>{UNANSWERED[status]}</b>
      )}
    </div>
  );
}
