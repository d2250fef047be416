import { rebuiltPrompt, type ModelEvent, type RebuiltPrompt } from '../../shared/runs/rebuilt-prompt.js';
import { PerdureError } from '../../shared/errors.js';
import { EMPTY_THREAD, foldThread } from '../../shared/runs/thread-state.js';
import type { Database } from '../database/tables.js';
import { logReader } from './log-reader.js';
import { getThread, type ThreadRef, selectRecords, eventsIn } from '../log/thread-log.js';

/** The request behind the `model_output` or `compaction` at `offset`. Default: the Thread's latest. */
export async function rebuildPrompt(db: Database, ref: ThreadRef, offset?: number): Promise<RebuiltPrompt> {
  const { lastOffset } = await getThread(db, ref);
  let query = selectRecords(db, ref).where('type', 'in', ['model_output', 'compaction']);
  if (offset !== undefined) query = query.where('offset', '=', Math.min(offset, lastOffset + 1));
  const [event] = (await eventsIn(query.orderBy('offset', 'desc').limit(1))) as ModelEvent[];
  if (!event) {
    const where = offset === undefined ? 'yet' : `at offset ${offset}`;
    throw new PerdureError('not_found', `This Thread has no model_output or compaction event ${where}`);
  }
  if (event.requestHash === null && event.readThrough === null)
    throw new PerdureError(
      'not_found',
      `The reply at offset ${event.offset} was imported, so it has no prompt`,
    );

  // From the log alone: a check that trusted a Checkpoint would check less.
  const log = logReader(db, ref);
  let state = EMPTY_THREAD;
  for await (const page of log.pages(event.readThrough ?? event.offset - 1)) state = foldThread(state, page);
  return rebuiltPrompt(event, state, log);
}
