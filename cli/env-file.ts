import { readFileSync, statSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { decodeUtf8 } from '../shared/utf8.js';

/** Adds the variables of ./.env to the environment. Those already set win. */
export function loadEnvFile(): void {
  if (!statSync('.env', { throwIfNoEntry: false })?.isFile()) return;
  // Not `process.loadEnvFile`, which reads a byte order mark as part of the first name.
  const variables = parseEnv(decodeUtf8(readFileSync('.env'), '.env')) as Record<string, string>;
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
}
