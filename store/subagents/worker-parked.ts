import { linkIn } from '../../shared/subagents/parent-link.js';
import type { SubmissionRow } from '../database/tables.js';
import { causedBy, sendMessage } from '../messages/messages.js';
import type { Job, OutboxMessages } from '../outbox/outbox.js';
import type { Store } from '../store.js';
import { runIn, selectSubmissionsOf, submissionIn } from '../submissions/ledger.js';
import { withThread } from '../threads/locked-thread.js';

const isHeld = ({ status }: SubmissionRow) => status === 'parked' || status === 'waiting';

/**
 * Tells a parent that its Background Worker waits for a person, which may take days. It says nothing if the Run has gone
 * on meanwhile, so the message never follows the Run's report.
 */
export async function reportParked(
  store: Store,
  { tenant, runId, epoch }: Job<OutboxMessages['worker_parked']>,
) {
  const row = await selectSubmissionsOf(store.db, tenant).where('id', '=', runId).executeTakeFirst();
  if (!row || !isHeld(row)) return;
  await withThread(store, 'send_message', row, async (thread) => {
    const submission = await submissionIn(thread, runId);
    const link = linkIn(submission.link);
    if (!link || !isHeld(submission) || submission.epoch !== epoch) return;
    const { status } = submission;
    // A Run that waits keeps its epoch. It is told of once for each Tool Batch.
    const hold = status === 'parked' ? epoch : (await runIn(thread, runId))?.position;
    await sendMessage(thread, {
      key: `${status}/${runId}/${hold}`,
      kind: 'update',
      to: { threadId: link.threadId, agentId: link.agent },
      payload: { worker: link.delegation, workerId: submission.threadId, status },
      heading:
        `Your background worker "${link.delegation}" is ${status} until a person answers, which may take long. ` +
        'It then goes on by itself, and reports. Some of its work may have taken effect, so do not start it again.',
      ...(await causedBy(thread, submission)),
    });
  });
}
