import type { RequestView } from '../../../../shared/requests/request.js';
import type { SubmissionView } from '../../../../shared/submissions/submission.js';
import { callStatus, type Call, type Item } from '../transcript/items.js';
import { shortTime } from '../ui/format.js';

const NEEDS = {
  approval: (tool: string) => `approval of ${tool}`,
  clarification: () => 'an answer to its question',
  unknown_outcome: (tool: string) => `someone to say whether ${tool} took effect`,
  consent: () => 'an account to be connected',
  client_tool: (tool: string) => `the caller's app to run ${tool}`,
};

const QUEUED = {
  queue: 'Queued behind the Run that holds this Thread.',
  steer: 'Waiting to steer the current Run at its next Turn.',
  follow_up: 'Waiting for the current Run to answer.',
};

function stateOf(call: Call): string {
  const works = [call, ...call.steps.values()].filter(({ result }) => !result);
  const status = callStatus(call);
  if (status === 'sleeping')
    return `${call.name} to wake at ${shortTime(works.find((work) => work.wakesAt)!.wakesAt!)}`;
  if (status === 'retrying') return `${call.name} to be tried again`;
  if (status === 'unknown_outcome') return `the old try of ${call.name} to pass its deadline`;
  return call.childThreadId ? `the Subagent ${call.name}` : call.name;
}

const listed = (parts: string[]) => {
  const distinct = [...new Set(parts)];
  return new Intl.ListFormat('en').format(distinct.length > 4 ? [...distinct.slice(0, 3), 'more'] : distinct);
};

/** Why an unsettled Submission is not settled yet, in one sentence. `requests` are the open ones of its tree. */
export function whyWaiting(submission: SubmissionView, items: Item[], requests: RequestView[]): string {
  const { submissionId, status, delivery, blockedBy } = submission;
  if (status === 'queued') return blockedBy ? QUEUED[delivery] : 'Queued.';
  if (status === 'joining') return 'Joins the current Run at its next Turn.';
  if (status === 'joined') return 'Joined a Run, and settles with it.';

  const own = items.filter(({ event }) => event.runId === submissionId);
  const open = own.flatMap(({ calls }) => calls).filter(({ result }) => !result);
  const children = new Set(open.map(({ childThreadId }) => childThreadId));
  const asked = requests.filter(
    (request) => request.submissionId === submissionId || children.has(request.threadId),
  );
  if (asked.length > 0) return `Waiting for ${listed(asked.map(({ kind, tool }) => NEEDS[kind](tool)))}.`;
  if (open.length > 0) return `Waiting for ${listed(open.map(stateOf))}.`;

  const last = own.at(-1)?.event;
  if (!last) return status === 'running' ? 'Waiting for a worker to start it.' : 'Waiting.';
  if (last.type === 'model_wait') return `${last.message}.`;
  return last.type === 'failure'
    ? `Waiting to call the model again, after: ${last.error}`
    : 'Waiting for the model.';
}
