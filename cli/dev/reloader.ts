import { relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Claim } from '../../workers/dev-server/data-dir-lock.js';
import { oneLine, say } from '../terminal/output.js';
import { changeSince, type DevNotice } from '../session/dev-notice.js';
import type { Launch, Ports, Surroundings } from './messages.js';
import { changedFile, scanSources, type Stamps, type Watched } from '../session/sources.js';
import { Version } from './version.js';

const LOOK_EVERY_MS = 200;
const WAIT_STEP_MS = 25;
/** A tool that never yields keeps its process from hearing the order to stop. Its lease has lapsed by then. */
const DEAF_AFTER_MS = 10_000;

async function until(condition: () => boolean): Promise<void> {
  while (!condition()) await sleep(WAIT_STEP_MS);
}

/** Keeps the latest code running. Like a deploy, it starts the new version first, and then drains the old. */
export class Reloader {
  private readonly running = new Set<Version>();
  private serving?: Version;
  private notice: DevNotice;
  private scanned?: Stamps;

  constructor(
    private readonly watched: Watched,
    private readonly options: Launch['options'],
    private readonly claim: Claim<DevNotice>,
    private readonly signal: AbortSignal,
  ) {
    this.notice = watched;
  }

  private launch(first?: Launch['first']): Version {
    const version = new Version({ options: this.options, first });
    this.running.add(version);
    void version.ended.then(() => this.running.delete(version));
    return version;
  }

  private scan(): Stamps {
    this.scanned = scanSources(this.watched, this.scanned);
    return this.scanned;
  }

  private async post(stamps: Stamps | undefined, failure?: string): Promise<void> {
    this.notice = { ...this.watched, stamps, failure };
    await this.claim.post(this.notice);
  }

  /** Waits for a version to leave a state. False if it has ended, or is no longer wanted. */
  private async passes(
    version: Version,
    state: Version['state'],
    isOutdated = () => false,
  ): Promise<boolean> {
    await until(() => version.state !== state || this.signal.aborted || isOutdated());
    return version.state !== state && version.state !== 'ended';
  }

  /** Serves until the signal. `surround` starts Temporal, and is called only once the config has proved sound. */
  async run(first: Launch['first'], surround: () => Promise<Surroundings>): Promise<void> {
    await this.post(undefined);
    const stamps = this.scan();
    const version = this.launch(first);
    const surroundings = (await this.passes(version, 'loading')) ? await surround() : undefined;
    if (surroundings) version.start(surroundings);
    if (!surroundings || !(await this.passes(version, 'loaded'))) {
      if (this.signal.aborted) return;
      throw version.failure;
    }
    this.serving = version;
    await this.post(stamps);

    while (!this.signal.aborted) {
      const reason = this.reasonToReload();
      if (reason) await this.reload(reason, surroundings);
      await sleep(LOOK_EVERY_MS);
    }
  }

  private reasonToReload(): string | undefined {
    const changed = changeSince(this.notice);
    if (changed) return `${relative('.', changed)} changed. Reloading.`;
    if (this.serving?.state !== 'ended' || this.notice.failure !== undefined) return undefined;
    return `${oneLine(this.serving.failure.message)}. Starting it again.`;
  }

  private async reload(reason: string, surroundings: Surroundings): Promise<void> {
    say(reason);
    const stamps = this.scan();
    const isOutdated = () => changedFile(stamps) !== undefined;
    const next = this.launch();
    next.start(surroundings);
    if ((await this.passes(next, 'loading', isOutdated)) && (await this.passes(next, 'loaded', isOutdated))) {
      await this.switchTo(next);
      await this.post(stamps);
      return say('Reloaded.');
    }
    if (next.state !== 'ended' || this.signal.aborted) {
      void next.stop();
      // No reload may be missed, even if the file is changed back.
      return this.post(undefined);
    }
    const failure = oneLine(next.failure.message);
    await this.post(stamps, failure);
    const meanwhile = this.serving?.state === 'serving' ? 'The previous code' : 'Nothing';
    say(`Not reloaded: ${failure}\n${meanwhile} runs until you save a fix.`);
  }

  private async switchTo(next: Version): Promise<void> {
    const old = this.serving;
    this.serving = next;
    if (!old) return;
    void old.stop();
    const giveUpAt = Date.now() + DEAF_AFTER_MS;
    await until(() => old.state !== 'serving' || this.signal.aborted || Date.now() > giveUpAt);
    if (old.state === 'serving' && !this.signal.aborted)
      say(`The previous code does not answer. If it is stuck in a loop, end it with: kill -9 ${old.pid}`);
    if (old.state === 'draining') say('Tools that are running finish on the previous code.');
  }

  /** Waits out a reload that is due, so that a request sent after a save meets the new code. */
  async ports(): Promise<Partial<Ports>> {
    await until(() => this.signal.aborted || this.reasonToReload() === undefined);
    return this.serving?.ports ?? {};
  }

  async stop(): Promise<void> {
    await Promise.all([...this.running].map((version) => version.stop()));
  }
}
