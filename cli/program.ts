import { createRequire } from 'node:module';
import { Command } from 'commander';
import { abort } from './commands/abort.js';
import { approve, deny, resolve, respond } from './commands/answer.js';
import { api } from './commands/api.js';
import { chat } from './commands/chat.js';
import { dev } from './commands/dev.js';
import { doctor } from './commands/doctor.js';
import { erase } from './commands/erase.js';
import { exportCommand } from './commands/export.js';
import { init } from './commands/init.js';
import { retry } from './commands/retry.js';
import { submissions } from './commands/submissions.js';
import { usage } from './commands/usage.js';
import { replayCommand } from './commands/replay.js';
import { migrate } from './commands/migrate.js';
import { requests } from './commands/requests.js';
import { run } from './commands/run.js';
import { verify } from './commands/verify.js';
import { wait } from './commands/wait.js';
import { worker } from './commands/worker.js';
import { prompt } from './commands/prompt.js';

const { version } = createRequire(import.meta.url)('perdure/package.json') as { version: string };

const GROUPS = {
  'Develop:': [init, dev, run, chat, wait, replayCommand, doctor],
  'Deploy:': [migrate, api, worker],
  'Operate:': [
    submissions,
    retry,
    usage,
    requests,
    approve,
    deny,
    respond,
    resolve,
    abort,
    verify,
    prompt,
    exportCommand,
    erase,
  ],
};

const FOOTER = `
Environment (also read from ./.env):
  OPENAI_API_KEY, OPENAI_BASE_URL, PERDURE_MODEL  the default model
  TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE            a Temporal server of your own
  TEMPORAL_PROFILE, TEMPORAL_CONFIG_FILE          the same, from a temporal.toml
  PERDURE_DATABASE_URL                            file:… or postgres://…

Exit codes: 0 done, 1 failed, 2 refused, 3 aborted, 4 not settled yet, 5 unavailable.`;

export const program = new Command('perdure')
  .description('Durable LLM agents on Temporal.')
  .version(version)
  .addHelpText('after', FOOTER)
  // main.ts reports every error in one way.
  .configureOutput({ outputError: () => undefined })
  .exitOverride();

for (const [heading, commands] of Object.entries(GROUPS)) {
  for (const command of commands)
    program.addCommand(command.copyInheritedSettings(program).helpGroup(heading));
}
