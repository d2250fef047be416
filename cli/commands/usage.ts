import { Command, Option } from 'commander';
import { catchUp } from '../../features/operations/count.js';
import { usageCsv } from '../../features/operations/csv.js';
import { readUsage, UsageQuery, type UsageReport } from '../../features/operations/usage.js';
import { parseInput } from '../../shared/errors.js';
import { withLedger } from '../session/deploy.js';
import { addOptions, storeOptions, type StoreOptions } from '../terminal/options.js';
import { inColumns, printResult } from '../terminal/output.js';

function describe({ from, to, by, rows }: UsageReport): string {
  if (rows.length === 0) return `No model was called from ${from} to ${to}.`;
  const lines = rows.map((row) => [
    ...by.map((name) => row[name] ?? ''),
    ...[row.calls, row.promptTokens, row.completionTokens].map(String),
    `$${(row.costMicrousd / 1e6).toFixed(6)}`,
  ]);
  return inColumns([[...by, 'calls', 'tokens in', 'tokens out', 'cost'], ...lines]);
}

export const usage = addOptions(new Command('usage'), storeOptions)
  .summary('print tokens and cost')
  .description('Print what model calls used and cost. Days are those of UTC.')
  .option('--by <list>', 'group by some of day,agent,model,principal', 'day')
  .option('--from <day>', 'the first day, such as 2026-03-01 (default: the first of the month)')
  .option('--to <day>', 'the last day (default: today)')
  .option('--agent <id>', "only this agent's")
  .option('--model <id>', "only this model's")
  .option('--principal <id>', "only this principal's")
  .addOption(new Option('--csv', 'print CSV, for a spreadsheet').conflicts('json'))
  .action((options: StoreOptions & { csv?: boolean }) => {
    const query = parseInput(UsageQuery, options);
    return withLedger(options, async ({ store }) => {
      await catchUp(store, options.tenant);
      const report = await readUsage(store.db, options.tenant, query);
      if (options.csv) process.stdout.write(usageCsv(report));
      else printResult(options, report, describe(report));
    });
  });
