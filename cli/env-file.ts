import { readFileSync, statSync } from 'node:fs';
import { parseEnv } from 'node:util';

/** Adds the variables of ./.env to the environment. Those already set win. */
export function loadEnvFile(): void {
  if (!statSync('.env', { throwIfNoEntry: false })?.isFile()) return;
  // Not `process.loadEnvFile`, which reads a byte order mark as part of the first name.
  const variables = parseEnv(new TextDecoder().decode(readFileSync('.env'))) as Record<string, string>;
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
}
