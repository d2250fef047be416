// A config's files are found by reading it, not by running it: that also works after a syntax error, and finds what a
// tool imports only when it is called. A false find, as in a comment, costs at most a needless reload.
import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { jitiFor } from './load-config.js';

/** By path, a text that changes whenever the file does. */
export type Stamps = Record<string, string>;

/** Where to look. Paths are absolute. */
export interface Watched {
  config: string;
  /** Files and folders that no import leads to. */
  others: string[];
}

const CODE = /\.[cm]?[jt]sx?$/;
const EXTENSIONS = ['.ts', '.tsx', '.mts', '.cts', '.js', '.jsx', '.mjs', '.cjs', '.json'];
const IMPORT = /\b(?:from|import|require)\s*(?:\(\s*)?['"`]([^'"`\n]+)['"`]/g;
/** Such as the instructions in `readFileSync('prompt.md')`, or the code in `new URL('./job.ts', import.meta.url)`. */
const NAMED_FILE =
  /(?<!(?:write|append)File(?:Sync)?\(\s*)['"`]([^'"`\n]+\.md|\.\.?\/[^'"`\n]+\.[cm]?[jt]s)['"`]/g;
const NOT_THE_PROJECTS = /^(node:|perdure(\/|$))/;
const INSTALLED = /[\\/]node_modules[\\/]/;

/** A file may be gone or half replaced at any moment, and a text that only looks like a path may be no valid one. */
function orNothing<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const statOf = (path: string) => orNothing(() => statSync(path, { throwIfNoEntry: false }));

const realPathOf = (path: string) => orNothing(() => realpathSync.native(path)) ?? path;

function stampOf(path: string): string {
  const stats = statOf(path);
  return stats ? `${stats.mtimeMs} ${stats.size} ${stats.ino}` : 'missing';
}

const isFile = (path: string) => statOf(path)?.isFile() === true;

/**
 * Not asked of the loader, which takes milliseconds to find the `.ts` file behind each `.js`. While there is no such
 * file, it gives each name under which one may yet be saved.
 */
function filesMeantBy(path: string): string[] {
  const spellings = [path, path.replace(/\.([cm]?)js(x?)$/, '.$1ts$2'), path.replace(/\.js$/, '.tsx')];
  const spelt = spellings.filter(isFile);
  if (spelt.length > 0) return spelt;
  const completions = [path, join(path, 'index')].flatMap((stem) => EXTENSIONS.map((end) => stem + end));
  const completed = completions.filter(isFile);
  if (completed.length > 0) return completed;
  return CODE.test(path) ? spellings : [path, ...completions];
}

type Resolver = (specifier: string, importer: string) => string[];

function resolverFor(config: string): Resolver {
  const jiti = jitiFor(config);
  const known = new Map<string, string | undefined>();
  return (specifier, importer) => {
    if (specifier.startsWith('.')) return filesMeantBy(resolve(dirname(importer), specifier));
    // A package of a workspace, or an alias from tsconfig's `paths`.
    const key = `${dirname(importer)}\n${specifier}`;
    if (!known.has(key))
      known.set(
        key,
        orNothing(() => fileURLToPath(jiti.esmResolve(specifier, importer))),
      );
    const found = known.get(key);
    return found ? [found] : [];
  };
}

function filesUsedBy(file: string, resolveImport: Resolver, projectFolder: string): string[] {
  const text = orNothing(() => readFileSync(file, 'utf8')) ?? '';
  const matches = (pattern: RegExp) => [...text.matchAll(pattern)].map(([, found = '']) => found);
  const imported = matches(IMPORT)
    .filter((specifier) => !NOT_THE_PROJECTS.test(specifier))
    .flatMap((specifier) => resolveImport(specifier, file));
  const named = matches(NAMED_FILE)
    .flatMap((name) => [resolve(dirname(file), name), resolve(projectFolder, name)])
    .filter(isFile);
  // A link's own imports start from where it leads.
  return [...imported, ...named].map(realPathOf).filter((path) => !INSTALLED.test(path));
}

/** A path and, if it is a folder, all that is in it. */
function treeOf(path: string): string[] {
  const names = orNothing(() => readdirSync(path)) ?? [];
  const kept = names.filter((name) => !name.startsWith('.') && name !== 'node_modules');
  return [path, ...kept.flatMap((name) => treeOf(join(path, name)))];
}

/**
 * Stamps the config, all of the project's files that it leads to, and the others. Those of an `earlier` scan are kept:
 * an editor or git takes a file away for a moment as it replaces it, and no import leads to it then.
 */
export function scanSources({ config, others }: Watched, earlier: Stamps = {}): Stamps {
  const stamps = Object.fromEntries(Object.keys(earlier).map((path) => [path, stampOf(path)]));
  const resolveImport = resolverFor(config);
  const files = new Set([realPathOf(config)]);
  // A Set's loop also visits what is added on the way.
  for (const file of files) {
    stamps[file] ??= stampOf(file);
    if (CODE.test(file))
      for (const used of filesUsedBy(file, resolveImport, dirname(config))) files.add(used);
  }
  for (const path of others.flatMap(treeOf)) stamps[path] ??= stampOf(path);
  return stamps;
}

export const changedFile = (stamps: Stamps): string | undefined =>
  Object.keys(stamps).find((path) => stampOf(path) !== stamps[path]);

/** A file that was not there for an earlier scan, such as a package or an alias that could not be imported. */
export const addedFile = (watched: Watched, stamps: Stamps): string | undefined =>
  Object.keys(scanSources(watched)).find((path) => !(path in stamps));
