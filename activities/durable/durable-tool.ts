import { deadlineOf, hasStepUnderWay, SLEEP, workOf } from '../../shared/runs/call-state.js';
import type { CallVerdict, Work } from '../../shared/runs/protocol.js';
import { preview } from '../../shared/text.js';
import { openRequest } from '../../store/requests/open-request.js';
import { syncHold } from '../../store/submissions/lane.js';
import { durableOperations, isRunnable, type Runnable, type Want } from './durable-context.js';
import { finishCall } from '../tools/finish-call.js';
import { HandlerEntry } from './handler-entry.js';
import { claimIntent, workId, currentCall } from '../tools/record-call.js';
import { contextOf, type PreparedCall } from '../tools/prepare-call.js';
import { progressReporter } from '../tools/progress.js';
import { resolveUncertainty } from '../tools/uncertainty.js';
import { backstopMs, withRetry } from '../tools/tries.js';
import { innerCallIdOf } from '../../shared/runs/inner-call.js';
import { contractOf, type ResolvedTool } from '../../shared/agents/resolve-tool.js';
import type { LockedThread } from '../../store/threads/locked-thread.js';
import type { FileContents } from '../../shared/files/result-files.js';
import { readThreadFile } from '../../store/threads/thread-files.js';
import { audienceOf } from '../../shared/audience.js';

/** Steps of one call that run at once. It also bounds each activity's result in history. */
const MAX_PARALLEL_STEPS = 32;

async function workFor(prepared: PreparedCall, want: Runnable): Promise<Work[]> {
  const { attempt, call, tool } = prepared;
  const summary = preview(attempt.registry.temporal.previews ? `${tool.name} › ${want.name}` : tool.name);
  const work = { callId: call.id, step: want.name, summary };
  if (want.kind === 'step')
    return [withRetry({ ...work, timeoutMs: backstopMs(tool.timeout + want.timeoutMs) }, want.retry)];
  // A sleep's end is recorded as it begins, so a new timer after a reset or a continue-as-new keeps it.
  const claim = workOf(call, want.name).intent
    ? { call }
    : await claimIntent(prepared, { step: want.name, kind: SLEEP, forMs: want.ms });
  if (!('call' in claim)) return [];
  const afterMs = Math.max((workOf(claim.call, want.name).intent?.deadline ?? 0) - Date.now(), 0);
  return [{ ...work, timeoutMs: backstopMs(tool.timeout), afterMs }];
}

/** Adds a programmatic call to the open batch. Its id comes from its caller's, so asking twice adds one. */
async function appendInvocation(
  thread: LockedThread,
  { attempt, call: caller }: PreparedCall,
  { name: step, tool: name, input }: Extract<Want, { kind: 'invoke' }>,
  tool: ResolvedTool | undefined,
): Promise<void> {
  const id = `${workId(caller, step)}/invocation`;
  const call = { id: innerCallIdOf(attempt.ref.runId, id), name, arguments: input, ...audienceOf(tool) };
  const contract = tool ? contractOf(tool) : null;
  await thread.append(id, {
    type: 'invocation',
    ...attempt.siteOf(caller),
    step,
    call,
    contract,
    ...audienceOf(call),
  });
}

/** A wait is a sleep with no deadline. */
async function appendWait(
  thread: LockedThread,
  { attempt, call }: PreparedCall,
  step: string,
): Promise<void> {
  const intent = { type: 'effect_intent', ...attempt.siteOf(call), step, kind: SLEEP, args: {} } as const;
  await thread.append(`${workId(call, step)}/intent`, intent);
}

/** Schedules the Steps that the handler waits for. Questions, waits and programmatic calls start only once no Step is left. */
async function suspend(prepared: PreparedCall, wants: Want[]): Promise<CallVerdict> {
  const { attempt, call } = prepared;
  const steps = wants.filter(isRunnable).slice(0, MAX_PARALLEL_STEPS);
  if (steps.length > 0)
    return { work: (await Promise.all(steps.map((want) => workFor(prepared, want)))).flat() };
  const tools = await attempt.tools();
  await attempt.commit('request', async (thread) => {
    if (!(await currentCall(thread, attempt, call))) return;
    for (const want of wants) {
      if (want.kind === 'ask') await openRequest(thread, attempt.submission, call, want.request);
      if (want.kind === 'wait') await appendWait(thread, prepared, want.name);
      if (want.kind === 'invoke') await appendInvocation(thread, prepared, want, tools.get(want.tool));
    }
    await syncHold(thread, attempt.ref.runId);
  });
  return {};
}

/**
 * The bytes of the files that a Durable Tool's programmatic calls returned. They are read before its handler is
 * entered, because a handler must get every recorded result without waiting.
 */
async function invokedFiles({ attempt, call }: PreparedCall): Promise<FileContents> {
  const files = Object.values(call.steps).flatMap(({ result }) => result?.files ?? []);
  const contents = new Map<string, Buffer>();
  for (const id of new Set(files.map((file) => file.id))) {
    const bytes = await readThreadFile(attempt.db, attempt.submission, id);
    if (bytes) contents.set(id, bytes);
  }
  return contents;
}

/** Enters a Durable Tool's handler from the top, to run `step` or to find out what it wants next. */
export async function enterDurable(entered: PreparedCall, step: string | undefined): Promise<CallVerdict> {
  const { attempt, tool, input } = entered;
  const { progress, written } = progressReporter(entered);
  const entry = new HandlerEntry(entered, step);
  const ctx = {
    ...(await contextOf(entered)),
    signal: attempt.runEnded,
    progress,
    ...durableOperations(tool, entry, await invokedFiles(entered)),
  };
  entry.start(() => tool.run(input, ctx));
  const halt = await entry.halted.finally(written);

  const prepared = { ...entered, call: entry.call() };
  if (halt.kind === 'stopped') return {};
  if (halt.kind === 'suspended') return suspend(prepared, halt.wants);
  if (hasStepUnderWay(prepared.call))
    return resolveUncertainty(prepared, {
      cause: 'Its handler ended while a Step had no result',
      deadline: deadlineOf(prepared.call),
    });
  return finishCall(prepared, { ...halt, durationMs: 0 });
}
