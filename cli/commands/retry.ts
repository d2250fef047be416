import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import { retrySubmission } from '../../features/operations/retry.js';
import { mayHaveCallers } from '../../features/workflows/index.js';
import { PerdureError } from '../../shared/errors.js';
import type { Principal } from '../../shared/identity.js';
import type { Receipt } from '../../shared/submissions/submission.js';
import type { Backend } from '../../store/backend.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import { untilDevIsCurrent } from '../session/dev-notice.js';
import { withLedger } from '../session/deploy.js';
import { EXIT } from '../terminal/exit-codes.js';
import { addOptions, callerOptions, type CallerOptions } from '../terminal/options.js';
import { count, print, printResult } from '../terminal/output.js';
import { filterOptions, matchingSubmissions, type FilterOptions } from '../terminal/submission-filter.js';

interface Options extends FilterOptions, CallerOptions {
  rate: number;
  dryRun?: boolean;
}

type Result = { submissionId: string } & ({ retry: Receipt } | { refused: string });

function parseRate(text: string): number {
  if (Number(text) >= 0.01 && Number(text) <= 1000) return Number(text);
  throw new InvalidArgumentError('Give a number from 0.01 to 1000.');
}

/** Read whole before the first retry, so that one that fails again is not among them. Oldest first. */
async function chooseFailed({ store }: Backend, options: Options): Promise<string[]> {
  const ids: string[] = [];
  for await (const found of matchingSubmissions(store, { ...options, outcome: 'failed' })) {
    const wasReported = found.isSubagent || mayHaveCallers(found.submissionId);
    if (!found.retriedBy && !wasReported && !found.settlement?.joinedTo) ids.push(found.submissionId);
  }
  return ids.reverse();
}

async function retryOne(backend: Backend, { tenant, as }: Options, submissionId: string): Promise<Result> {
  try {
    // The command line has no roles or claims of its own to run with, so the stored ones stand even for `--as`.
    const { principalId, principal } = await getSubmission(backend.store.db, { tenant, runId: submissionId });
    const caller = {
      tenant,
      principal: as === principalId ? (JSON.parse(principal) as Principal) : { id: as },
    };
    return { submissionId, retry: await retrySubmission(backend, caller, submissionId) };
  } catch (error) {
    if (!(error instanceof PerdureError) || error.code === 'unavailable') throw error;
    return { submissionId, refused: error.message };
  }
}

const describe = (result: Result) =>
  'retry' in result
    ? `${result.submissionId} goes on as ${result.retry.submissionId}.`
    : `${result.submissionId}: ${result.refused}`;

async function retryAll(backend: Backend, options: Options, ids: string[]): Promise<void> {
  const results: Result[] = [];
  for (const id of ids) {
    if ('retry' in (results.at(-1) ?? {})) await sleep(1000 / options.rate);
    const result = await retryOne(backend, options, id);
    results.push(result);
    if (!options.json) print(describe(result));
  }
  const refused = results.filter((result) => 'refused' in result).length;
  printResult(
    options,
    { results },
    `Retried ${count(ids.length - refused, 'Submission')}. Refused ${refused}.`,
  );
  if (refused > 0) process.exitCode = EXIT.refused;
}

function checkChoice(named: string[], { since, until, code, agent, failedTool }: Options): void {
  if (named.length === 0 && !since)
    throw new PerdureError(
      'invalid_input',
      'Name Submissions, or say how far back to go, as with --since 24h',
    );
  if (named.length > 0 && (since ?? until ?? code ?? agent ?? failedTool) !== undefined)
    throw new PerdureError('invalid_input', 'Give either ids or filters, not both');
}

export const retry = addOptions(new Command('retry'), filterOptions, callerOptions)
  .summary('retry failed Submissions')
  .description(
    'Go on from where failed Runs stopped, oldest first, each as its own principal. Running it again retries none twice.',
  )
  .argument('[submissions...]', 'their ids (default: all that failed and fit the filters; needs --since)')
  .option('--rate <number>', 'the most to start in a second', parseRate, 2)
  .option('--dry-run', 'only print their ids')
  .action((named: string[], options: Options) => {
    checkChoice(named, options);
    return withLedger(options, async (deployment) => {
      await untilDevIsCurrent(options.dataDir);
      const ids = named.length > 0 ? [...new Set(named)] : await chooseFailed(deployment, options);
      if (!options.dryRun) return retryAll(deployment, options, ids);
      printResult(options, { submissionIds: ids }, ids.join('\n') || 'No Submission matches.');
    });
  });
