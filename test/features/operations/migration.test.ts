import { expect, test } from '@jest/globals';
import { catchUp } from '../../../features/operations/count.js';
import { readUsage } from '../../../features/operations/usage.js';
import { connect, engineOf } from '../../../store/database/connect.js';
import { inSchema } from '../../../store/database/schema.js';
import { runReports } from '../../../store/migrations/021-run-reports.js';
import { MIGRATIONS } from '../../../store/migrations/list.js';
import { migrate } from '../../../store/migrations/migrate.js';
import { Store } from '../../../store/store.js';
import { restore } from '../../stored/fixtures.js';
import { newDatabase } from '../../support/stack.js';

const AWKWARD = { output: 'NUL \0, half \ud83d, C:\\users "outcome":"aborted"', outcome: 'completed' };

test("release 0.1.0's Submissions can be found by their Settlements, and its usage is counted", async () => {
  const { url, remove } = await newDatabase();
  await restore('0.1.0', url);
  const connection = await connect(url);
  const earlier = MIGRATIONS.slice(0, MIGRATIONS.indexOf(runReports));
  const { schema } = await migrate(connection, earlier, { engine: engineOf(url), runtime: 'durable' });
  const old = inSchema(connection, schema);
  const settled = (db) =>
    db.selectFrom('submissions').selectAll().where('settledAt', 'is not', null).execute();
  const [first] = await settled(old);
  await old
    .updateTable('submissions')
    .set({ settlement: JSON.stringify(AWKWARD) })
    .where('id', '=', first.id)
    .execute();
  await connection.destroy();

  const store = await Store.open({ url });
  try {
    const rows = await settled(store.db);
    expect(rows.map((row) => [row.outcome, row.failureCode, Number(row.durationMs)])).toEqual(
      rows.map(({ settlement, settledAt, acceptedAt }) => {
        const { outcome, failure } = JSON.parse(settlement);
        return [outcome, failure?.code ?? null, Date.parse(settledAt) - Date.parse(acceptedAt)];
      }),
    );
    expect(rows.some(({ failureCode }) => failureCode)).toBe(true);

    await catchUp(store, 'default');
    const { rows: byAgent } = await readUsage(store.db, 'default', {
      by: 'agent',
      from: '2020-01-01',
      to: '2100-01-01',
    });
    const turns = rows.reduce((sum, row) => sum + (JSON.parse(row.settlement).usage?.turns ?? 0), 0);
    expect(turns).toBeGreaterThan(10);
    expect(byAgent.reduce((sum, { calls }) => sum + calls, 0)).toBeGreaterThanOrEqual(turns);
  } finally {
    await store.close();
    remove();
  }
});
