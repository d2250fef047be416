import { notFound } from '../../shared/errors.js';
import type { RunRef } from '../../shared/runs/protocol.js';
import type { Admission, Receipt, SubmissionStatus } from '../../shared/submissions/submission.js';
import type { Database, SubmissionRow, ThreadRow } from '../database/tables.js';
import type { LockedThread } from '../threads/locked-thread.js';
import { type ThreadRef, refOf } from '../log/thread-log.js';
import { compiledOnce, compiledPerShape } from '../database/compiled-once.js';
import type { RunState } from '../../shared/runs/run-state.js';
import { behindGuest, guestOf } from '../../shared/config/guest.js';
import type { Principal } from '../../shared/identity.js';
import { storedJson } from '../../shared/json.js';
import type { Settlement } from '../../shared/trace/settlement.js';

export const receiptOf = ({ id, threadId, acceptedAt }: SubmissionRow): Receipt => ({
  submissionId: id,
  threadId,
  acceptedAt,
});

export const settlementOf = (row: SubmissionRow) => storedJson<Settlement>(row.settlement);

export const selectSubmissionsOf = (db: Database, tenant: string) =>
  db.selectFrom('submissions').selectAll().where('tenant', '=', tenant);

export async function hasAtLeast(
  rows: ReturnType<typeof selectSubmissionsOf>,
  count: number,
): Promise<boolean> {
  const nth = rows
    .clearSelect()
    .select('tenant')
    .offset(count - 1)
    .limit(1);
  return (await nth.executeTakeFirst()) !== undefined;
}

const readSubmissionRow = compiledOnce((db, { tenant, runId }: RunRef) =>
  selectSubmissionsOf(db, tenant).where('id', '=', runId),
);

export async function getSubmission(db: Database, { tenant, runId }: RunRef): Promise<SubmissionRow> {
  const [row] = (await readSubmissionRow(db, { tenant, runId })).rows;
  if (!row) throw notFound('Submission', runId);
  return row;
}

const readWithHead = compiledOnce((db, { tenant, runId }: RunRef) =>
  db
    .selectFrom('submissions')
    .innerJoin('threads', (join) =>
      join
        .onRef('threads.tenant', '=', 'submissions.tenant')
        .onRef('threads.id', '=', 'submissions.threadId'),
    )
    .selectAll('submissions')
    .select(['threads.lastHash', 'threads.lastPosition'])
    .where('submissions.tenant', '=', tenant)
    .where('submissions.id', '=', runId),
);

/** A Submission, with how far its Thread's log and lane have come, from one statement. */
export async function getSubmissionWithHead(db: Database, { tenant, runId }: RunRef) {
  const [row] = (await readWithHead(db, { tenant, runId })).rows;
  if (!row) throw notFound('Submission', runId);
  const { lastHash, lastPosition, ...submission } = row;
  return { submission, lastHash, lastPosition };
}

/** A Submission of a locked Thread, as it is now. */
export const submissionIn = (thread: LockedThread, runId: string): Promise<SubmissionRow> =>
  getSubmission(thread.db, { tenant: thread.ref.tenant, runId });

/** A Thread's Submissions in lane order. */
export const selectSubmissions = (db: Database, { tenant, threadId }: ThreadRef) =>
  selectSubmissionsOf(db, tenant).where('threadId', '=', threadId).orderBy('position');

export const withStatus = (db: Database, ref: ThreadRef, status: SubmissionStatus) =>
  selectSubmissions(db, ref).where('status', '=', status);

/** The Submissions whose input a Run has taken in. */
export const joinedTo = (db: Database, host: SubmissionRow) =>
  withStatus(db, host, 'joined').where('hostId', '=', host.id);

export const latestSubmission = (db: Database, thread: ThreadRow) =>
  selectSubmissions(db, refOf(thread)).clearOrderBy().orderBy('position', 'desc').limit(1);

/** The Submissions that a Run has claimed, and whose input is not in the log yet. */
export const readJoining = compiledOnce((db, { runId, ...ref }: ThreadRef & RunRef) =>
  withStatus(db, ref, 'joining').where('hostId', '=', runId),
);

export const insertSubmission = compiledPerShape((db, row: SubmissionRow) =>
  db.insertInto('submissions').values(row),
);

const writeChanges = compiledPerShape((db, { tenant, runId, ...changes }: RunRef & Partial<SubmissionRow>) =>
  db.updateTable('submissions').set(changes).where('tenant', '=', tenant).where('id', '=', runId),
);

export async function updateSubmission(thread: LockedThread, id: string, changes: Partial<SubmissionRow>) {
  await writeChanges(thread.db, { ...changes, tenant: thread.ref.tenant, runId: id });
}

/** The parts of an Admission that become its `input` event. */
export type StoredInput = Pick<
  Admission,
  'input' | 'from' | 'attachments' | 'files' | 'rewind' | 'guard' | 'frontEndTools'
>;

export async function readInput(db: Database, { tenant, id }: SubmissionRow): Promise<StoredInput> {
  const { body } = await db
    .selectFrom('inputs')
    .select('body')
    .where('tenant', '=', tenant)
    .where('submissionId', '=', id)
    .executeTakeFirstOrThrow();
  return JSON.parse(body) as StoredInput;
}

export async function runIn(thread: LockedThread, runId: string): Promise<RunState | undefined> {
  return (await thread.state()).runs[runId];
}

/**
 * Whom a Run acts for when an agent starts it in `thread`. In another principal's Thread the sender is a guest: that
 * owner writes the Run's context and reads its log. A guest's reply to its own Thread runs as the owner again.
 */
export async function principalIn(db: Database, thread: ThreadRow, sender: Principal): Promise<Principal> {
  if (thread.ownerId === sender.id) return sender;
  if (thread.ownerId !== behindGuest(sender.id)) return guestOf(sender.id, thread.ownerId);
  const latest = await latestSubmission(db, thread)
    .where('principalId', '=', thread.ownerId)

    .executeTakeFirst();
  return storedJson<Principal>(latest?.principal) ?? sender;
}
