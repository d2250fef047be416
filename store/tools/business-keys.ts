import { now } from '../../shared/identity.js';
import type { ToolResult } from '../../shared/trace/events.js';
import type { BusinessKeyRow } from '../database/tables.js';
import type { LockedThread } from '../threads/locked-thread.js';

/** Takes a business key for a call. Returns the earlier call that holds it instead, if there is one. */
export async function claimBusinessKey(
  { db, ref: { tenant } }: LockedThread,
  claim: Pick<BusinessKeyRow, 'id' | 'callId' | 'deadline'>,
): Promise<BusinessKeyRow | null> {
  // An update that changes nothing still locks the row and returns it, in one statement.
  const holder = await db
    .insertInto('businessKeys')
    .values({ ...claim, tenant, result: null })
    .onConflict((conflict) => conflict.columns(['tenant', 'id']).doUpdateSet({ id: claim.id }))
    .returningAll()
    .executeTakeFirstOrThrow();
  return holder.callId === claim.callId ? null : holder;
}

/** Keeps a call's result under its key, or with null frees the key, because nothing happened. */
export async function closeBusinessKey({ db, ref }: LockedThread, callId: string, result: ToolResult | null) {
  const query = result
    ? db
        .updateTable('businessKeys')
        .set({ result: JSON.stringify(result) })
        .where('tenant', '=', ref.tenant)
        .where('callId', '=', callId)
    : db.deleteFrom('businessKeys').where('tenant', '=', ref.tenant).where('callId', '=', callId);
  await query.execute();
}

/** Stops other calls from waiting for this one: they are told of the open uncertainty at once. */
export async function markKeyUncertain({ db, ref }: LockedThread, callId: string): Promise<void> {
  await db
    .updateTable('businessKeys')
    .set({ deadline: now() })
    .where('tenant', '=', ref.tenant)
    .where('callId', '=', callId)
    .execute();
}
