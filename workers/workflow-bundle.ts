import { createHash, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const THIS_FILE = fileURLToPath(import.meta.url);
const ROOT = dirname(dirname(THIS_FILE));
const EXTENSION = extname(THIS_FILE);
const CACHED_BUNDLE = join(ROOT, '.cache/workflow-bundle.json');

/** Written by the build, so that an installed worker never runs webpack. */
export const PREBUILT_BUNDLE = join(ROOT, 'workflow-bundle.js');

export async function bundleWorkflows(): Promise<string> {
  const pathOf = (name: string) => join(ROOT, 'workflows', name + EXTENSION);
  const { code } = await bundleWorkflowCode({
    workflowsPath: pathOf('index'),
    preloadModules: [pathOf('preload')],
    logger: new DefaultLogger('ERROR'),
  });
  return code;
}

/** Covers all that a bundle can hold: the SDK, and the two folders that workflow code may import. */
async function hashSources(): Promise<string> {
  const sdk = createRequire(import.meta.url).resolve('@temporalio/workflow/package.json');
  const paths = [sdk];
  for (const folder of [join(ROOT, 'workflows'), join(ROOT, 'shared')]) {
    const names = await readdir(folder, { recursive: true });
    paths.push(...names.filter((name) => name.endsWith(EXTENSION)).map((name) => join(folder, name)));
  }
  const files = await Promise.all(paths.sort().map(async (path) => [path, await readFile(path, 'utf8')]));
  return createHash('sha256').update(JSON.stringify(files)).digest('hex');
}

/** The Run workflows, ready for a Temporal worker: prebuilt in a package, bundled once from source. */
export async function workflowBundle(): Promise<{ code: string }> {
  if (existsSync(PREBUILT_BUNDLE)) return { code: await readFile(PREBUILT_BUNDLE, 'utf8') };

  const hash = await hashSources();
  if (existsSync(CACHED_BUNDLE)) {
    const cached = JSON.parse(await readFile(CACHED_BUNDLE, 'utf8')) as { hash: string; code: string };
    if (cached.hash === hash) return { code: cached.code };
  }
  const code = await bundleWorkflows();
  // Through a rename, as workers that start together all get here.
  const draft = `${CACHED_BUNDLE}.${randomUUID()}`;
  await mkdir(dirname(draft), { recursive: true });
  await writeFile(draft, JSON.stringify({ hash, code }));
  await rename(draft, CACHED_BUNDLE);
  return { code };
}
