import { writtenArguments } from '../../../shared/citations/translate-arguments.js';
import { toJson } from '../../../shared/json.js';
import { isStopped } from '../../../shared/trace/guard-decision.js';
import type { Settlement } from '../../../shared/trace/settlement.js';
import { COUNTED_LIMITS, rejectionOf, wasCutShort, type LoggedRun } from '../recording/logged-runs.js';
import type { ReplayDifference } from '../report/types.js';
import { describeChange, shown, type Change, type ChangeFinder } from './changes.js';
import type { RequestComparer } from './compare-requests.js';

type Found = ReplayDifference | undefined;

function asDifference(
  kind: ReplayDifference['kind'],
  run: LoggedRun,
  change: Change | undefined,
  lead = '',
): Found {
  return change && { kind, message: lead + describeChange(change), submissionId: run.id, ...change };
}

/** With recorded replies: the first request that is built another way, or the first call that is no longer accepted. */
export async function compareTurns(
  before: LoggedRun,
  after: LoggedRun,
  compare: RequestComparer,
): Promise<Found> {
  const recordedCalls = new Map(before.calls.map((call) => [call.id, call]));
  for (const [index, reply] of after.replies.entries()) {
    const change = await compare(before.replies[index]!, reply);
    if (change) return asDifference('request', before, change, `In Turn ${index + 1}, `);
    for (const call of after.calls.filter(({ batch }) => batch === reply.offset)) {
      const recorded = recordedCalls.get(call.id);
      const rejection = rejectionOf(call);
      if (!rejection || !recorded || rejectionOf(recorded)) continue;
      const message = `A recorded call of ${call.name} is now refused: ${rejection}`;
      return {
        kind: 'arguments',
        message,
        submissionId: before.id,
        beforeCallId: call.id,
        afterCallId: call.id,
      };
    }
  }
  for (const [index, summary] of before.summaries.entries()) {
    const again = after.summaries[index];
    const change = again && (await compare(summary, again));
    if (change) return asDifference('request', before, change, 'For a summary, ');
  }
}

function outcomeOf({ outcome, failure, exhausted }: Settlement): string {
  if (failure) return `failed with ${failure.code}`;
  return COUNTED_LIMITS.includes(exhausted) ? `${outcome} at its limit of ${exhausted}` : outcome;
}

/** A Run that was cut short shows nothing of how it would have ended, so only a new failure differs from it. */
export function compareOutcome(run: LoggedRun, after: Settlement | undefined, cause?: string): Found {
  if (!after || (wasCutShort(run) && !after.failure)) return undefined;
  const [was, is] = [run.end ? outcomeOf(run.end.settlement) : 'unsettled', outcomeOf(after)];
  if (was === is) return undefined;
  const why = [after.failure?.message, cause].filter(Boolean).map((text) => `. ${text}`);
  const message = `The Run was ${was}, and is now ${is}${why.join('')}`;
  return { kind: 'outcome', message, submissionId: run.id, before: was, after: is };
}

/** A Run whose answer is blocked completes with `blockedReply`, which would pass for other wording. */
export function compareBlockedAnswer(before: LoggedRun, after: LoggedRun): Found {
  const isBlocked = isStopped(after.answerGuard);
  if (wasCutShort(before) || !after.end || isStopped(before.answerGuard) === isBlocked) return undefined;
  const message = isBlocked
    ? `The output guard now stops the answer: ${after.answerGuard?.reason}`
    : 'The output guard had stopped the answer, and now does not';
  return { kind: 'guard', message, submissionId: before.id };
}

export function compareJoined(before: LoggedRun, after: LoggedRun): Found {
  const missed = before.joined[after.joined.length];
  if (!missed || wasCutShort(before)) return undefined;
  const message = `The Run now ends before it takes in the input ${shown(missed.input.payload)}`;
  return { kind: 'input', message, submissionId: before.id };
}

/** A file's name and text are the model's wording, so only how many there are of each type is compared. */
const fileTypesOf = ({ files = [] }: Settlement) =>
  files
    .map(({ mediaType }) => mediaType)
    .sort()
    .join(', ') || undefined;

export function compareOutput(
  run: LoggedRun,
  after: Settlement | undefined,
  { isStructured, findChange }: { isStructured: boolean; findChange: ChangeFinder },
): Found {
  if (!run.end || !after || wasCutShort(run)) return undefined;
  const before = run.end.settlement;
  const isProse = !isStructured && typeof before.output === 'string';
  const change = isProse ? undefined : findChange(['output'], before.output, after.output);
  return asDifference(
    'output',
    run,
    change ??
      findChange(['disposition'], before.disposition, after.disposition) ??
      findChange(['files'], fileTypesOf(before), fileTypesOf(after)),
  );
}

const turnsOf = ({ replies }: LoggedRun) =>
  toJson(
    replies.map(({ content, toolCalls }) => ({
      text: content,
      calls: toolCalls.map((call) => ({ name: call.name, arguments: writtenArguments(call) })),
    })),
  );

export const compareWording = (before: LoggedRun, after: LoggedRun, findChange: ChangeFinder): Found =>
  asDifference('wording', before, findChange(['turns'], turnsOf(before), turnsOf(after)));
