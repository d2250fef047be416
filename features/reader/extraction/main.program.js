// @ts-check
// The extraction process. A thread parses, and this one stays free to end the process: when a document takes too much,
// or the worker has gone. A thread alone would not do, since no limit of a thread counts the bytes that a PDF unpacks to.
/** @import { Answer, Job, Limits } from './protocol.js' */
import { clearInterval } from 'node:timers';
import { Worker } from 'node:worker_threads';

const WATCH_EVERY_MS = 50;
const MIB = 2 ** 20;

const thread = new Worker(new URL('thread.program.js', import.meta.url));
/** @type {NodeJS.Timeout | undefined} */
let watch;

/** @param {Answer} answer */
function send(answer) {
  clearInterval(watch);
  process.send?.(answer);
}

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** @param {{ job: Job, limits: Limits }} request */
function start(request) {
  const { limits } = request;
  // CPU time, so that a busy machine refuses no document that a quiet one reads.
  const giveUpAt = cpuMs() + limits.cpuMs;
  const refuse = (/** @type {string} */ excess) =>
    send({ refusal: `The document takes more than ${excess} to read`, isSpent: true });
  watch = setInterval(() => {
    if (process.memoryUsage.rss() > limits.memoryBytes) refuse(`${limits.memoryBytes / MIB} MiB of memory`);
    else if (cpuMs() > giveUpAt) refuse(`${limits.cpuMs / 1000} s of CPU time`);
  }, WATCH_EVERY_MS);
  thread.postMessage(request);
}

thread.on('message', send);
thread.on('error', (error) =>
  send({ refusal: `The document cannot be read: ${String(error)}`, isSpent: true }),
);
process.on('message', start);
// `exit` would wait for the thread.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
// Ctrl-C reaches the whole process group, and a worker that is stopping still finishes its calls.
process.on('SIGINT', () => undefined);
