import { sql } from 'kysely';
import { z } from 'zod';
import { invalidField } from '../../shared/errors.js';
import { Key, now } from '../../shared/identity.js';
import type { Database } from '../../store/database/tables.js';
import { ALL_PRINCIPALS, dayOf, USAGE_AMOUNTS } from './tables.js';

const COLUMNS = { day: 'day', agent: 'agentId', model: 'model', principal: 'principalId' } as const;
type Dimension = keyof typeof COLUMNS;
const DIMENSIONS = Object.keys(COLUMNS) as Dimension[];

const MAX_ROWS = 100_000;

const namesIn = (list: string) => [...new Set(list.split(',').map((name) => name.trim()))] as Dimension[];

const Day = z.string().trim().pipe(z.iso.date('Expected a day, such as 2026-03-14'));

export const UsageQuery = z.object({
  by: z
    .string()
    .refine(
      (list) => namesIn(list).every((name) => DIMENSIONS.includes(name)),
      `Expected some of ${DIMENSIONS.join(', ')}, with commas between`,
    )
    .default('day')
    .describe('What to group by: some of `day`, `agent`, `model` and `principal`, with commas between.'),
  from: Day.optional().describe('The first day, in UTC. Default: the first of the month of `to`.'),
  to: Day.optional().describe('The last day. Default: today.'),
  agent: Key.optional(),
  model: Key.optional(),
  principal: Key.optional(),
});

const UsageRow = z.object({
  day: z.string().optional(),
  agent: z.string().optional().describe("Empty for a call outside any Run, such as Remembering's."),
  model: z.string().optional(),
  principal: z.string().optional(),
  calls: z.int(),
  promptTokens: z.int(),
  completionTokens: z.int(),
  cachedTokens: z.int(),
  cacheWriteTokens: z.int(),
  costMicrousd: z.int(),
});

export const UsageReport = z.object({
  from: z.string(),
  to: z.string(),
  by: z.array(z.enum(DIMENSIONS)),
  rows: z.array(UsageRow),
});
export type UsageReport = z.infer<typeof UsageReport>;

/** What model calls used and cost, as far as it has been counted. */
export async function readUsage(
  db: Database,
  tenant: string,
  query: z.output<typeof UsageQuery>,
): Promise<UsageReport> {
  const { to = dayOf(now()), from = `${to.slice(0, 7)}-01`, agent, model, principal } = query;
  if (from > to) throw invalidField('from', `Must not be after the last day, ${to}`);
  const by = namesIn(query.by);
  const isForEach = by.includes('principal') && principal === undefined;
  let sums = db
    .selectFrom('dailyUsage')
    .select(by.map((name) => sql.ref<string>(COLUMNS[name]).as(name)))
    .select(USAGE_AMOUNTS.map((name) => sql<string>`sum(${sql.ref(name)})`.as(name)))
    .where('tenant', '=', tenant)
    .where('principalId', isForEach ? '<>' : '=', principal ?? ALL_PRINCIPALS)
    .where('day', '>=', from)
    .where('day', '<=', to)
    .limit(MAX_ROWS + 1);
  if (agent !== undefined) sums = sums.where('agentId', '=', agent);
  if (model !== undefined) sums = sums.where('model', '=', model);
  for (const name of by) sums = sums.groupBy(COLUMNS[name]).orderBy(COLUMNS[name]);
  const found = await sums.execute();
  if (found.length > MAX_ROWS)
    throw invalidField('by', `That is more than ${MAX_ROWS} rows. Ask for fewer days, or group by less`);
  // PostgreSQL gives a sum as text.
  const rows = found.map((row) => ({
    ...row,
    ...Object.fromEntries(USAGE_AMOUNTS.map((name) => [name, Number(row[name])])),
  }));
  return { from, to, by, rows: rows as unknown as UsageReport['rows'] };
}
