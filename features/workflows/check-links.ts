// A workflow that is terminated or times out runs no more code, so it cannot say that it has ended.
import type { Client } from '@temporalio/client';
import { withDeadline } from '../../activities/temporal-deadline.js';
import { claimRound } from '../../store/rounds.js';
import { abortIn } from '../../store/settlement/settle.js';
import type { Store } from '../../store/store.js';
import { withThread } from '../../store/threads/locked-thread.js';
import { closeLink, selectLinks, type LinkRow } from './tables.js';
import { resumeRun } from './waiting-steps.js';

export const ROUND_MS = 5000;
const LINKS_PER_ROUND = 50;

export const isNotFound = (error: unknown): boolean => (error as Error).name === 'WorkflowNotFoundError';

/** After a reset or a retry it is the latest execution that counts, unless that is another workflow with the same id. */
async function hasClosed(client: Client, { workflowId, firstRunId }: LinkRow): Promise<boolean> {
  try {
    const { status, raw } = await withDeadline(client, () =>
      client.workflow.getHandle(workflowId).describe(),
    );
    const holder = raw.workflowExecutionInfo?.firstRunId;
    const wasReplaced = Boolean(firstRunId && holder && holder !== firstRunId);
    return wasReplaced || !['RUNNING', 'CONTINUED_AS_NEW', 'PAUSED'].includes(status.name);
  } catch (error) {
    if (isNotFound(error)) return true;
    throw error;
  }
}

/** Aborts a Run that no workflow waits for any longer. */
function dropCaller(store: Store, link: LinkRow): Promise<void> {
  const run = { tenant: link.tenant, runId: link.submissionId };
  return withThread(store, 'close_link', link, async (thread) => {
    const open = selectLinks(thread.db, run).where((eb) => eb.and({ kind: 'caller', status: 'open' }));
    const callers = await open.execute();
    // Since Temporal was asked, a workflow with the same id and idempotency key may have taken the link over.
    if (!callers.some(({ id, firstRunId }) => id === link.id && firstRunId === link.firstRunId)) return;
    await closeLink(thread, link);
    if (callers.length === 1) await abortIn(thread, run.runId, 'temporal');
  });
}

async function checkLink(store: Store, client: Client, link: LinkRow): Promise<void> {
  const { tenant, submissionId: runId, workflowId, callId, step } = link;
  if (!(await hasClosed(client, link))) return;
  if (callId === null || step === null) return dropCaller(store, link);
  await resumeRun(store, workflowId, { tenant, runId, callId, step });
}

/** Checks one page of the open links. */
export async function checkLinks(store: Store, client: Client): Promise<void> {
  const open = store.db.selectFrom('workflowLinks').selectAll().where('status', '=', 'open').orderBy('id');
  if (!(await open.limit(1).executeTakeFirst())) return;
  const round = await claimRound<string>(store, 'workflow links', ROUND_MS);
  if (!round) return;
  const page = await open
    .where('id', '>', round.place ?? '')
    .limit(LINKS_PER_ROUND)
    .execute();
  await round.leaveOff(page[LINKS_PER_ROUND - 1]?.id ?? '');
  const results = await Promise.allSettled(page.map((link) => checkLink(store, client, link)));
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}
