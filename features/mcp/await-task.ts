// A call that its server runs as a task. Each look at it is an activity, and a Temporal timer lies between them.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { Suspension } from '../../activities/tools/suspension.js';
import { messageOf } from '../../shared/errors.js';
import { clip } from '../../shared/text.js';
import { askConsent, askInput, InputRequests, suspend, type CallProgress } from './call-progress.js';
import type { CallTry } from './call-try.js';
import { McpFailure } from './failure.js';

type Task = NonNullable<CallProgress['task']>;

const TaskState = z.object({
  status: z.enum(['working', 'input_required', 'completed', 'failed', 'cancelled']),
  statusMessage: z.string().nullish(),
  pollIntervalMs: z.number().nullish(),
  /** Its name in revision 2025-11-25. */
  pollInterval: z.number().nullish(),
  inputRequests: InputRequests.optional(),
  result: z.unknown().optional(),
  error: z.object({ message: z.string() }).nullish(),
});

const SHORTEST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 60_000;

/** What the server asks for, and more as the task ages: a twentieth of its age, up to a minute. */
function pauseAfter({ since }: Task, asked?: number | null): number {
  const byAge = Math.min((Date.now() - since) / 20, LONGEST_PAUSE_MS);
  return Math.round(Math.max(Math.min(asked ?? 1000, 60 * LONGEST_PAUSE_MS), byAge, SHORTEST_PAUSE_MS));
}

const send = (trying: CallTry, { id }: Task, method: string, params?: object) =>
  trying.request((link, options) => link.send(method, { taskId: id, ...params }, options));

export async function cancelTask(trying: CallTry): Promise<void> {
  const { task } = trying.progress;
  if (task) await send(trying, task, 'tasks/cancel');
}

/** A task may have acted, however it ends. */
class TaskLost extends Error {}

type Look = { answer: unknown } | { pauseMs: number } | Suspension;

async function look(trying: CallTry, task: Task): Promise<Look> {
  const { server, progress, ctx } = trying;
  if (Object.keys(progress.responses).length > 0) {
    await send(trying, task, 'tasks/update', { inputResponses: progress.responses });
    task.answered.push(...Object.keys(progress.responses));
    progress.responses = {};
  }
  const state = TaskState.parse(await send(trying, task, 'tasks/get'));
  const { status, statusMessage } = state;
  if (status === 'working') {
    if (statusMessage) ctx.progress({ message: server.redact(statusMessage) });
    return { pauseMs: pauseAfter(task, state.pollIntervalMs ?? state.pollInterval) };
  }
  // There, this request brings the task's questions, and then its result or its error.
  if (task.isLegacy && status !== 'cancelled') return { answer: await send(trying, task, 'tasks/result') };
  if (status === 'completed') return { answer: state.result };
  if (status !== 'input_required')
    throw new TaskLost(`Its task ended as ${status}. ${state.error?.message ?? statusMessage ?? ''}`);
  // A server may go on listing a question for a while after its answer.
  const unasked = Object.entries(state.inputRequests ?? {}).filter(([key]) => !task.answered.includes(key));
  if (unasked.length === 0) return { pauseMs: pauseAfter(task, state.pollIntervalMs) };
  return askInput(server, progress, Object.fromEntries(unasked));
}

/** An outage, a restart or a rate limit is waited out. A refusal, such as "no such task", is final. */
async function lookThroughOutages(trying: CallTry, task: Task): Promise<Look> {
  try {
    return await look(trying, task).catch((error: unknown) => {
      if (!(error instanceof McpFailure && error.challenge)) throw error;
      return askConsent(trying, error.challenge);
    });
  } catch (error) {
    if (!(error instanceof McpFailure)) throw error;
    if (!error.mayPass) throw new TaskLost(`Its task cannot be followed: ${error.message}. ${error.detail}`);
    return { pauseMs: pauseAfter(task) };
  }
}

/** The task's result, or a Suspension. What it throws never says that the call had no effect. */
export async function awaitTask(trying: CallTry, task: Task): Promise<{ answer: unknown } | Suspension> {
  const { server, progress, ctx } = trying;
  try {
    for (;;) {
      const looked = await lookThroughOutages(trying, task);
      if (!('pauseMs' in looked)) return looked;
      if (Date.now() - task.since > server.settings.taskTimeout) {
        await cancelTask(trying).catch(() => {});
        throw new TaskLost('Its task outlasted `taskTimeout`, and was asked to stop');
      }
      // Another worker has another program or session, which may not know the task. So this one waits while it can.
      if (!server.link?.holdsState || looked.pauseMs >= trying.timeLeft)
        return suspend(server, progress, { afterMs: looked.pauseMs });
      await sleep(looked.pauseMs, undefined, { signal: ctx.signal }).catch(() => {});
    }
  } catch (error) {
    const said = error instanceof z.ZodError ? 'Its task cannot be read' : messageOf(error);
    throw new TaskLost(clip(server.redact(said.trim()), 2000));
  }
}
