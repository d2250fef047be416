import { now } from '../../shared/identity.js';
import { frontierOf } from '../../shared/runs/batch-state.js';
import {
  awaitsWorkflow,
  fatalErrorOf,
  openRequests,
  type CallState,
  earlierInSequence,
} from '../../shared/runs/call-state.js';
import type { TurnVerdict, Work } from '../../shared/runs/protocol.js';
import type { RunState } from '../../shared/runs/run-state.js';
import { expireRequest, getRequest } from '../../store/requests/request-rows.js';
import { childStatuses, type ChildStatuses } from '../../store/submissions/children.js';
import { holdOf, syncHold } from '../../store/submissions/lane.js';
import type { Attempt } from '../attempt/attempt.js';
import { endRun } from './conclude.js';
import { RunFailure } from '../attempt/run-failure.js';
import { refuseIfOverBudget } from './stop-policy.js';
import { completionOf } from './completion.js';
import { appendOutputs } from '../tools/batch-outputs.js';
import { askClient } from '../tools/client-tool.js';
import { gateBatch } from '../tools/gate.js';
import { handlerWork } from '../tools/tries.js';

/** The next thing for an open Tool Batch: commit it, gate it, wait on its Requests, or have its calls run. */
export async function superviseBatch(attempt: Attempt, run: RunState): Promise<TurnVerdict | void> {
  const turn = run.usage.turns + 1;
  const pending = frontierOf(run.calls);
  if (pending.length === 0) return commitBatch(attempt, run);
  if (await refuseIfOverBudget(attempt, run)) return;
  if (await expireRequests(attempt, run)) return;

  const children = await childStatuses(attempt.db, attempt.ref.tenant, run.calls);
  const hold = holdOf(run, children);
  if (hold && hold === attempt.submission.status) return { next: 'wait', turn, ...describeWait(run) };
  if (hold || attempt.submission.status !== 'running')
    return attempt.commit('hold', (thread) => syncHold(thread, attempt.ref.runId));
  if (await gateBatch(attempt, run)) return;
  if (await askClient(attempt, pending)) return;

  const work = await readyWork(attempt, pending, children);
  if (work.length === 0) return { next: 'wait', turn, ...describeWait(run) };
  return { next: 'call', turn, work, parallel: attempt.policy.maxParallelTools };
}

/** The calls that can run now. A running child holds one of the batch's places until it stops. */
async function readyWork(attempt: Attempt, pending: CallState[], children: ChildStatuses): Promise<Work[]> {
  const tools = await attempt.tools();
  let places =
    attempt.policy.maxParallelTools - [...children.values()].filter((status) => status === 'running').length;
  const isReady = (call: CallState) => {
    if (children.has(call.id)) return children.get(call.id) === 'settled';
    if (openRequests(call).length > 0 || awaitsWorkflow(call)) return false;
    if (earlierInSequence(pending, call, tools).length > 0) return false;
    return tools.get(call.name)?.delegation?.kind !== 'attached' || places-- > 0;
  };
  const work = pending.filter(isReady).map((call) => handlerWork(attempt, call, tools.get(call.name)));
  // A local activity holds its workflow task, so the batch's other calls would not start until it had ended.
  return work.every(({ local }) => local) ? work : work.map((each) => ({ ...each, local: undefined }));
}

/** Closes a batch whose calls have all ended. What can end the Run here must also be known to `needsOnlyOutputs`. */
async function commitBatch(attempt: Attempt, run: RunState): Promise<void> {
  const fatal = run.calls.find((call) => fatalErrorOf(call) !== undefined);
  if (fatal) throw new RunFailure('tool_failed', `The tool "${fatal.name}" failed: ${fatalErrorOf(fatal)}`);
  const ending = await completionOf(attempt, run);
  if (ending && 'outcome' in ending) return endRun(attempt, ending);
  await attempt.commit('tool_outputs', (thread) => appendOutputs(thread, attempt, run, ending));
}

async function expireRequests(attempt: Attempt, run: RunState): Promise<boolean> {
  const due = run.calls
    .flatMap(openRequests)
    .filter(({ expiresAt }) => expiresAt !== null && expiresAt <= now());
  if (due.length === 0) return false;
  await attempt.commit('request', async (thread) => {
    for (const { id } of due) {
      const row = await getRequest(thread.db, attempt.ref.tenant, id);
      if (row.status === 'open') await expireRequest(thread, row);
    }
    await syncHold(thread, attempt.ref.runId);
  });
  return true;
}

function describeWait({ calls }: RunState) {
  const open = calls.flatMap(openRequests);
  const otherwise = calls.some(awaitsWorkflow) ? 'a workflow' : 'subagents';
  const expiries = open.flatMap(({ expiresAt }) => (expiresAt === null ? [] : [Date.parse(expiresAt)]));
  return {
    why: `Waiting for ${[...new Set(open.map(({ kind }) => kind))].join(' and ') || otherwise}`,
    ...(expiries.length > 0 && { forMs: Math.max(Math.min(...expiries) - Date.now(), 1) }),
  };
}
