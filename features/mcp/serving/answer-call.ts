import type { CallToolResult, InputRequiredResult } from '@modelcontextprotocol/server';
import { sightOf } from '../../../shared/access/sight.js';
import { partOf, type Json } from '../../../shared/json.js';
import type { SubmissionView } from '../../../shared/submissions/submission.js';
import { withTimeLimit } from '../../../shared/time-limit.js';
import { waitForSubmission } from '../../../store/submissions/view.js';
import { resultOf, safeMessage, saying, type McpCall } from './call.js';
import { answerable, applyResponses, inputRequestsOf } from './input-requests.js';
import type { ServedTool } from './served-tools.js';
import { taskOf } from './tasks.js';

export interface ToolCall {
  tool: ServedTool;
  input: unknown;
  /** What a client of revision 2026-07-28 says that it can do. */
  capabilities: Json | undefined;
  /** Set when the client calls again with answers. The caller may read this Submission. */
  resumes?: { runId: string; responses: Record<string, unknown> };
}

/** Work that takes longer than this is a task, for a client that takes one. */
const QUICK_MS = 2000;

const takesTasks = (capabilities: Json | undefined) =>
  partOf(partOf(capabilities, 'extensions'), 'io.modelcontextprotocol/tasks') !== undefined;

async function waitFor(
  call: McpCall,
  runId: string,
  ms: number,
  stopsAtHold: boolean,
): Promise<SubmissionView> {
  const ends = stopsAtHold ? ['settled', 'waiting', 'parked'] : undefined;
  const until = ends && (({ status }: SubmissionView) => ends.includes(status));
  const view = await withTimeLimit(ms, call.signal, (signal) =>
    waitForSubmission(call.store, { tenant: call.caller.tenant, runId }, { signal, until }),
  );
  return sightOf(call).submission(view);
}

async function answer(call: McpCall, { tool, input, capabilities, resumes }: ToolCall) {
  const { wait } = call.serving;
  const runId = resumes?.runId ?? (await tool.submissionFor(input));
  if (resumes) await applyResponses(call, runId, resumes.responses);
  if (tool.submits && takesTasks(capabilities)) {
    const view = await waitFor(call, runId, Math.min(wait, QUICK_MS), true);
    return view.settlement ? resultOf(view) : { resultType: 'task', ...taskOf(view) };
  }

  // A question that was dismissed, or a link that was opened, is not put again in the same call.
  const unseen = async () => {
    const requests = capabilities ? await answerable(call, runId) : [];
    return inputRequestsOf(
      requests.filter(({ id }) => !resumes?.responses[id]),
      capabilities,
    );
  };
  const asking = (inputRequests: object) => ({
    resultType: 'input_required',
    inputRequests,
    requestState: runId,
  });
  const already = await unseen();
  if (Object.keys(already).length > 0) return asking(already);
  // Whoever submits hears at once of work that waits, as for a person.
  const view = await waitFor(call, runId, wait, tool.submits);
  const inputRequests = await unseen();
  return Object.keys(inputRequests).length > 0 ? asking(inputRequests) : resultOf(view);
}

/** A result, a demand for input or a task. A refusal is a result too, so that the calling model reads it. */
export async function answerCall(
  call: McpCall,
  toolCall: ToolCall,
): Promise<CallToolResult | InputRequiredResult> {
  try {
    return (await answer(call, toolCall)) as CallToolResult | InputRequiredResult;
  } catch (error) {
    const goesOn = toolCall.resumes
      ? `. The Submission ${toolCall.resumes.runId} goes on, so do not repeat it`
      : '';
    return saying(safeMessage(call, error) + goesOn, true);
  }
}
