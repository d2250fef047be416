import type { EventDraft, ThreadEvent } from '../../../shared/trace/events.js';
import type { LockedThread } from '../../../store/threads/locked-thread.js';
import { putBlob } from '../../../store/threads/log-reader.js';
import { keepResultFiles } from '../../../store/threads/thread-files.js';
import type { Match } from '../comparing/call-matcher.js';
import type { Recording } from '../recording/read-export.js';
import { isDelegation } from '../recording/subagents.js';

/** The replay reads the arguments itself. The others would start work, or need the deployment's database. */
const NOT_COPIED = ['arguments_read', 'invocation', 'memory_used', 'handoff'];

const isCopied = (event: ThreadEvent) =>
  !NOT_COPIED.includes(event.type) && !('step' in event && event.step !== null);

/**
 * Gives a call what its recorded twin had before the offset `horizon`: approvals, edits, answers and the result.
 * Each event is copied once, however often this is called.
 */
export async function copyCall(
  thread: LockedThread,
  { recorded, call, runId }: Match,
  { recording, horizon }: { recording: Recording; horizon: number },
): Promise<void> {
  const site = { runId, callId: call.id, stream: call.stream };
  const events = recorded.events.filter((event) => event.offset < horizon && isCopied(event));
  const hasEnded = recorded.result !== undefined && recorded.result.offset < horizon;
  for (const event of events) {
    // No child runs. Its start is copied only where later prompts must say that the call waits for it.
    if (hasEnded && isDelegation(event)) continue;
    const isRequest = event.type === 'request';
    const copy = { ...event, ...site, ...(isRequest && { expiresAt: null }) } as EventDraft;
    // Under a Request's own id, so that settling the Run does not ask it again.
    const batchId = (isRequest && event.requestId) || `${call.id}/recorded/${event.offset}`;
    const { inserted } = await thread.append(batchId, copy);
    if (!inserted || event.type !== 'effect_result') continue;
    const whole = recording.blobs.get(event.blobId ?? '');
    if (whole !== undefined) await putBlob(thread, whole);
    if (event.files)
      await keepResultFiles(thread, { ...site, files: event.files, contents: recording.files });
  }
}
