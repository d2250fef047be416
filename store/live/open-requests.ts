import type { RequestView } from '../../shared/requests/request.js';
import type { RunRef } from '../../shared/runs/protocol.js';
import { linkIn } from '../../shared/subagents/parent-link.js';
import type { Database, SubmissionRow } from '../database/tables.js';
import { listRequests } from '../requests/request-rows.js';
import { getSubmission } from '../submissions/ledger.js';

/** The Run that waits for this one through Attached Children, or itself if none does. */
export async function outermostRun(db: Database, run: RunRef): Promise<SubmissionRow> {
  const submission = await getSubmission(db, run);
  const link = linkIn(submission.link);
  if (link?.lifetime !== 'attached' || link.submissionId === null) return submission;
  return outermostRun(db, { tenant: run.tenant, runId: link.submissionId });
}

/** The open Requests that a Run waits for: its own, and its Attached Children's. */
export async function awaitedRequests(db: Database, run: SubmissionRow): Promise<RequestView[]> {
  const awaited = [];
  for (const request of await listRequests(db, run.tenant, { threadId: run.threadId })) {
    const asker = { tenant: run.tenant, runId: request.submissionId };
    if (asker.runId === run.id || (await outermostRun(db, asker)).id === run.id) awaited.push(request);
  }
  return awaited;
}
