import { UPDATE_TOOL } from '../../../shared/agents/delegation.js';
import type { EventOf } from '../../../shared/trace/events.js';
import type { GuardDecision } from '../../../shared/trace/guard-decision.js';
import type { LoggedCall } from '../recording/logged-runs.js';
import type { ReplayDifference } from '../report/types.js';
import type { Match } from './call-matcher.js';

/** What today's hooks say of a call. An answer is absent if its hook was not asked, or could not tell. */
export interface Gate {
  allowed?: boolean | string;
  needsApproval?: boolean;
  /** Who may approve. */
  role?: string;
  /** The error of a hook. */
  threw?: { kind: 'authorization' | 'approval'; message: string };
}

type Found = ReplayDifference | undefined;

const PATHS = { authorization: 'authorize', approval: 'approval', guard: 'guards.result' };

const difference = ({ recorded, call, runId }: Match, kind: keyof typeof PATHS, message: string): Found => ({
  kind,
  message,
  path: PATHS[kind],
  submissionId: runId,
  beforeCallId: recorded.id,
  afterCallId: call.id,
});

const approvalIn = ({ events }: LoggedCall) =>
  events.find((event): event is EventOf<'request'> => event.type === 'request' && event.kind === 'approval');

const handlerEnded = ({ result }: LoggedCall) =>
  result !== undefined && (result.error === null || result.definite || result.durationMs > 0);

/** Whether `authorize` is known to have allowed the call. */
const wasAllowed = (call: LoggedCall) =>
  handlerEnded(call) || call.events.some(({ type }) => type === 'effect_intent' || type === 'request');

const wasRefused = ({ result }: LoggedCall) => result?.error?.startsWith('The call is not authorized');

function compareApproval(match: Match, { needsApproval, role }: Gate): Found {
  const { name } = match.call;
  const asked = approvalIn(match.recorded);
  if (needsApproval === undefined) return undefined;
  if (asked && !needsApproval)
    return difference(match, 'approval', `${name} waited for approval, and would now run without`);
  if (!asked && needsApproval)
    return difference(match, 'approval', `${name} ran without approval, and would now wait for one`);
  if (!asked || asked.role === role) return undefined;
  const [was, is] = [asked.role, role].map((each) => (each ? `the role "${each}"` : 'any approver'));
  return difference(match, 'approval', `${name} was for ${was} to approve, and is now for ${is}`);
}

export function compareGate(match: Match, gate: Gate): Found {
  const { name } = match.call;
  const { allowed, threw } = gate;
  if (!wasAllowed(match.recorded))
    return allowed === true && wasRefused(match.recorded)
      ? difference(match, 'authorization', `${name} was not authorized, and now is`)
      : undefined;
  if (threw !== undefined) {
    const message = `${name} would not run, as checking whether it may now throws: ${threw.message}`;
    return difference(match, threw.kind, message);
  }
  if (allowed === undefined || allowed === true) return compareApproval(match, gate);
  const why = allowed ? `: ${allowed}` : '';
  return difference(match, 'authorization', `${name} was authorized, and now is not${why}`);
}

/** Whether the recording has a result as its handler gave it: not cut, and not changed or withheld by a guard. */
export function isAsReturned(call: LoggedCall): boolean {
  const { result, events } = call;
  if (!result || result.blobId) return false;
  if (result.guard) return result.guard.decision === 'passed';
  // These record no decision even where there is a guard. An answer was guarded before it became a result.
  const isAnswer = events.some((event) => event.type === 'request' && event.kind !== 'approval');
  const isRuntimes = result.repeated || call.name === UPDATE_TOOL;
  return handlerEnded(call) && !isAnswer && !isRuntimes;
}

/** `today` is what the result guard makes of the recorded result. It is undefined if there is no guard now. */
export function compareGuard(match: Match, today: GuardDecision | undefined): Found {
  const of = `the result of ${match.call.name}`;
  const was = match.recorded.result?.guard?.decision;
  if (!today)
    return was === 'changed' || was === 'blocked'
      ? difference(match, 'guard', `A guard had ${was} ${of}, and there is none now`)
      : undefined;
  if (today.decision === 'passed') return undefined;
  const does = { changed: 'changes', blocked: 'blocks', failed: 'fails on' }[today.decision];
  return difference(
    match,
    'guard',
    `The result guard now ${does} ${of}${today.reason ? `: ${today.reason}` : ''}`,
  );
}
