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

/** Stores the files that an event names, and the whole of a result that was cut. */
async function keepContents(thread: LockedThread, event: ThreadEvent, recording: Recording): Promise<void> {
  const whole = 'blobId' in event ? recording.blobs.get(event.blobId ?? '') : undefined;
  if (whole !== undefined) await putBlob(thread, whole);
  if (!('files' in event) || !event.files) return;
  const { callId, stream, files } = event;
  await keepResultFiles(thread, { callId: callId ?? '', stream, files, contents: recording.files });
}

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
    if (inserted) await keepContents(thread, copy as ThreadEvent, recording);
  }
}

export async function copyPast(
  thread: LockedThread,
  past: ThreadEvent[],
  recording: Recording,
): Promise<void> {
  if (past.length > 0) await thread.append('recorded/past', ...past);
  for (const event of past) await keepContents(thread, event, recording);
}
