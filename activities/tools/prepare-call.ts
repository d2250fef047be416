import { messageOf, describeIssues } from '../../shared/errors.js';
import { digestOf } from '../../shared/hash.js';
import { isTooDeep, MAX_JSON_DEPTH, type Json } from '../../shared/json.js';
import type { ApprovalAnswer } from '../../shared/requests/request.js';
import type { CallState } from '../../shared/runs/call-state.js';
import { parseFromJson } from '../../shared/schemas/parse-from-json.js';
import { clip, quoted } from '../../shared/text.js';
import { withFixedArguments, filledArguments } from '../../shared/tools/fixed-arguments.js';
import { contractOf, type ResolvedTool } from '../../shared/agents/resolve-tool.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import type { Attempt } from '../attempt/attempt.js';

/** A call that may reach its tool's code. */
export interface PreparedCall {
  attempt: Attempt;
  call: CallState;
  tool: ResolvedTool;
  input: unknown;
  /** The JSON that `input` was parsed from. */
  filled: Json;
}

/** Why a call may not run. The model reads it. */
export interface Refusal {
  error: string;
  refused?: 'denied' | 'budget';
}

export const denied = (error: string): Refusal => ({ error, refused: 'denied' });

export const approvalOf = (call: CallState) => call.requests.find(({ kind }) => kind === 'approval');

function checkApproval(call: CallState, input: unknown): Refusal | undefined {
  const approval = approvalOf(call);
  if (!approval?.response) return;
  if (approval.response.expired) return denied('The call was not run: its approval expired unanswered.');
  const { approved, reason } = approval.response.payload as ApprovalAnswer;
  if (!approved) return denied(`The call was denied${reason ? `: ${reason}` : '.'}`);
  if ((call.edited ?? approval).argumentsDigest !== digestOf(input))
    return denied('The call was not run: its arguments no longer read as they did when it was approved.');
}

/** A call's input for its tool's code. It has the same values in every activity. */
export async function parseArguments(
  tool: ResolvedTool,
  call: CallState,
): Promise<Pick<PreparedCall, 'input' | 'filled'> | Refusal> {
  const invalid = (why: string) => ({ error: `Invalid arguments for ${tool.name}: ${why}` });
  if (call.malformed !== undefined)
    return invalid(`they are not a JSON object: ${clip(call.malformed, 200)}`);
  if (isTooDeep(call.arguments)) return invalid(`they are nested more than ${MAX_JSON_DEPTH} deep`);
  try {
    const filled = await filledArguments(tool.input, call.arguments, call.fixed);
    const parsed = await parseFromJson(tool.input, filled);
    if (!parsed.success) return invalid(describeIssues(parsed.error));
    if (!call.fixed) return { input: parsed.data, filled };
    return { input: withFixedArguments(tool.input, call.arguments, parsed.data, call.fixed), filled };
  } catch (error) {
    return invalid(messageOf(error));
  }
}

/** Checks a call against today's code and its approval. The gate does this, and so does every activity after it. */
export async function prepareCall(attempt: Attempt, call: CallState): Promise<PreparedCall | Refusal> {
  const name = JSON.stringify(clip(call.name, 80));
  if (call.contract === null) {
    const offered = attempt.run?.setup?.tools.map((tool) => tool.name) ?? [];
    const foundBy = (await attempt.tools()).get(call.name)?.foundBy;
    if (foundBy && offered.includes(foundBy))
      return {
        error: `The tool ${name} is not selected now. Search for it again with ${foundBy}, and call it in the turn after that.`,
      };
    return {
      error: `There is no tool ${name}. ${offered.length > 0 ? `The tools are ${clip(quoted(offered), 2000)}.` : 'There are no tools.'}`,
    };
  }
  const tool = (await attempt.tools()).get(call.name);
  if (!tool)
    return denied(`The tool ${name} was removed while this call was pending, so the call did not go on.`);
  if (contractOf(tool) !== call.contract)
    return denied(
      `The tool ${name} changed from ${call.contract} to ${contractOf(tool)} while this call was pending, so the call did not go on.`,
    );
  const parsed = await parseArguments(tool, call);
  return 'error' in parsed
    ? parsed
    : (checkApproval(call, parsed.input) ?? { attempt, call, tool, ...parsed });
}

/** The context for a tool's hooks. A handler gets it with its own `signal` and `progress`. */
export async function contextOf({ attempt, call }: PreparedCall): Promise<ToolContext> {
  return {
    ...attempt.context,
    host: () => attempt,
    callId: call.id,
    idempotencyKey: call.id,
    signal: attempt.scope.signal,
    services: await attempt.services(),
    progress: () => undefined,
  };
}
