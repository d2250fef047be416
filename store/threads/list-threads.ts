import { z } from 'zod';
import type { Database, ThreadRow } from '../database/tables.js';
import { getThread } from './thread-log.js';

export const ThreadView = z.object({
  id: z.string(),
  agent: z.string(),
  /** The Submission that holds the lane. */
  activeSubmissionId: z.string().nullable(),
  lastOffset: z.int(),
  createdAt: z.string(),
  updatedAt: z.string(),
});
export type ThreadView = z.infer<typeof ThreadView>;

export const threadView = ({
  id,
  agentId,
  laneHolder,
  lastOffset,
  createdAt,
  updatedAt,
}: ThreadRow): ThreadView => ({
  ...{ id, agent: agentId, activeSubmissionId: laneHolder, lastOffset, createdAt, updatedAt },
});

export interface ThreadFilter {
  agent?: string;
  /** The id of the last Thread of the page before. */
  after?: string;
  limit: number;
}

/** A tenant's Threads, newest first. */
export async function listThreads(
  db: Database,
  tenant: string,
  { agent, after, limit }: ThreadFilter,
): Promise<ThreadView[]> {
  let query = db.selectFrom('threads').selectAll().where('tenant', '=', tenant);
  if (agent !== undefined) query = query.where('agentId', '=', agent);
  if (after !== undefined) {
    const { createdAt } = await getThread(db, { tenant, threadId: after });
    query = query.where((eb) => eb(eb.refTuple('createdAt', 'id'), '<', eb.tuple(createdAt, after)));
  }
  return (await query.orderBy('createdAt', 'desc').orderBy('id', 'desc').limit(limit).execute()).map(
    threadView,
  );
}
