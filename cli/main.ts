#!/usr/bin/env node
import { CommanderError } from 'commander';
import { messageOf, PerdureError } from '../shared/errors.js';
import { loadEnvFile } from './session/env-file.js';
import { EXIT, exitCodeOf } from './terminal/exit-codes.js';
import { exitOnceWritten, ignoreClosedOutput, oneLine, print, say } from './terminal/output.js';
import { program } from './program.js';

function reportError(error: unknown): number {
  if (error instanceof CommanderError) {
    if (error.exitCode === 0) return EXIT.ok;
    if (error.code === 'commander.help') return EXIT.refused;
    const advice =
      error.code === 'commander.excessArguments' ? ' Put quotes around text that has spaces.' : '';
    return reportError(new PerdureError('invalid_input', error.message.replace(/^error: /, '') + advice));
  }
  const message = oneLine(messageOf(error));
  say(`perdure: ${message}`);
  if (process.env.PERDURE_LOG_LEVEL === 'debug') console.error(error);
  if (process.argv.includes('--json')) {
    print(
      JSON.stringify({ error: { code: error instanceof PerdureError ? error.code : 'internal', message } }),
    );
  }
  return error instanceof PerdureError ? exitCodeOf(error) : EXIT.failed;
}

ignoreClosedOutput();

try {
  loadEnvFile();
  // A line such as `PORT=` sets nothing, but Commander would take the blank for a value.
  for (const { envVar } of program.commands.flatMap(({ options }) => options))
    if (envVar && !process.env[envVar]?.trim()) delete process.env[envVar];
  await program.parseAsync();
} catch (error) {
  process.exitCode = reportError(error);
}
exitOnceWritten();
