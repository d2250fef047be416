import { sql } from 'kysely';
import { z } from 'zod';
import { invalidField } from '../../shared/errors.js';
import { Key } from '../../shared/identity.js';
import { SubmissionStatus, SubmissionView } from '../../shared/submissions/submission.js';
import { Settlement } from '../../shared/trace/settlement.js';
import { ByTime, cursorAt, placeOf } from '../../store/database/page-cursor.js';
import { inPieces } from '../../store/database/pieces.js';
import type { Database, SubmissionRow } from '../../store/database/tables.js';
import { getSubmission, selectSubmissionsOf, settlementOf } from '../../store/submissions/ledger.js';
import { viewOf } from '../../store/submissions/view.js';

export const Instant = z
  .string()
  .trim()
  // In a URL, the plus of an offset that was not escaped arrives as a space.
  .transform((text) => text.replace(/ (?=\d\d:\d\d$)/, '+'))
  .pipe(
    z.union(
      [z.iso.date(), z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })],
      'Expected a day, or a time with its zone, such as 2026-03-14 or 2026-03-14T09:30:00Z',
    ),
  )
  .transform((text) => new Date(text).toISOString());

export const SubmissionFilter = z.object({
  status: SubmissionStatus.optional(),
  outcome: Settlement.shape.outcome.optional(),
  code: Key.optional().describe("The failure's code."),
  agent: Key.optional(),
  since: Instant.optional().describe('Accepted at or after this time, or the start of this day in UTC.'),
  until: Instant.optional().describe('Accepted before it.'),
  failedTool: Key.optional().describe('A call of this tool failed in its Run.'),
  minDurationMs: z.coerce
    .number()
    .int()
    .min(0)
    .optional()
    .describe('It took at least so long. Needs `since`.'),
});
export type SubmissionFilter = z.output<typeof SubmissionFilter>;

export const ListedSubmission = SubmissionView.omit({ blockedBy: true, modelWait: true }).extend({
  principalId: z.string(),
  summary: z.string().describe('The start of its input. Empty with `temporal.previews: false`.'),
  isSubagent: z.boolean(),
  settlement: Settlement.omit({ output: true, citations: true, disposition: true }).optional(),
});
export type ListedSubmission = z.infer<typeof ListedSubmission>;

const withoutAnswer = ({
  output: _output,
  citations: _citations,
  disposition: _disposition,
  ...rest
}: Settlement) => rest;

function listed(row: SubmissionRow): ListedSubmission {
  const settlement = settlementOf(row);
  return {
    ...viewOf(row, null),
    principalId: row.principalId,
    summary: row.summary,
    isSubagent: Boolean(row.link),
    settlement: settlement && withoutAnswer(settlement),
  };
}

/**
 * The rows that fit a filter, and the columns that give their order. One field leads to an index that has that order.
 * The others are compared as expressions, or a planner with no statistics could pick the index that excludes least.
 */
function matching(db: Database, tenant: string, filter: SubmissionFilter) {
  const { status, outcome, code, agent, failedTool, minDurationMs } = filter;
  const isOpen = status !== undefined && status !== 'settled';
  const rarestFirst = [
    ['status', isOpen ? status : undefined],
    ['failureCode', code],
    ['outcome', outcome === 'completed' ? undefined : outcome],
    ['agentId', agent],
    ['outcome', outcome === 'completed' ? outcome : undefined],
  ] as const;
  let rows = db.selectFrom('submissions').where('submissions.tenant', '=', tenant);
  let isLed = failedTool !== undefined;
  for (const [name, value] of rarestFirst) {
    if (value === undefined) continue;
    const column = sql.ref(`submissions.${name}`);
    rows = rows.where(isLed ? sql`${column} || ''` : column, '=', value);
    isLed = true;
  }
  if (isOpen) rows = rows.where('outcome', 'is', null);
  if (status === 'settled') rows = rows.where('settledAt', 'is not', null);
  if (minDurationMs !== undefined) rows = rows.where('durationMs', '>=', minDurationMs);
  if (failedTool === undefined) return { rows, time: sql.ref('acceptedAt'), id: sql.ref('id') };
  const failures = rows
    .innerJoin('toolFailures', (join) =>
      join.on('toolFailures.tenant', '=', tenant).onRef('toolFailures.submissionId', '=', 'submissions.id'),
    )
    .where('tool', '=', failedTool);
  return {
    rows: failures as unknown as typeof rows,
    time: sql.ref('toolFailures.acceptedAt'),
    id: sql.ref('toolFailures.submissionId'),
  };
}

/** A page of a tenant's Submissions, newest first. */
export async function listSubmissions(
  db: Database,
  tenant: string,
  { after, limit, ...filter }: SubmissionFilter & { after?: string; limit: number },
): Promise<{ submissions: ListedSubmission[]; next: string | null }> {
  const { since, until, minDurationMs } = filter;
  if (minDurationMs !== undefined && !since) throw invalidField('minDurationMs', 'Needs `since` as well');
  const { rows, time, id } = matching(db, tenant, filter);
  let page = rows.select('submissions.id').orderBy(time, 'desc').orderBy(id, 'desc').limit(limit);
  if (since) page = page.where(time, '>=', since);
  if (until) page = page.where(time, '<', until);
  if (after !== undefined) {
    const lookUp = async (runId: string) => (await getSubmission(db, { tenant, runId })).acceptedAt;
    const place = await placeOf(after, ByTime, lookUp);
    page = page.where(sql`(${time}, ${id})`, '<', sql`(${sql.join(place)})`);
  }
  const places = await page.select('submissions.acceptedAt').execute();
  if (places.length === 0) return { submissions: [], next: null };

  const ids = places.map((place) => place.id);
  const views = new Map<string, ListedSubmission>();
  const whole = selectSubmissionsOf(db, tenant).where('id', 'in', ids);
  for await (const piece of inPieces(whole, { key: 'id', large: 'settlement' }))
    for (const row of piece) views.set(row.id, listed(row));
  const last = places[limit - 1];
  return {
    submissions: ids.flatMap((each) => views.get(each) ?? []),
    next: last ? cursorAt(last.acceptedAt, last.id) : null,
  };
}
