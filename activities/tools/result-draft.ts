import type { ResolvedAgent } from '../../shared/agents/resolve-agent.js';
import { messageOf, describeIssues } from '../../shared/errors.js';
import { resultFiles } from '../../shared/files/result-files.js';
import { isTooDeep, MAX_JSON_DEPTH } from '../../shared/json.js';
import type { ResolvedTool } from '../../shared/agents/resolve-tool.js';
import { PrivateToolError, ToolError } from '../../shared/tools/tool.js';
import { isRichResult, recordedResult, toolResult } from '../../shared/trace/tool-result.js';
import type { ResultDraft } from '../../store/tools/call-results.js';

/** What a handler returned, as a result. Throws if it cannot be one, with the reason as a clause. */
export async function usableResult(
  agent: ResolvedAgent,
  tool: ResolvedTool,
  value: unknown,
): Promise<ResultDraft> {
  const draft = await checkedResult(tool, value);
  for (const element of draft.elements ?? []) agent.elementTypes?.decodeShown(element);
  for (const { type } of [draft.subtype ?? [], draft.events ?? []].flat()) agent.eventTypes?.schemaOf(type);
  return draft;
}

async function checkedResult(tool: ResolvedTool, value: unknown): Promise<ResultDraft> {
  const returned = isRichResult(value) ? value : toolResult({ data: value });
  const checked = await tool.output?.safeParseAsync(returned.data);
  if (checked && !checked.success) throw new Error(describeIssues(checked.error));
  const result = recordedResult(checked ? { ...returned, data: checked.data } : returned);
  if ([result.data, result.elements].some((part) => isTooDeep(part)))
    throw new Error(`it is nested more than ${MAX_JSON_DEPTH} deep`);
  return { ...result, ...resultFiles(returned), events: returned.events };
}

export const cannotUse = (tool: ResolvedTool, why: unknown): string =>
  `${tool.name} ran, but its result cannot be used: ${messageOf(why)}`;

/** A Subagent's projected result, or else the error that says why it cannot be used. */
export const resultOf = (tool: ResolvedTool, value: unknown): Promise<ResultDraft> =>
  checkedResult(tool, value).catch((why: unknown) => ({ error: cannotUse(tool, why) }));

export const errorOf = (tool: ResolvedTool, error: unknown): ResultDraft & { error: string } => ({
  error: messageOf(error),
  ...(error instanceof ToolError && !(error instanceof PrivateToolError) && { definite: true }),
  ...(tool.onError === 'fail' && { fatal: true }),
});
