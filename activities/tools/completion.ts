import { checkOutput } from '../../shared/agents/agent-io.js';
import type { Json } from '../../shared/json.js';
import { passedByAnswer } from '../../shared/policy/budget.js';
import { declaredIn } from '../../shared/runs/batch-state.js';
import { closeBatch, type RunState } from '../../shared/runs/run-state.js';
import type { EventOf } from '../../shared/trace/events.js';
import type { Ending } from '../../store/submissions/settle.js';
import { readBlob } from '../../store/threads/blobs.js';
import type { Attempt } from '../runs/attempt.js';
import { completed } from '../runs/conclude.js';
import { RunFailure, userHook } from '../runs/run-failure.js';

/** A result as its handler returned it, before the Tool Result Bounds. */
async function wholeData(
  { runtime, submission }: Attempt,
  { blobId, data }: EventOf<'effect_result'>,
): Promise<Json> {
  const text = blobId === undefined ? null : await readBlob(runtime.store.db, submission, blobId);
  if (text === null) return structuredClone(data);
  try {
    return JSON.parse(text) as Json;
  } catch {
    return text;
  }
}

/** How the Run ends, if this batch is one successful call of its Completion Tool or of a completing action. */
export async function completionOf(attempt: Attempt, run: RunState): Promise<Ending | undefined> {
  const { agent } = attempt;
  const [call, ...others] = declaredIn(run.calls);
  if (!call?.result || call.result.error !== null || others.length > 0) return;
  const completion = [agent.completionTool, ...agent.actionCompletions].find(
    (rule) => rule?.tool === call.name,
  );
  if (!completion) return;

  const tool = (await attempt.tools()).get(call.name);
  const result = await wholeData(attempt, call.result);
  const checked = await userHook('completion', async () => {
    const output = completion.project({
      input: await tool?.input.parseAsync(structuredClone(call.arguments)),
      result,
    });
    return output === undefined && completion !== agent.completionTool
      ? undefined
      : checkOutput(agent, output);
  });
  if (!checked) return;
  if (!checked.ok)
    throw new RunFailure(
      'invalid_output',
      `"${call.name}" succeeded, but its completion does not fit the output schema. ${checked.problem}`,
    );
  // The tool has run by now, so passing a budget marks the Run and never fails it.
  const exhausted = run.exhausted ?? passedByAnswer(closeBatch(run), agent.policy);
  return completed(
    attempt,
    checked.output,
    exhausted ? { finishReason: 'budget-exhausted', exhausted } : { finishReason: 'completion-tool' },
  );
}
