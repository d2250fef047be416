import { setTimeout as sleep } from 'node:timers/promises';
import { openRequests } from '../../shared/runs/call-state.js';
import { ToolError, type Tool, type ToolContext } from '../../shared/tools/tool.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import { readThreadState } from '../../store/threads/thread-state.js';
import { attemptOf } from '../tools/attempt-of.js';

const POLL_MS = 50;

/**
 * A batch's calls run at once, but a model that writes a file and then runs it means them in order. This waits
 * for the batch's earlier calls of `tools`, and says whether all of them succeeded. A programmatic call waits for
 * none: its caller's code gives the order.
 */
export async function afterEarlierCalls(
  ctx: ToolContext,
  tools: readonly Tool[],
  maxWaitMs: number,
): Promise<boolean> {
  const { runtime, ref, run } = attemptOf(ctx);
  const giveUpAt = Date.now() + maxWaitMs;
  for (let calls = run?.calls ?? []; ;) {
    const position = calls.findIndex(({ id }) => id === ctx.callId);
    if (calls[position]?.caller) return true;
    const earlier = calls.filter(
      ({ name }, index) => index < position && tools.some((tool) => tool.name === name),
    );
    if (earlier.some((call) => openRequests(call).length > 0 || call.result?.error)) return false;
    if (earlier.every(({ result }) => result)) return true;
    await sleep(POLL_MS);
    // Read apart from the Attempt's snapshot, whose epoch must not move.
    const submission = await getSubmission(runtime.store.db, ref);
    if (ctx.signal.aborted || submission.status === 'settled' || Date.now() > giveUpAt)
      throw new ToolError('The call was not run: an earlier one had not finished. Ask for it again');
    calls = (await readThreadState(runtime.store, submission)).runs[ref.runId]?.calls ?? [];
  }
}

/** Data and not an error, so that one mistake counts as one failed Tool Call. */
export const SKIPPED = 'Not run, because an earlier call of this batch did not succeed.';
