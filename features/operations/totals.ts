import { sql } from 'kysely';
import { behindGuest } from '../../shared/config/guest.js';
import type { TokenUsage } from '../../shared/models/model-call.js';
import type { Database, SubmissionRow } from '../../store/database/tables.js';
import { lockName, type Transaction } from '../../store/store.js';
import {
  ALL_PRINCIPALS,
  dayOf,
  USAGE_AMOUNTS,
  USAGE_KEY,
  type DailyRunsRow,
  type DailyUsageRow,
  type ToolFailureRow,
} from './tables.js';

const ROWS_PER_STATEMENT = 500;

/** Rows to add to a table. Those with the same key are summed first: one statement may change a row only once. */
class Sums<Row extends Record<Amount, number>, Amount extends keyof Row & string> {
  private readonly rows = new Map<string, Row>();

  constructor(
    private readonly table: 'dailyUsage' | 'dailyRuns' | 'toolFailures',
    private readonly key: readonly (keyof Row & string)[],
    private readonly amounts: readonly Amount[],
  ) {}

  add(row: Row): void {
    const id = JSON.stringify(this.key.map((column) => row[column]));
    const earlier = this.rows.get(id);
    const sums = this.amounts.map((name) => [name, row[name] + (earlier?.[name] ?? 0)] as const);
    this.rows.set(id, { ...row, ...Object.fromEntries(sums) });
  }

  async write(db: Database): Promise<void> {
    const added = (name: string) => sql`${sql.id(this.table, name)} + ${sql.id('excluded', name)}`;
    const changes = Object.fromEntries(this.amounts.map((name) => [name, added(name)]));
    const rows = [...this.rows.values()];
    for (let start = 0; start < rows.length; start += ROWS_PER_STATEMENT)
      await db
        .insertInto(this.table)
        .values(rows.slice(start, start + ROWS_PER_STATEMENT) as never)
        .onConflict((conflict) => conflict.columns(this.key as never).doUpdateSet(changes))
        .execute();
  }
}

export interface ModelUse {
  tenant: string;
  principalId: string;
  agentId: string;
  at: string;
  model: string | null;
  usage: TokenUsage | null;
  costMicrousd: number;
}

const DURATION_STEP = 1.05;

/** Rounds down by at most 5%, so that a day has few different durations. */
function roundedDuration(ms: number): number {
  if (ms < 1) return 0;
  return Math.floor(DURATION_STEP ** Math.floor(Math.log(ms) / Math.log(DURATION_STEP)));
}

type Ended = Pick<
  SubmissionRow,
  'tenant' | 'agentId' | 'acceptedAt' | 'outcome' | 'failureCode' | 'durationMs'
>;

/** One transaction at a time changes a tenant's totals, so that no two wait for each other's rows. */
export const lockTotals = (tx: Transaction, tenant: string) => lockName(tx, 'totals', tenant);

/** What one transaction adds to the totals. */
export class Totals {
  readonly usage = new Sums<DailyUsageRow, (typeof USAGE_AMOUNTS)[number]>(
    'dailyUsage',
    USAGE_KEY,
    USAGE_AMOUNTS,
  );
  private readonly runs = new Sums<DailyRunsRow, 'runs'>(
    'dailyRuns',
    ['tenant', 'day', 'agentId', 'outcome', 'failureCode', 'durationMs'],
    ['runs'],
  );
  readonly toolFailures = new Sums<ToolFailureRow, 'calls'>(
    'toolFailures',
    ['tenant', 'tool', 'acceptedAt', 'submissionId'],
    ['calls'],
  );

  addModelUse({ tenant, principalId, agentId, at, model, usage, costMicrousd }: ModelUse): void {
    const row = {
      tenant,
      day: dayOf(at),
      agentId,
      model: model ?? '',
      calls: 1,
      promptTokens: usage?.promptTokens ?? 0,
      completionTokens: usage?.completionTokens ?? 0,
      cachedTokens: usage?.cachedTokens ?? 0,
      cacheWriteTokens: usage?.cacheWriteTokens ?? 0,
      costMicrousd,
    };
    this.usage.add({ ...row, principalId: behindGuest(principalId) });
    this.usage.add({ ...row, principalId: ALL_PRINCIPALS });
  }

  addRun({ tenant, agentId, acceptedAt, outcome, failureCode, durationMs }: Ended): void {
    if (!outcome) return;
    this.runs.add({
      tenant,
      day: dayOf(acceptedAt),
      agentId,
      outcome,
      failureCode: failureCode ?? '',
      durationMs: roundedDuration(Number(durationMs)),
      runs: 1,
    });
  }

  /** The transaction must have called `lockTotals`. */
  async write(db: Database): Promise<void> {
    for (const sums of [this.usage, this.runs, this.toolFailures]) await sums.write(db);
  }
}

/** Counts a model call that belongs to no Run, and so to no agent. */
export async function addUseOutsideRun(tx: Transaction, use: Omit<ModelUse, 'agentId'>): Promise<void> {
  const totals = new Totals();
  totals.addModelUse({ ...use, agentId: '' });
  await lockTotals(tx, use.tenant);
  await totals.write(tx.db);
}
