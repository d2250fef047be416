import { readFileSync, statSync } from 'node:fs';
import { parse } from 'dotenv';
import { decodeUtf8 } from '../../shared/utf8.js';

/** The environment before .env was read. */
export const STARTING_ENV = { ...process.env };

/** Adds the variables of a .env file to the environment. Those already set win, unless they are blank. */
export function loadEnvFile(path = '.env', env = process.env): void {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return;
  // Not Node's own parser, which drops the variable after an indented comment or a line of spaces.
  const variables = parse(decodeUtf8(readFileSync(path), path));
  for (const [name, value] of Object.entries(variables)) {
    if (!env[name]?.trim()) env[name] = value;
  }
}
