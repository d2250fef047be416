import { setTimeout as sleep } from 'node:timers/promises';
import { PerdureError } from '../../shared/errors.js';
import { say } from '../terminal/output.js';
import { addedFile, changedFile, type Stamps, type Watched } from './sources.js';

/** What `perdure dev` tells other commands through its data directory. */
export interface DevNotice extends Watched {
  /** The files as they were when it last tried to load them. Absent until it has first started. */
  stamps?: Stamps;
  /** Why that failed. An earlier version may still be running. */
  failure?: string;
}

export const DEV_CLAIM = 'dev';

/** A file that has changed since `dev` last tried to load the config. */
export function changeSince(notice: DevNotice): string | undefined {
  const { config, stamps, failure } = notice;
  if (!stamps) return config;
  return changedFile(stamps) ?? (failure === undefined ? undefined : addedFile(notice, stamps));
}

/** If `perdure dev` is up on the data directory, waits until it runs the files as they now are, and gives its config. */
export async function untilDevIsCurrent(dataDir: string, signal?: AbortSignal): Promise<string | undefined> {
  const { readNotice } = await import('../../workers/dev-server/data-dir-lock.js');
  for (let tries = 0; ; tries++) {
    const notice = await readNotice<DevNotice>(dataDir, DEV_CLAIM);
    if (!notice) return undefined;
    if (changeSince(notice) === undefined) {
      if (notice.failure === undefined) return notice.config;
      throw new PerdureError(
        'invalid_config',
        `\`perdure dev\` is not running your latest code, so nothing was done. Save a fix, or restart it: ${notice.failure}`,
      );
    }
    if (signal?.aborted)
      throw new PerdureError('unavailable', 'Gave up waiting for `perdure dev` to load. Nothing was done.');
    if (tries === 0) say('Waiting for `perdure dev` to load your latest code.');
    await sleep(100);
  }
}
