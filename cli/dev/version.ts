import { fork, type ChildProcess } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { PerdureError } from '../../shared/errors.js';
import { STARTING_ENV } from '../session/env-file.js';
import type { Launch, Order, Ports, Report, Surroundings } from './messages.js';

const ENTRY = fileURLToPath(new URL('version-main.js', import.meta.url));

/** One version of the user's code: a process that loads the config, then runs an API and a worker on it. */
export class Version {
  state: 'loading' | 'loaded' | 'serving' | 'draining' | 'ended' = 'loading';
  ports?: Ports;
  readonly ended: Promise<void>;
  private reported?: Error;
  private exit = '';
  private readonly child: ChildProcess;

  constructor(launch: Launch) {
    // It reads .env for itself, so that a change there takes effect.
    this.child = fork(ENTRY, [JSON.stringify(launch)], { env: STARTING_ENV, serialization: 'advanced' });
    this.child.on('message', (report: Report) => this.hear(report));
    this.child.on('error', () => undefined); // An order to a process that has just ended.
    const kill = () => this.child.kill('SIGKILL');
    process.on('exit', kill);
    this.ended = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        process.off('exit', kill);
        this.exit = signal ?? `exit code ${code}`;
        this.state = 'ended';
        resolve();
      });
    });
  }

  private hear(report: Report): void {
    if (report.type === 'failed') {
      this.reported = report.code ? new PerdureError(report.code, report.message) : new Error(report.message);
      return;
    }
    if (report.type === 'serving') this.ports = report.ports;
    this.state = report.type;
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  /** Why it has ended. */
  get failure(): Error {
    return this.reported ?? new Error(`The process that runs the config ended with ${this.exit}`);
  }

  start(surroundings: Surroundings): void {
    this.child.send({ type: 'start', surroundings } satisfies Order);
  }

  /** Drains it. One that is still loading has no work, and may be stuck in the config's own code. */
  stop(): Promise<void> {
    if (this.state === 'loading') this.child.kill('SIGKILL');
    else this.child.send({ type: 'stop' } satisfies Order);
    return this.ended;
  }
}
