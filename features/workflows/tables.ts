import { newId } from '../../shared/identity.js';
import type { RunRef } from '../../shared/runs/protocol.js';
import type { Database } from '../../store/database/tables.js';
import type { LockedThread } from '../../store/threads/locked-thread.js';

/** A workflow that waits for a Submission (`caller`), or that one of its Tool Calls waits for (`tool`). */
export interface LinkRow {
  tenant: string;
  id: string;
  threadId: string;
  submissionId: string;
  workflowId: string;
  /** A caller's first execution. It tells the caller from a later workflow with the same id. */
  firstRunId: string | null;
  kind: 'caller' | 'tool';
  /** A closed link is kept: it lets a caller read the result, and names a history to erase. */
  status: 'open' | 'closed';
  callId: string | null;
  step: string | null;
}

declare module '../../store/database/tables.js' {
  interface Tables {
    workflowLinks: LinkRow;
  }
}
declare module '../../store/outbox/outbox.js' {
  interface OutboxMessages {
    signal_caller: { workflowId: string; submissionId: string };
  }
}
declare module '../../store/commits.js' {
  interface CommitNames {
    workflows: 'link_workflow' | 'close_link';
  }
}

export const selectLinks = (db: Database, { tenant, runId }: RunRef) =>
  db.selectFrom('workflowLinks').selectAll().where('tenant', '=', tenant).where('submissionId', '=', runId);

export async function putLink({ db, ref }: LockedThread, link: Omit<LinkRow, 'tenant' | 'threadId' | 'id'>) {
  const { status, firstRunId } = link;
  await db
    .insertInto('workflowLinks')
    .values({ ...link, ...ref, id: newId('wfl') })
    .onConflict((conflict) =>
      conflict.columns(['tenant', 'submissionId', 'workflowId']).doUpdateSet({ status, firstRunId }),
    )
    .execute();
}

export async function closeLink(
  { db, ref }: LockedThread,
  link: Pick<LinkRow, 'submissionId' | 'workflowId'>,
) {
  const { submissionId, workflowId } = link;
  await db
    .updateTable('workflowLinks')
    .set({ status: 'closed' })
    .where((eb) => eb.and({ tenant: ref.tenant, submissionId, workflowId }))
    .execute();
}
