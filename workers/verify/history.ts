import { WorkflowNotFoundError, type WorkflowHandle } from '@temporalio/client';
import { MIRRORED_HASH_LENGTH } from '../../activities/runs/mirror.js';
import type { Mirrored, TurnVerdict } from '../../shared/runs/protocol.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { settlementOf } from '../../store/submissions/view.js';
import type { Deployment } from '../deployment.js';
import type { ThreadSnapshot } from './invariants.js';

export type History = Awaited<ReturnType<WorkflowHandle['fetchHistory']>>;
export type ActivityResult = Partial<TurnVerdict> & Mirrored;

/** A Run's histories, across continue-as-new, latest first. Empty once Temporal's retention has passed. */
export async function fetchHistories(
  { temporal: { client } }: Deployment,
  workflowId: string,
): Promise<History[]> {
  const histories: History[] = [];
  let runId: string | undefined;
  try {
    do {
      const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
      histories.push(history);
      runId =
        history.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || undefined;
    } while (runId);
  } catch (error) {
    // gRPC's NOT_FOUND, which `fetchHistory` passes on as it is.
    if (!(error instanceof WorkflowNotFoundError) && (error as { code?: number }).code !== 5) throw error;
  }
  return histories;
}

export async function activityResults(
  { temporal: { client } }: Deployment,
  histories: History[],
): Promise<ActivityResult[]> {
  const { payloadCodecs, payloadConverter } = client.options.loadedDataConverter;
  let payloads = histories
    .flatMap(({ events }) => events ?? [])
    .flatMap(
      ({ activityTaskCompletedEventAttributes: activity, markerRecordedEventAttributes: local }) =>
        (activity?.result ?? local?.details?.result)?.payloads ?? [],
    );
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
  return payloads.map((payload) => payloadConverter.fromPayload<ActivityResult | undefined>(payload) ?? {});
}

/** Where a Run's history and its Thread's log differ. A mirrored hash vouches for the whole log up to its offset. */
export function* checkHistory(
  { records, events }: ThreadSnapshot,
  submission: SubmissionRow,
  results: ActivityResult[],
): Generator<string, unknown> {
  for (const result of results) {
    for (const { from, to, types, hash } of result.log ?? []) {
      const logged = [...new Set(events.slice(from - 1, to).map(({ type }) => type))];
      if (records[to - 1]?.hash.slice(0, MIRRORED_HASH_LENGTH) !== hash || logged.join() !== types.join())
        return yield `The history of ${submission.id} has other records than the log, at or before offset ${to}`;
    }
    const outcome = settlementOf(submission)?.outcome;
    if (result.next === 'settled' && result.outcome !== outcome)
      yield `The history of ${submission.id} ends ${result.outcome}, and the ledger says ${outcome ?? submission.status}`;
  }
}
