import { spawnSync } from 'node:child_process';
import { sql } from 'kysely';
import { rawTable } from '../../../store/database/schema.js';

/** Texts are indexed in the background, which changes these columns, and on PostgreSQL the rows' order. */
const withoutIndex = (rows) =>
  rows.map(({ id, tenant, threadId, text }) => ({ id, tenant, threadId, text })).sort((a, b) => a.id - b.id);

/** Usage is counted in the background too. */
const isTotal = (table) => ['daily_usage', 'daily_runs'].includes(table);
const withoutCount = (rows) => rows.map((row) => ({ ...row, isCounted: undefined }));

/** Every row of every table, whichever feature made it, or one tenant's alone. Daily totals are left out. */
export async function everythingIn({ db }, tenant?) {
  const found = {};
  for (const { schema, name } of await db.introspection.getTables()) {
    const { rows } = await sql`select * from ${rawTable({ schema }, name)}`.execute(db);
    const kept = rows.filter((row: any) => tenant === undefined || row.tenant === tenant);
    const steady = { search_texts: withoutIndex, submissions: withoutCount }[name];
    if (kept.length > 0 && !isTotal(name)) found[name] = steady?.(kept) ?? kept;
  }
  return found as Record<string, any[]>;
}

/** The files under a folder whose bytes hold a word. In another process: closing a file here would drop SQLite's locks. */
export function filesHolding(folder, word) {
  const { stdout, error } = spawnSync('grep', ['-rlF', word, folder], { encoding: 'utf8' });
  if (error) throw error;
  return stdout.split('\n').filter(Boolean);
}
