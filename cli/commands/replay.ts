import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { messageOf, PerdureError } from '../../shared/errors.js';
import type { ReplayOptions } from '../../workers/replay/comparing/options.js';
import type { ReplayReport } from '../../workers/replay/report/types.js';
import { withSession, type Session } from '../session/session.js';
import { EXIT } from '../terminal/exit-codes.js';
import { addOptions, parseCount, storeOptions, type StoreOptions } from '../terminal/options.js';
import { printResult, say } from '../terminal/output.js';
import { stopSignal } from '../terminal/stop-signal.js';
import { parseTime } from '../terminal/submission-filter.js';

interface Options
  extends
    StoreOptions,
    Pick<ReplayOptions, 'liveReads' | 'providerTools' | 'ignore' | 'strict' | 'repeat' | 'parallel'> {
  agent?: string;
  since?: string;
  limit?: number;
  recorded?: boolean;
  maxCost?: number;
  junit?: string;
  html?: string;
  quiet?: boolean;
}

const DEFAULT_LIMIT = 100;

/** Gives micro-USD. */
function parseDollars(text: string): number {
  const amount = Number(/^\$?(\d*\.?\d+)$/.exec(text.trim())?.[1]);
  if (amount > 0) return Math.ceil(amount * 1e6);
  throw new InvalidArgumentError('Give US dollars above zero, such as 5 or 0.50.');
}

const addToList = (text: string, list: string[] = []) => [
  ...list,
  ...text.split(',').filter((each) => each.trim()),
];

async function sourcesOf(paths: string[], session: Session, { tenant, agent, since, limit }: Options) {
  const choosesStored = [agent, since, limit].some((each) => each !== undefined);
  if (choosesStored === paths.length > 0)
    throw new PerdureError(
      'invalid_input',
      'Name export files or folders, or else choose stored Threads with --agent, --since or --limit.',
    );
  if (!choosesStored) return paths;
  const { storedThreads } = await import('../session/stored-threads.js');
  return storedThreads(session, { tenant, agent, since, limit: limit ?? DEFAULT_LIMIT });
}

/** A report holds customers' conversations, so a new file is private to its user. */
async function save(path: string, text: string): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text, { mode: 0o600 });
  } catch (cause) {
    throw new PerdureError('invalid_input', `Cannot write ${path}: ${messageOf(cause)}`, { cause });
  }
}

function exitCodeOf({ counts, threads }: ReplayReport): number {
  if (counts.different + counts.flaky > 0) return EXIT.failed;
  if (threads.some(({ reason }) => reason?.code === 'unavailable')) return EXIT.unavailable;
  if (counts.error > 0) return EXIT.refused;
  return counts.skipped > 0 ? EXIT.unsettled : EXIT.ok;
}

async function replayAndReport(paths: string[], options: Options, session: Session): Promise<void> {
  const { replay } = await import('../../workers/replay/replay.js');
  const { formatReplay } = await import('../../workers/replay/report/format.js');
  const { dollars } = await import('../../workers/replay/report/words.js');
  const { liveReads, providerTools, ignore, strict, repeat, parallel, junit, html } = options;
  const sources = await sourcesOf(paths, session, options);
  // Before any model is paid. It also keeps an earlier report from passing for this one's.
  for (const path of [junit, html]) if (path) await save(path, '');
  const report = await replay(session.config, sources, {
    model: options.recorded ? 'recorded' : 'live',
    liveReads,
    providerTools,
    ignore,
    strict,
    repeat,
    parallel,
    maxCostMicrousd: options.maxCost,
    logger: session.logger,
    signal: stopSignal(),
    onProgress({ status, source }, { done, total, spentMicrousd }) {
      const spent = spentMicrousd > 0 ? `, ${dollars(spentMicrousd)}` : '';
      if (!options.quiet && status !== 'skipped') say(`[${done}/${total}${spent}] ${status}: ${source}`);
    },
  });
  const threads = report.threads.map(({ conversation, ...thread }) => thread);
  printResult(options, { ...report, threads }, formatReplay(report));
  if (junit) await save(junit, formatReplay(report, 'junit'));
  if (html) await save(html, formatReplay(report, 'html'));
  process.exitCode = exitCodeOf(report);
}

export const replayCommand = addOptions(new Command('replay'), storeOptions)
  .summary("run recorded Threads against today's config, with no effects")
  .description(
    "Run the inputs of recorded Threads against today's config. Tools' results come from the recording, so no " +
      'handler with effects runs, and nothing is written to the database. Exits 1 if a Thread differs.',
  )
  .argument('[exports...]', 'files made by `perdure export`, or folders of them')
  .option('--agent <id>', 'in place of files: the stored Threads of this agent')
  .option(
    '--since <time>',
    'in place of files: the stored Threads opened since: 7d, 2026-03-14 (in UTC) or 2026-03-14T09:30Z',
    parseTime,
  )
  .option('--limit <count>', `the most stored Threads, newest first (default: ${DEFAULT_LIMIT})`, parseCount)
  .option(
    '--recorded',
    'give the recorded replies in place of the model, and compare the requests; needs no key',
  )
  .option('--live-reads', 'run a readonly tool for a call that the recording lacks')
  .option(
    '--provider-tools <names>',
    "the provider's own tools that the model may use (default: none)",
    addToList,
  )
  .option('--ignore <paths>', 'values that may differ, such as send_email.body,output.summary', addToList)
  .option('--strict', 'count other wording, and other reads, as differences')
  .option('--repeat <count>', 'try each Thread this often, to show which are flaky (default: 1)', parseCount)
  .option('--parallel <count>', 'tries at once (default: 4)', parseCount)
  .option('--max-cost <dollars>', 'start no model call once this much is spent (default: 10)', parseDollars)
  .option('--junit <file>', 'write a JUnit XML report')
  .option('--html <file>', 'write a page with the conversations side by side')
  .option('-q, --quiet', 'show no progress')
  .action((paths: string[], options: Options) =>
    withSession(options, (session) => replayAndReport(paths, options, session)),
  );
