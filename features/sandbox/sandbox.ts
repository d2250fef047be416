import { resolve } from 'node:path';
import { z } from 'zod';
import { PositiveMilliseconds, type Duration } from '../../shared/duration.js';
import { parseInput } from '../../shared/errors.js';
import { ToolError, type ToolContext } from '../../shared/tools/tool.js';
import { sandboxFiles, type SandboxFiles } from './files.js';
import { Argument, type Capability, type SandboxSettings } from './options.js';
import type { Command, CommandResult } from './supervise.js';
import { discardWorkspace, openWorkspace, sandboxDirectories, type SandboxScope } from './workspaces.js';
import { placeUploads } from './uploads.js';
import { MAX_FILE_BYTES } from '../../shared/files/file.js';

export interface SandboxProcesses {
  /** Runs a program in the workspace, with no shell. None of its processes outlives it. */
  run(
    program: string,
    args?: readonly string[],
    /** `timeout` can only shorten the Sandbox's own. */
    options?: { stdin?: string | Uint8Array; timeout?: Duration },
  ): Promise<CommandResult>;
}

export interface Sandbox {
  readonly allow: readonly Capability[];
  /** The longest that a command runs. */
  readonly timeoutMs: number;
  files(scope: SandboxScope): SandboxFiles;
  processes(scope: SandboxScope): SandboxProcesses;
  /** Deletes a Thread's workspace, as erasing the Thread does. */
  discard(scope: SandboxScope): Promise<void>;
}

/** How commands are run. */
interface Adapter {
  /** Where commands see the workspace, if not at its own path. */
  mountPoint?: string;
  run(workspace: string, command: Command): Promise<CommandResult>;
}

const Invocation = z.object({ argv: z.array(Argument), timeout: PositiveMilliseconds });

export const environmentOf = ({ env }: SandboxSettings, home: string) => ({
  PATH: '/usr/local/bin:/usr/bin:/bin',
  HOME: home,
  LANG: 'C.UTF-8',
  ...env,
});

export function createSandbox({ directory, allow, limits }: SandboxSettings, adapter: Adapter): Sandbox {
  const base = resolve(directory);
  sandboxDirectories.add(base);

  async function enter(scope: SandboxScope, need: Capability) {
    if (!allow.includes(need)) throw new ToolError(`This sandbox does not allow "${need}"`);
    const path = await openWorkspace(base, scope);
    const root = { path, seenAs: adapter.mountPoint ?? path };
    if ('callId' in scope && allow.includes('read')) {
      const files = sandboxFiles(async () => root, Math.max(limits.maxFileBytes, MAX_FILE_BYTES));
      await placeUploads(scope as ToolContext, path, files);
    }
    return root;
  }

  return Object.freeze<Sandbox>({
    allow: Object.freeze(allow),
    timeoutMs: limits.timeout,
    files: (scope) => sandboxFiles((need) => enter(scope, need), limits.maxFileBytes),
    processes: (scope) => ({
      async run(program, args = [], { stdin = '', timeout = limits.timeout } = {}) {
        const asked = parseInput(Invocation, { argv: [program, ...args], timeout });
        const { path } = await enter(scope, 'run');
        scope.signal?.throwIfAborted();
        return adapter.run(path, {
          argv: asked.argv,
          stdin,
          timeoutMs: Math.min(asked.timeout, limits.timeout),
          maxOutputBytes: limits.maxOutputBytes,
          signal: scope.signal,
        });
      },
    }),
    discard: (scope) => discardWorkspace(base, scope),
  });
}
