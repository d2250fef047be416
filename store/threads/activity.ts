import { now } from '../../shared/identity.js';
import type { LockedThread } from './locked-thread.js';

/** Moves a Thread to the top of the lists that are ordered by activity. */
export async function markActive({ db, row }: LockedThread): Promise<void> {
  await db
    .updateTable('threads')
    .set({ activeAt: now() })
    .where('tenant', '=', row.tenant)
    .where('id', '=', row.id)
    .execute();
}
