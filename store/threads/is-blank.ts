import type { Database, ThreadRow } from '../database/tables.js';
import { refOf, selectRecords } from '../log/thread-log.js';

/** Whether nothing has been said in a Thread. A message that a guard blocked has left only its mark. */
export async function isBlank(db: Database, thread: ThreadRow): Promise<boolean> {
  if (thread.lastPosition > 0 || thread.parent !== null) return false;
  const said = selectRecords(db, refOf(thread)).where('type', 'not in', ['opened', 'input_blocked']);
  return (await said.limit(1).executeTakeFirst()) === undefined;
}
