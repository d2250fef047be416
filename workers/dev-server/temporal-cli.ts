import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { findProgram } from '../../activities/find-program.js';
import { messageOf, PerdureError } from '../../shared/errors.js';
import { LOOPBACK } from './settings.js';

const EXE = process.platform === 'win32' ? '.exe' : '';

export interface FindTemporalCliOptions {
  /** Told of an installation, which takes a while, before it starts. */
  onProgress?: (message: string) => void;
  /** Fetches the CLI into an empty folder, as its only file. */
  download?: (folder: string) => Promise<void>;
}

/** The SDK downloads the CLI only on the way to starting a server. */
async function downloadWithSdk(downloadDir: string): Promise<void> {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const executable = { type: 'cached-download', downloadDir } as const;
  const started = await TestWorkflowEnvironment.createLocal({ server: { executable, ip: LOOPBACK } });
  await started.teardown();
}

/**
 * Fills a draft of `prefix` and renames it, so an interrupted installation leaves nothing half done, and of
 * two at once the first to finish wins. The CLI is one static binary: it does not mind being moved.
 */
async function install(prefix: string, fill: (draft: string) => Promise<unknown>): Promise<void> {
  await mkdir(dirname(prefix), { recursive: true });
  const scratch = await mkdtemp(`${prefix}-`);
  try {
    await fill(join(scratch, 'draft'));
    await rename(join(scratch, 'draft'), prefix);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** The path of the Temporal CLI: `TEMPORAL_CLI`, PATH, conda-forge, then the SDK's download. */
export async function findTemporalCli(options: FindTemporalCliOptions = {}): Promise<string> {
  const { onProgress, download = downloadWithSdk } = options;
  const { env } = process;
  if (env.TEMPORAL_CLI) {
    const named = findProgram(resolve(env.TEMPORAL_CLI), env.TEMPORAL_CLI);
    if (named) return named;
    throw new PerdureError(
      'invalid_config',
      `TEMPORAL_CLI is "${env.TEMPORAL_CLI}", which is not a program.`,
    );
  }

  const prefix = join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'perdure', 'temporal-cli');
  const cached = join(prefix, 'bin', `temporal${EXE}`);
  const present = findProgram(`temporal${EXE}`, cached);
  if (present) return present;

  const sources = new Map<string, (draft: string) => Promise<unknown>>();
  const conda = findProgram(`micromamba${EXE}`, `conda${EXE}`);
  if (conda) {
    const create = ['create', '--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];
    sources.set('conda-forge', (draft) =>
      promisify(execFile)(conda, [...create, '--prefix', draft, 'temporalio-cli'], { env }),
    );
  }
  sources.set("Temporal's download site", async (draft) => {
    const bin = join(draft, 'bin');
    await mkdir(bin, { recursive: true });
    await download(bin);
    for (const name of await readdir(bin)) await rename(join(bin, name), join(bin, `temporal${EXE}`));
  });

  const failures: string[] = [];
  for (const [source, fill] of sources) {
    onProgress?.(`Installing the Temporal CLI from ${source} into ${prefix}`);
    await install(prefix, fill).catch((error: unknown) => {
      failures.push(`${source}: ${messageOf(error).trim().split('\n').at(-1)}`);
    });
    if (findProgram(cached)) return cached;
  }
  throw new PerdureError(
    'unavailable',
    'The Temporal CLI is needed and could not be installed. Install it (`brew install temporal`, or see ' +
      `https://docs.temporal.io/cli), then put it on PATH or name it in TEMPORAL_CLI. Tried ${failures.join('; ')}`,
  );
}
