import { existsSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { createJiti } from 'jiti';
import type { Config } from '../../features/config.js';
import { messageOf, PerdureError } from '../../shared/errors.js';

export const CONFIG_NAMES = ['temporal.config.ts', 'temporal.config.js', 'temporal.config.mjs'] as const;

export const findConfig = (folder = '.'): string | undefined =>
  CONFIG_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path));

/** A TypeScript config's `perdure` is the copy that is running, even where none is installed beside it. */
function ownExports(): Record<string, string> {
  const folder = join(import.meta.dirname, '../../exports');
  const names = readdirSync(folder).filter((name) => name.endsWith('.js'));
  const specifierOf = (name: string) =>
    name === 'index.js' ? 'perdure' : `perdure/${basename(name, '.js')}`;
  return Object.fromEntries(names.map((name) => [specifierOf(name), join(folder, name)]));
}

/** The starter config imports zod, and under `npx` or a global install the project has none of its own. */
function zodIfMissing(config: string): Record<string, string> {
  if (createJiti(config).esmResolve('zod', { try: true })) return {};
  return { zod: dirname(createRequire(import.meta.url).resolve('zod/package.json')) };
}

/**
 * Whether imports follow the `paths` of each file's tsconfig.json. A config must load without them where that file
 * cannot be read, as when it extends a package that production does not install.
 */
function readTsconfig(config: string): { tsconfigPaths: boolean; problem?: string } {
  try {
    const own = createJiti(config, { tsconfigPaths: true }).esmResolve('perdure', { try: true });
    // Perdure's own checkout maps `perdure` to its source, which would be loaded as a second copy.
    return { tsconfigPaths: !own?.endsWith('.ts') };
  } catch (error) {
    return { tsconfigPaths: false, problem: messageOf(error) };
  }
}

/** What loads this config, and so also resolves its imports. */
export function jitiFor(path: string) {
  const config = resolve(path);
  const alias = { ...ownExports(), ...zodIfMissing(config) };
  const { tsconfigPaths } = readTsconfig(config);
  return createJiti(config, { alias, tsconfigPaths, interopDefault: false });
}

const refuse = (message: string, cause?: unknown) => new PerdureError('invalid_config', message, { cause });

/** The path of the config, which must exist. */
export function requireConfig(path = findConfig()): string {
  if (path === undefined) {
    throw refuse(
      `There is no ${CONFIG_NAMES[0]} here. Run \`perdure init\`, or name a config with --config.`,
    );
  }
  if (!existsSync(path)) throw refuse(`The config ${path} does not exist.`);
  return path;
}

/** Imports the config, unchecked. */
export async function loadConfig(named?: string): Promise<Config> {
  const path = requireConfig(named);
  const jiti = jitiFor(path);
  const loaded = await jiti.import<{ default?: Config }>(resolve(path)).catch((error: unknown) => {
    const why = messageOf(error).replace(/\nRequire stack:.*/s, '');
    const { problem } = readTsconfig(resolve(path));
    const hint = problem ? `. Its tsconfig.json cannot be read, so no \`paths\` apply: ${problem}` : '';
    throw refuse(`${path} did not load: ${why}${hint}`, error);
  });
  if (!loaded.default) throw refuse(`${path} needs \`export default defineConfig({ agents: [...] })\`.`);
  return loaded.default;
}
