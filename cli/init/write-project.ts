import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { appendFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PerdureError } from '../../shared/errors.js';
import { loadEnvFile } from '../session/env-file.js';
import { CONFIG_NAMES, findConfig } from '../session/load-config.js';
import { DOCKER_AUTH, DOCKER_FILES, DOCKER_SECRETS } from './docker-files.js';
import { starterConfig } from './starter-config.js';

/** Compose would prefer the compose.yaml written here to any of these, without a word. */
const OTHER_COMPOSE_FILES = ['compose.yml', 'docker-compose.yaml', 'docker-compose.yml'];

const textOf = async (path: string) => (existsSync(path) ? readFile(path, 'utf8') : '');

/** Returns the path if the file changed. */
async function appendLines(path: string, lines: string[], mode?: number): Promise<string[]> {
  if (lines.length === 0) return [];
  const lastLine = (await textOf(path)).split('\n').at(-1);
  await appendFile(path, `${lastLine ? '\n' : ''}${lines.join('\n')}\n`, { mode });
  return [path];
}

async function addMissingLines(path: string, wanted: string[]): Promise<string[]> {
  const present = (await textOf(path)).split('\n').map((line) => line.trim());
  const missing = wanted.filter((line) => !present.includes(line));
  return appendLines(path, missing);
}

function addSecrets(path: string): Promise<string[]> {
  const present: NodeJS.ProcessEnv = {};
  loadEnvFile(path, present);
  const missing = DOCKER_SECRETS.filter((name) => !present[name]);
  const lines = missing.map((name) => `${name}=${randomBytes(24).toString('hex')}`);
  return appendLines(path, lines, 0o600);
}

/** Writes a new project's files, or with `docker` adds those for containers to any. Returns the paths that changed. */
export async function writeProject(folder: string, { docker = false }): Promise<string[]> {
  const at = (name: string) => join(folder, name);
  const config = findConfig(folder);
  const inTheWay = docker
    ? [...Object.keys(DOCKER_FILES), ...OTHER_COMPOSE_FILES].map(at).find(existsSync)
    : config;
  if (inTheWay) throw new PerdureError('conflict', `${inTheWay} already exists, and was left as it is.`);

  const files = Object.entries<string>(docker ? DOCKER_FILES : {});
  if (!config) files.unshift([CONFIG_NAMES[0], starterConfig(docker ? DOCKER_AUTH : undefined)]);
  await mkdir(folder, { recursive: true });
  const secrets = docker ? await addSecrets(at('.env')) : [];
  for (const [name, text] of files) await writeFile(at(name), text, { flag: 'wx' });
  // Keeps conversations and keys out of version control.
  const ignored = await addMissingLines(at('.gitignore'), ['.perdure/', '.env']);
  return [...files.map(([name]) => at(name)), ...secrets, ...ignored];
}
