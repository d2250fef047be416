import type { LogReader } from '../../shared/context/recall.js';
import type { Database } from '../database/tables.js';
import { readBlob } from './blobs.js';
import { readEvents, type ThreadRef } from './thread-log.js';

export const logReader = (db: Database, ref: ThreadRef): LogReader => ({
  async event(offset) {
    const [event] = await readEvents(db, ref, { after: offset - 1, through: offset });
    if (!event) throw new Error(`The log of Thread ${ref.threadId} has no event at offset ${offset}`);
    return event;
  },
  blob: (id) => readBlob(db, ref, id),
});
