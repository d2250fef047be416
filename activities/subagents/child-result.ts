import { publicFailure } from '../../shared/access/sight.js';
import { asCitedText, withoutMarkers } from '../../shared/citations/crossing.js';
import { messageOf } from '../../shared/errors.js';
import type { CallState } from '../../shared/runs/call-state.js';
import { childIds } from '../../shared/subagents/parent-link.js';
import type { Settlement } from '../../shared/trace/settlement.js';
import { Citation } from '../../shared/trace/elements.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { getSubmission, settlementOf } from '../../store/submissions/ledger.js';
import type { ResultDraft } from '../../store/tools/call-results.js';
import { carry, citationsUnder, type Carried } from '../citations/carry.js';
import type { Attempt } from '../attempt/attempt.js';
import { resultOf } from '../tools/result-draft.js';
import { filesOf } from '../tools/passed-files.js';

export const childOf = ({ db, ref }: Attempt, call: CallState) =>
  getSubmission(db, { ...ref, runId: childIds(call.id).runId });

const writtenBy = (child: SubmissionRow, { citations }: Settlement) => ({
  from: child,
  isClean: citations !== undefined,
});

/** What the tool's `toResult` makes of a Settlement, if it has one. */
async function projected(attempt: Attempt, call: CallState, settlement: Settlement) {
  const tool = (await attempt.tools()).get(call.name);
  const project = tool?.delegation?.toResult;
  if (!tool || !project) return undefined;
  try {
    return await resultOf(tool, await project(settlement));
  } catch (error) {
    return { error: `The subagent completed, but its result could not be read: ${messageOf(error)}` };
  }
}

/** The projection decides what is read, so only the Sources that it still cites come along. */
async function carryProjection(
  { runtime }: Attempt,
  result: ResultDraft,
  author: ReturnType<typeof writtenBy>,
): Promise<ResultDraft> {
  if (result.error) return { ...result, error: withoutMarkers(result.error) };
  const citations = result.citations?.map((citation) => Citation.parse(citation));
  const text = await carry(runtime, { ...author, value: result.text ?? null, citations });
  const data = await carry(runtime, { ...author, value: result.data ?? null });
  const elements = [...text.elements, ...data.elements, ...(result.elements ?? [])];
  if (data.citations.length === 0)
    return {
      ...result,
      text: text.value as string | null,
      citations: text.citations,
      data: data.value,
      elements,
    };

  // Only a text can hold Citations.
  const lead = text.value === null ? '' : `${text.value as string}\n\n`;
  const rest = asCitedText(data.value, data.citations);
  const moved = rest.citations.map((citation) => ({ ...citation, at: citation.at + [...lead].length }));
  return {
    ...result,
    text: lead + rest.text,
    citations: [...text.citations, ...moved],
    data: null,
    elements,
  };
}

/** What the parent's model reads of a settled child. A child's failure is data, like any tool's. */
export async function childResult(
  attempt: Attempt,
  call: CallState,
  child: SubmissionRow,
  settlement: Settlement,
): Promise<ResultDraft> {
  const { outcome, output = null, failure, exhausted = false } = settlement;
  if (outcome === 'aborted') return { error: 'The subagent was aborted.' };
  if (failure)
    return {
      error: `The subagent failed (${failure.code}): ${withoutMarkers(publicFailure(failure).message)}`,
    };

  const author = writtenBy(child, settlement);
  const projection = await projected(attempt, call, settlement);
  if (projection) return carryProjection(attempt, projection, author);
  const written = { ...author, value: output, citations: settlement.citations };
  const { value, citations, elements } = await carry(attempt.runtime, written);
  const files = await filesOf(attempt, child, settlement);
  if (citations.length === 0) return { data: { output: value, exhausted }, ...files };
  return { ...asCitedText(value, citations), elements, data: exhausted ? { exhausted } : null, ...files };
}

/** A completed child's result as a value, for a parent whose own answer is made of it. */
export async function childValue(attempt: Attempt, call: CallState): Promise<Carried> {
  const child = await childOf(attempt, call);
  const settlement = settlementOf(child)!;
  const { output = null, exhausted = false } = settlement;
  const projection = await projected(attempt, call, settlement);
  const written = projection
    ? { value: projection.data ?? null }
    : { value: { output, exhausted }, ...citationsUnder('output', settlement) };
  return carry(attempt.runtime, { ...writtenBy(child, settlement), ...written });
}
