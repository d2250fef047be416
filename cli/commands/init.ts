import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { DOCKER_AUTH } from '../init/docker-files.js';
import { writeProject } from '../init/write-project.js';
import { findConfig } from '../session/load-config.js';
import { jsonOption, type JsonOption } from '../terminal/options.js';
import { printResult, shellWord } from '../terminal/output.js';

const LOCAL_STEPS = ['npx perdure run assistant "How many words is this?"', 'npx perdure dev'];

const dockerSteps = (folder: string) => [
  ...(existsSync(join(folder, 'package-lock.json'))
    ? []
    : ['# First install Perdure here with npm: the image is built from package-lock.json.']),
  'docker compose up --build',
  "# The API's key is DOCKER_API_KEY in .env.",
];

const AUTH_ADVICE = `\n\nIn a container the API needs \`auth\`. If your config has none, add:\n  ${DOCKER_AUTH}`;

export const init = new Command('init')
  .summary('write a starter config, or files for Docker')
  .description('Write a temporal.config.ts with one agent and one tool. It runs at once, with no API key.')
  .argument('[folder]', 'where to write it', '.')
  .option('--docker', 'write a Dockerfile and a Compose file too; a config that exists is kept')
  .addOption(jsonOption())
  .action(async (folder: string, options: JsonOption & { docker?: boolean }) => {
    const advice = findConfig(folder) ? AUTH_ADVICE : '';
    const files = await writeProject(folder, options);
    const next = [
      ...(folder === '.' ? [] : [`cd ${shellWord(folder)}`]),
      ...(options.docker ? dockerSteps(folder) : LOCAL_STEPS),
    ];
    const written = new Intl.ListFormat('en-GB').format(files);
    printResult(options, { files }, [`Wrote ${written}. Next:`, ...next].join('\n  ') + advice);
  });
