import { expect, test } from '@jest/globals';
import { sql } from 'kysely';
import { compiledOnce } from '../../store/database/compiled-once.js';
import { connect } from '../../store/database/connect.js';

test('a query keeps its columns apart when the next release adds one to its table', async () => {
  const db: any = await connect('file::memory:');
  await sql`create table orders as select 'A-1' as id`.execute(db);
  const read = compiledOnce((on: any, { id }: any) =>
    on.selectFrom('orders').selectAll().select(sql.lit(7).as('lastPosition')).where('id', '=', id),
  );
  expect((await read(db, { id: 'A-1' })).rows).toEqual([{ id: 'A-1', lastPosition: 7 }]);
  await sql`alter table orders add column paid_at text`.execute(db);
  expect((await read(db, { id: 'A-1' })).rows).toEqual([{ id: 'A-1', paidAt: null, lastPosition: 7 }]);
  await db.destroy();
});
