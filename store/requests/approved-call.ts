import type { Sight } from '../../shared/access/sight.js';
import type { Caller } from '../../shared/identity.js';
import { asText } from '../../shared/json.js';
import type { ApprovalAnswer, ApprovedCall, RequestView } from '../../shared/requests/request.js';
import { preview } from '../../shared/text.js';
import type { ThreadEvent } from '../../shared/trace/events.js';
import type { Database } from '../database/tables.js';
import { decodeRecord, readBatch } from '../log/thread-log.js';
import { resultBatchId } from '../tools/call-results.js';
import { outcomeOf } from '../tools/earlier-calls.js';
import { selectRequests } from './request-rows.js';

const RESULT_CHARACTERS = 500;

function textOf(event: ThreadEvent): string | undefined {
  if (event.type !== 'effect_result') return undefined;
  const result = event.error ?? event.text ?? event.data;
  return result === null ? undefined : preview(asText(result), RESULT_CHARACTERS);
}

async function isInDoubt(db: Database, tenant: string, { submissionId, callId }: RequestView) {
  const asked = await selectRequests(db, tenant)
    .clearSelect()
    .select(['kind', 'status'])
    .where((eb) => eb.and({ submissionId, callId }))
    .execute();
  return asked.some(({ kind, status }) => kind === 'unknown_outcome' && status === 'open');
}

/** An approver can no longer read the Thread once it has answered, so it learns here what its approval led to. */
export async function approvedCall(
  db: Database,
  { caller, sight }: { caller: Caller; sight: Sight },
  request: RequestView,
): Promise<ApprovedCall | undefined> {
  const { kind, threadId, callId, response } = request;
  if (kind !== 'approval' || !(response?.payload as ApprovalAnswer | null | undefined)?.approved)
    return undefined;
  const { tenant, principal } = caller;
  const [record] = (await readBatch(db, { tenant, threadId, batchId: resultBatchId(callId) })).rows;
  const event = record && decodeRecord(record);
  if (event?.type !== 'effect_result')
    return { outcome: (await isInDoubt(db, tenant, request)) ? 'unknown' : 'pending' };
  const seesResult = sight.isWhole || response?.by === principal.id;
  return { outcome: outcomeOf(event), result: seesResult ? textOf(sight.event(event)) : undefined };
}
