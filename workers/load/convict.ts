import type { Task } from '../../activities/place.js';
import { clip } from '../../shared/text.js';
import type { Backend } from '../../store/backend.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { failed, settle } from '../../store/settlement/settle.js';
import { runIn, selectSubmissions, settlementOf } from '../../store/submissions/ledger.js';
import { withThread } from '../../store/threads/locked-thread.js';

const IN_A_TURN =
  'A Turn of this Run ended each worker that took it, also when it ran alone. ' +
  'Its input, files or history may be too large for their memory';

const inTool = (name: string) =>
  `The tool "${clip(name, 80)}" ended each worker that ran it, also when it ran alone. ` +
  'It may run out of memory, end the process, block it or throw outside its promise';

const STILL_TOO_LARGE =
  "This Thread's last Run ended each worker that took it, and its history is still too large for their memory. " +
  'Give the workers a larger heap, or go on in a new Thread';

/** Fails a Run whose Thread has ended workers in the Run before. Returns whether it did. */
export async function refuseIfCrashedBefore({ store }: Backend, submission: SubmissionRow): Promise<boolean> {
  const last = await selectSubmissions(store.db, submission)
    .where('position', '<', submission.position)
    .where('epoch', 'is not', null)
    .clearOrderBy()
    .orderBy('position', 'desc')
    .limit(1)
    .executeTakeFirst();
  const message = last && settlementOf(last)?.failure?.message;
  if (message !== IN_A_TURN && message !== STILL_TOO_LARGE) return false;
  await withThread(store, 'settle', submission, (thread) =>
    settle(thread, submission.id, failed('crashed_worker', STILL_TOO_LARGE)),
  );
  return true;
}

/** Fails a Run that keeps ending workers. As with any Settlement, a call that may have acted is an Unknown Outcome. */
export async function convict({ store, logger }: Backend, submission: SubmissionRow, { callId }: Task) {
  const { tenant, id: runId } = submission;
  await withThread(store, 'settle', submission, async (thread) => {
    const tool = (await runIn(thread, runId))?.calls.find(({ id }) => id === callId)?.name;
    const message = tool === undefined ? IN_A_TURN : inTool(tool);
    if (await settle(thread, runId, failed('crashed_worker', message)))
      thread.afterCommit(() => logger.error({ tenant, runId, tool }, `A Run failed. ${message}`));
  });
}
