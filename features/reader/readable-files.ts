import { isForStaff } from '../../shared/audience.js';
import { isReadable, type FileRef } from '../../shared/files/file.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import { builtIn } from '../../shared/trace/events.js';
import { eventsIn, selectRecords } from '../../store/log/thread-log.js';
import { contains } from '../../store/threads/search-texts.js';

/**
 * The PDFs and text files of a Thread's inputs and results, oldest first. They come from the log, since compaction
 * takes them out of the conversation. What is for staff is left out, or a reading would show it to customers.
 */
export async function readableFiles({ tenant, threadId, host }: ToolContext): Promise<FileRef[]> {
  const records = selectRecords(host().backend.store.db, { tenant, threadId });
  const events = await eventsIn(records.where((eb) => contains(eb.ref('body'), '"files":[{')));
  return events
    .filter((event) => !isForStaff(event))
    .map(builtIn)
    .flatMap((event) => (event.type === 'input' || event.type === 'tool_output' ? (event.files ?? []) : []))
    .filter(isReadable);
}
