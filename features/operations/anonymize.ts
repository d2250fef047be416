import type { Store } from '../../store/store.js';
import { ERASED_PRINCIPAL } from './tables.js';
import { lockTotals, Totals } from './totals.js';

/** Moves what has been counted for a principal to a shared id, so that every sum stays. Returns whether there was any. */
export function anonymizeUsage(store: Store, tenant: string, principalId: string): Promise<boolean> {
  return store.write('anonymize_usage', async (tx) => {
    await lockTotals(tx, tenant);
    const rows = await tx.db
      .deleteFrom('dailyUsage')
      .where((eb) => eb.and({ tenant, principalId }))
      .returningAll()
      .execute();
    const totals = new Totals();
    // PostgreSQL gives a bigint as text.
    for (const row of rows)
      totals.usage.add({ ...row, calls: Number(row.calls), principalId: ERASED_PRINCIPAL });
    await totals.write(tx.db);
    return rows.length > 0;
  });
}
