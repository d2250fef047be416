import { execFile } from 'node:child_process';
import { mkdir, readdir, realpath, rename, rm, rmdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { digestOf } from '../../shared/hash.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import { getThread } from '../../store/log/thread-log.js';
import type { Store } from '../../store/store.js';
import type { DirectoryRow, Erasure } from './tables.js';

/** The workspace of a Thread that no Run has entered yet. It sorts before any time. */
const UNCLAIMED = '0';

// `Symbol.for`, because a config may load its own copy of this module.
const DIRECTORIES: unique symbol = Symbol.for('perdure.sandboxDirectories');
const globals = globalThis as { [DIRECTORIES]?: Set<string> };
globals[DIRECTORIES] ??= new Set();

/** The directories of this process's Sandboxes. The database knows only those that a Run has recorded. */
export const sandboxDirectories = globals[DIRECTORIES];

/** Whose workspace. A tool's context is one. */
export interface SandboxScope {
  tenant: string;
  threadId: string;
  /** Ends the scope's commands. */
  signal?: AbortSignal;
}

// A digest, because a caller picks the Thread's id. This level stays private whatever a command does below it.
const homeOf = (base: string, { tenant, threadId }: SandboxScope) =>
  join(base, digestOf([tenant, threadId]).slice(0, 32));

/** An erased Thread's id can be taken again, so a workspace is named by when its Thread opened. */
const nameOf = ({ createdAt }: { createdAt: string }) => `${Date.parse(createdAt)}`;

/** Holds the offset through which a workspace has its uploads. It is out of commands' reach, and sorts before any folder. */
export const progressFileOf = (workspace: string) =>
  join(dirname(workspace), `.uploads-${basename(workspace)}`);

function ifMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}

/** Commits before the workspace is made, so that erasure can find every one. */
async function recordDirectory(store: Store, row: DirectoryRow): Promise<void> {
  const known = store.db
    .selectFrom('sandboxDirectories')
    .select('directory')
    .where((eb) => eb.and(row));
  if (await known.executeTakeFirst()) return;
  await store.write('open_workspace', ({ db }) =>
    db
      .insertInto('sandboxDirectories')
      .values(row)
      .onConflict((conflict) => conflict.doNothing())
      .execute(),
  );
}

async function folderIn(base: string, scope: SandboxScope): Promise<string> {
  const home = homeOf(base, scope);
  const names = (await readdir(home).catch(ifMissing)) ?? [];
  if (!('callId' in scope)) return join(home, [UNCLAIMED, ...names].sort().at(-1)!);
  const { store } = (scope as ToolContext).host().backend;
  const folder = join(home, nameOf(await getThread(store.db, scope)));
  await recordDirectory(store, { tenant: scope.tenant, threadId: scope.threadId, directory: base });
  // Another call may claim it first.
  if (names.includes(UNCLAIMED)) await rename(join(home, UNCLAIMED), folder).catch(() => undefined);
  return folder;
}

/** The real path of a Thread's workspace, which is made if need be. */
export async function openWorkspace(base: string, scope: SandboxScope): Promise<string> {
  const folder = await folderIn(base, scope);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return realpath(folder);
}

/** Commands leave what `fs.rm` cannot remove: read-only folders, and paths longer than the system takes. */
async function removeTree(path: string): Promise<void> {
  const run = promisify(execFile);
  // Neither `chmod -R` nor `rm -r` follows symbolic links. A `chmod` failure that matters makes `rm` fail too.
  await run('/bin/chmod', ['-R', 'u+rwX', path]).catch(() => undefined);
  await run('/bin/rm', ['-rf', path]);
}

export const discardWorkspace = (base: string, scope: SandboxScope): Promise<void> =>
  removeTree(homeOf(base, scope));

/** Spares what belongs to a later Thread of the same id, since it may run long after the erasure. */
export async function eraseWorkspace(base: string, thread: Erasure): Promise<void> {
  const home = homeOf(base, thread);
  const names = await readdir(home).catch(ifMissing);
  if (!names) return;
  if (names.includes(nameOf(thread))) await removeTree(join(home, nameOf(thread)));
  await rm(progressFileOf(join(home, nameOf(thread))), { force: true });
  const unclaimed = await stat(join(home, UNCLAIMED)).catch(ifMissing);
  if (unclaimed && unclaimed.birthtimeMs <= Date.parse(thread.erasedAt))
    await removeTree(join(home, UNCLAIMED));
  // It fails unless it is empty.
  await rmdir(home).catch(() => undefined);
}
