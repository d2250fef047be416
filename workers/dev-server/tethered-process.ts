import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const TETHER = fileURLToPath(new URL('tether.program.js', import.meta.url));
const KEPT_OUTPUT = 8192;

export interface TetheredProcess {
  /** Resolves with the end of its standard error, once it is gone. */
  exited: Promise<string>;
  /** The end of its standard output so far. */
  printed(): string;
  kill(): Promise<void>;
}

/** Starts a program that cannot outlive this process, however this process ends. */
export function spawnTethered(command: string, args: string[]): TetheredProcess {
  // Detached, so that Ctrl-C in a terminal does not end it before its clients have drained.
  const tether = spawn(process.execPath, [TETHER, command, ...args], {
    detached: true,
    windowsHide: true,
    stdio: ['pipe', 'pipe', 'pipe'],
    env: { ...process.env, NODE_OPTIONS: '' },
  });
  let output = '';
  tether.stderr.setEncoding('utf8').on('data', (text: string) => {
    output = (output + text).slice(-KEPT_OUTPUT);
  });
  let printed = '';
  tether.stdout.setEncoding('utf8').on('data', (text: string) => {
    printed = (printed + text).slice(-KEPT_OUTPUT);
  });
  const exited = once(tether, 'close').then(() => output);
  return {
    exited,
    printed: () => printed,
    async kill() {
      tether.stdin.destroy();
      await exited;
    },
  };
}
