import { mkdir, readdir, realpath, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { digestOf } from '../../shared/hash.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import { getThread } from '../../store/threads/thread-log.js';
import { attemptOf } from '../tools/attempt-of.js';

/** The workspace of a Thread that no Run has entered yet. It sorts before any time. */
const UNCLAIMED = '0';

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
async function folderIn(home: string, scope: SandboxScope): Promise<string> {
  const names = await readdir(home);
  if (!('callId' in scope)) return names.sort().at(-1) ?? UNCLAIMED;
  const { createdAt } = await getThread(attemptOf(scope as ToolContext).runtime.store.db, scope);
  const name = `${Date.parse(createdAt)}`;
  // Another call may claim it first.
  if (names.includes(UNCLAIMED)) await rename(join(home, UNCLAIMED), join(home, name)).catch(() => undefined);
  return name;
}

/** The real path of a Thread's workspace, which is made if need be. */
export async function openWorkspace(base: string, scope: SandboxScope): Promise<string> {
  const home = homeOf(base, scope);
  await mkdir(home, { recursive: true, mode: 0o700 });
  const folder = join(home, await folderIn(home, scope));
  await mkdir(folder, { recursive: true });
  return realpath(folder);
}

export const discardWorkspace = (base: string, scope: SandboxScope): Promise<void> =>
  rm(homeOf(base, scope), { recursive: true, force: true });
