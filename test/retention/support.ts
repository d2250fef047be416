import { sql } from 'kysely';

/** Every row of every table, whichever feature made it, or one tenant's alone. */
export async function everythingIn({ db }, tenant?) {
  const found = {};
  for (const { name } of await db.introspection.getTables()) {
    const { rows } = await sql`select * from ${sql.table(name)}`.execute(db);
    const kept = rows.filter((row: any) => tenant === undefined || row.tenant === tenant);
    if (kept.length > 0) found[name] = kept;
  }
  return found as Record<string, any[]>;
}
