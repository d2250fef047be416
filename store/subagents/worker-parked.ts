import { linkIn } from '../../shared/subagents/parent-link.js';
import { causedBy, sendMessage } from '../messages/messages.js';
import type { Job, OutboxMessages } from '../outbox/outbox.js';
import type { Store } from '../store.js';
import { selectSubmissionsOf, submissionIn } from '../submissions/ledger.js';
import { withThread } from '../threads/locked-thread.js';

/**
 * Tells a parent that its Background Worker waits for a person, which may take days. It says nothing if the Run has gone
 * on meanwhile, so the message never follows the Run's report.
 */
export async function reportParked(
  store: Store,
  { tenant, runId, epoch }: Job<OutboxMessages['worker_parked']>,
) {
  const row = await selectSubmissionsOf(store.db, tenant).where('id', '=', runId).executeTakeFirst();
  if (row?.status !== 'parked') return;
  await withThread(store, 'send_message', row, async (thread) => {
    const submission = await submissionIn(thread, runId);
    const link = linkIn(submission.link);
    if (!link || submission.status !== 'parked' || submission.epoch !== epoch) return;
    await sendMessage(thread, {
      key: `parked/${runId}/${epoch}`,
      kind: 'update',
      to: { threadId: link.threadId, agentId: link.agent },
      payload: { worker: link.delegation, workerId: submission.threadId, status: 'parked' },
      heading:
        `Your background worker "${link.delegation}" is parked until a person answers, which may take long. ` +
        'It then goes on by itself, and reports. Some of its work may have taken effect, so do not start it again.',
      ...(await causedBy(thread, submission)),
    });
  });
}
