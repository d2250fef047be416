import { Command, Option } from 'commander';
import type { ListedSubmission } from '../../features/operations/list.js';
import { SubmissionStatus } from '../../shared/submissions/submission.js';
import { Settlement } from '../../shared/trace/settlement.js';
import { withLedger } from '../session/deploy.js';
import { addOptions, parseCount, storeOptions, type StoreOptions } from '../terminal/options.js';
import { inColumns, printResult, say } from '../terminal/output.js';
import { filterOptions, matchingSubmissions, type FilterOptions } from '../terminal/submission-filter.js';

function cellsOf({
  submissionId,
  acceptedAt,
  agent,
  status,
  settlement,
  retriedBy,
  summary,
}: ListedSubmission) {
  const state = [settlement?.outcome ?? status, settlement?.failure?.code, retriedBy && 'retried'];
  return [submissionId, acceptedAt, agent, state.filter(Boolean).join(', '), summary];
}

export const submissions = addOptions(new Command('submissions'), filterOptions, storeOptions)
  .summary('list Submissions across Threads')
  .description('List Submissions across Threads, newest first.')
  .addOption(new Option('--status <status>', 'only those in this status').choices(SubmissionStatus.options))
  .addOption(new Option('--outcome <outcome>', 'only this outcome').choices(Settlement.shape.outcome.options))
  .option('--limit <count>', 'the most to list', parseCount, 100)
  .action((options: FilterOptions & StoreOptions & { limit: number }) =>
    withLedger(options, async ({ store }) => {
      const found: ListedSubmission[] = [];
      for await (const submission of matchingSubmissions(store, options)) {
        if (found.length === options.limit) {
          say(`These are the latest ${options.limit}. Raise --limit for more.`);
          break;
        }
        found.push(submission);
      }
      printResult(options, { submissions: found }, inColumns(found.map(cellsOf)) || 'No Submission matches.');
    }),
  );
