// Parsing a stranger's document can take any time and any memory, so it happens in processes of its own.
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { ToolError } from '../../../shared/tools/tool.js';
import { FairSlots } from './fair-slots.js';
import type { Answer, Extracted, Job, Limits } from './protocol.js';

export const LIMITS: Limits = { cpuMs: 60_000, memoryBytes: 2 ** 30, characters: 5_000_000 };

/** What a tool allows for extraction, with the wait for a free process and for a busy CPU. */
export const EXTRACTION_MS = 5 * 60_000;

/** For whom a document is read. Calls that name no tenant share one turn. */
export interface Asker {
  tenant?: string;
  signal?: AbortSignal;
}

const PROGRAM = new URL('main.program.js', import.meta.url);
const MAX_PROCESSES = availableParallelism() > 4 ? 4 : 2;
const IDLE_MS = 10_000;
/** Collects garbage well before the limit on memory. */
const HEAP_FLAG = '--max-old-space-size=768';

const idle = new Map<ChildProcess, NodeJS.Timeout>();
const slots = new FairSlots(MAX_PROCESSES);

function start(): ChildProcess {
  // The worker's secrets and its loaders stay out of the process.
  const child = fork(PROGRAM, { env: {}, execArgv: [HEAP_FLAG], serialization: 'advanced', stdio: 'ignore' });
  return child.on('error', () => undefined).on('exit', () => idle.delete(child));
}

function borrow(): ChildProcess {
  const [child = start()] = idle.keys();
  clearTimeout(idle.get(child));
  idle.delete(child);
  child.ref();
  child.channel?.ref();
  return child;
}

function giveBack(child: ChildProcess): void {
  function end(): void {
    idle.delete(child);
    child.kill('SIGKILL');
  }
  idle.set(child, setTimeout(end, IDLE_MS).unref());
  child.unref();
  child.channel?.unref();
}

async function answerOf(child: ChildProcess, request: object, outer: AbortSignal | undefined) {
  const answered = new AbortController();
  const signal = outer ? AbortSignal.any([outer, answered.signal]) : answered.signal;
  const died = once(child, 'exit', { signal }).then(([code, cause]) => {
    throw new Error(`The process that reads documents ended (${cause ?? code})`);
  });
  const answer = once(child, 'message', { signal }) as Promise<[Answer]>;
  child.send(request);
  const [message] = await Promise.race([answer, died]).finally(() => answered.abort());
  return message;
}

async function extractNow(job: Job, signal: AbortSignal | undefined, limits: Limits): Promise<Extracted> {
  signal?.throwIfAborted();
  const child = borrow();
  const answer = await answerOf(child, { job, limits }, signal).catch((error: unknown) => {
    child.kill('SIGKILL');
    throw error;
  });
  if ('isSpent' in answer) child.kill('SIGKILL');
  else giveBack(child);
  if ('refusal' in answer) throw new ToolError(answer.refusal);
  return answer.extracted;
}

/** The text of a web page or a PDF. A `ToolError` says why it has none that can be read within the limits. */
export const extract = (job: Job, { tenant = '', signal }: Asker = {}, limits = LIMITS): Promise<Extracted> =>
  slots.run(tenant, () => extractNow(job, signal, limits));
