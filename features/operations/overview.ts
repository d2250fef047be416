import { sql } from 'kysely';
import { z } from 'zod';
import { groupBy, sum } from '../../shared/collections.js';
import { fromNow, Key } from '../../shared/identity.js';
import { SubmissionStatus } from '../../shared/submissions/submission.js';
import type { Database } from '../../store/database/tables.js';
import { dayOf } from './tables.js';
import { readUsage } from './usage.js';

const DAY_MS = 86_400_000;
const MOST_NAMED = 10;

export const OverviewQuery = z.object({
  days: z.coerce.number().int().min(1).max(90).default(14).describe('How many days in UTC, ending today.'),
  agent: Key.optional(),
});

const Percentile = z.int().nullable().describe('Of completed Submissions, rounded down by up to 5%.');

export const Overview = z.object({
  days: z.array(
    z.object({
      day: z.string(),
      completed: z.int(),
      failed: z.int(),
      aborted: z.int(),
      medianMs: Percentile,
      p95Ms: Percentile,
      tokens: z.int(),
      costMicrousd: z.int(),
    }),
  ),
  failures: z.array(z.object({ code: z.string(), runs: z.int() })).describe('The ten most common.'),
  failingTools: z.array(z.object({ tool: z.string(), calls: z.int(), runs: z.int() })).describe('The same.'),
  unsettled: z.array(z.object({ status: SubmissionStatus, runs: z.int(), oldest: z.string() })),
});
export type Overview = z.infer<typeof Overview>;

interface Scope {
  tenant: string;
  from: string;
  agent?: string;
}

const countRows = sql<string>`count(*)`;
const runsIn = (rows: { runs: string }[]) => sum(rows.map(({ runs }) => Number(runs)));

/** By day, shortest first. */
const readEndings = (db: Database, { tenant, from, agent }: Scope) =>
  db
    .selectFrom('dailyRuns')
    .select(['day', 'outcome', 'failureCode', 'durationMs', sql<string>`sum(runs)`.as('runs')])
    .where((eb) => eb.and({ tenant, agentId: agent }))
    .where('day', '>=', from)
    .groupBy(['day', 'outcome', 'failureCode', 'durationMs'])
    .orderBy('durationMs')
    .execute();

type Endings = Awaited<ReturnType<typeof readEndings>>;

function percentile(endings: Endings, share: number): number | null {
  let left = Math.ceil(runsIn(endings) * share);
  for (const { durationMs, runs } of endings) {
    left -= Number(runs);
    if (left <= 0) return Number(durationMs);
  }
  return null;
}

function commonFailures(endings: Endings): Overview['failures'] {
  const failed = endings.filter(({ outcome }) => outcome === 'failed');
  return [...groupBy(failed, ({ failureCode }) => failureCode)]
    .map(([code, rows]) => ({ code, runs: runsIn(rows) }))
    .sort((a, b) => b.runs - a.runs || a.code.localeCompare(b.code))
    .slice(0, MOST_NAMED);
}

async function readFailingTools(db: Database, { tenant, from, agent }: Scope) {
  const rows = await db
    .selectFrom('toolFailures')
    .select(['tool', sql<string>`sum(calls)`.as('calls'), countRows.as('runs')])
    .where((eb) => eb.and({ tenant, agentId: agent }))
    .where('acceptedAt', '>=', from)
    .groupBy('tool')
    .orderBy('runs', 'desc')
    .orderBy('tool')
    .limit(MOST_NAMED)
    .execute();
  return rows.map(({ tool, calls, runs }) => ({ tool, calls: Number(calls), runs: Number(runs) }));
}

async function readUnsettled(db: Database, { tenant, agent }: Scope) {
  const open = SubmissionStatus.options.filter((status) => status !== 'settled');
  const rows = await db
    .selectFrom('submissions')
    .select(['status', countRows.as('runs'), sql<string>`min(accepted_at)`.as('oldest')])
    .where('tenant', '=', tenant)
    .where('outcome', 'is', null)
    .where('status', 'in', open)
    // As an expression, so that the index of all of the agent's Submissions is not read.
    .$if(agent !== undefined, (query) => query.where(sql`agent_id || ''`, '=', agent))
    .groupBy('status')
    .orderBy('status')
    .execute();
  return rows.map((row) => ({ ...row, runs: Number(row.runs) }));
}

/** How a tenant's Runs have gone, as far as they have been counted. Each belongs to the day that it was accepted on. */
export async function readOverview(
  db: Database,
  tenant: string,
  query: z.output<typeof OverviewQuery>,
): Promise<Overview> {
  const days = Array.from({ length: query.days }, (_, back) => dayOf(fromNow(-back * DAY_MS))).reverse();
  const scope = { tenant, from: days[0]!, agent: query.agent };
  const endings = await readEndings(db, scope);
  const byDay = groupBy(endings, ({ day }) => day);
  const usage = await readUsage(db, tenant, { ...scope, by: 'day' });
  return {
    days: days.map((day) => {
      const ended = groupBy(byDay.get(day) ?? [], ({ outcome }) => outcome);
      const completed = ended.get('completed') ?? [];
      const used = usage.rows.find((row) => row.day === day);
      return {
        day,
        completed: runsIn(completed),
        failed: runsIn(ended.get('failed') ?? []),
        aborted: runsIn(ended.get('aborted') ?? []),
        medianMs: percentile(completed, 0.5),
        p95Ms: percentile(completed, 0.95),
        tokens: used ? used.promptTokens + used.completionTokens : 0,
        costMicrousd: used?.costMicrousd ?? 0,
      };
    }),
    failures: commonFailures(endings),
    failingTools: await readFailingTools(db, scope),
    unsettled: await readUnsettled(db, scope),
  };
}
