import { Command } from 'commander';
import type { Finding } from '../doctor/finding.js';
import { EXIT } from '../terminal/exit-codes.js';
import { addOptions, projectOptions, type ProjectOptions } from '../terminal/options.js';
import { count, print, printResult } from '../terminal/output.js';

export const doctor = addOptions(new Command('doctor'), projectOptions)
  .summary('check the config, the database, Temporal and each model')
  .description(
    'Check the config, the database and Temporal, then try each model with a Tool Call, structured output and ' +
      'prompt caching. That is about 20,000 tokens a model. It runs none of your tools, and migrates nothing.',
  )
  .option('--no-models', 'call no model')
  .action(async (options: ProjectOptions & { models: boolean }) => {
    const { examine } = await import('../doctor/examine.js');
    const checks: Finding[] = [];
    for await (const finding of examine(options)) {
      checks.push(finding);
      if (!options.json) print(`${finding.status.padEnd(8)}${finding.subject}: ${finding.detail}`);
    }
    const failures = checks.filter(({ status }) => status === 'failed').length;
    printResult(options, { checks }, `\n${failures === 0 ? 'No check' : count(failures, 'check')} failed.`);
    if (failures > 0) process.exitCode = EXIT.failed;
  });
