import { now } from '../../shared/identity.js';
import type { Json } from '../../shared/json.js';
import type { RequestStatus } from '../../shared/requests/request.js';
import type { RequestRow } from '../database/tables.js';
import type { LockedThread } from '../threads/locked-thread.js';
import { detailOf, updateRequest } from './request-rows.js';

export interface Response {
  payload: Json;
  /** Null for the runtime itself. */
  by: string | null;
  at: string;
}

/** Puts a response in the log, where the Run reads it. */
export async function closeRequest(
  thread: LockedThread,
  row: RequestRow,
  response: Response,
  status: RequestStatus = 'answered',
) {
  const { payload, by } = response;
  const actor = by === null ? 'system' : 'user';
  await thread.append({
    id: `${row.id}/response`,
    events: [
      {
        type: 'input',
        ...detailOf(row).site,
        origin: null,
        actor,
        requestId: row.id,
        principalId: by,
        payload,
      },
    ],
  });
  await updateRequest(thread, row.id, { status, closedAt: now(), response: JSON.stringify(response) });
}

export const expireRequest = (thread: LockedThread, row: RequestRow): Promise<void> =>
  closeRequest(thread, row, { payload: null, by: null, at: now() }, 'expired');

/** Closes what a settling Run was still asking. Unknown Outcomes outlive it. */
export async function withdrawRequests({ db, ref }: LockedThread, submissionId: string): Promise<void> {
  await db
    .updateTable('requests')
    .set({ status: 'withdrawn', closedAt: now() })
    .where('tenant', '=', ref.tenant)
    .where('submissionId', '=', submissionId)
    .where('status', '=', 'open')
    .where('kind', '!=', 'unknown_outcome')
    .execute();
}
