import { reanchored } from '../../shared/citations/reanchor.js';
import { mapStrings, type Json } from '../../shared/json.js';
import { OUTPUT_BLOCKED, type RunState } from '../../shared/runs/run-state.js';
import type { Fault, GuardDecision } from '../../shared/trace/guard-decision.js';
import type { SettledCitation } from '../../shared/trace/settlement.js';
import { groupBy } from '../../shared/collections.js';
import { askOutputGuard } from '../attempt/ask-output-guard.js';
import type { Attempt } from '../attempt/attempt.js';

export const canRepair = ({ policy }: Attempt, run: RunState, kind: string): boolean =>
  !run.exhausted && run.notices.filter((earlier) => earlier === kind).length < policy.maxOutputRepairs;

const blocked = ({ decision, reason }: GuardDecision): Fault => ({
  ok: false,
  kind: OUTPUT_BLOCKED,
  notice:
    decision === 'blocked'
      ? `Your answer was blocked, and nobody has seen it: ${reason}\nGive another answer, and do not mention this one.`
      : 'Your answer could not be checked, and nobody has seen it. Give it again.',
  message: `The agent's output guard ${decision === 'blocked' ? 'blocked' : 'could not check'} the answer`,
});

/** The output to settle with: the guard's, or else the set reply once no repair is left. Otherwise, why there is none. */
export async function guardAnswer(
  attempt: Attempt,
  output: unknown,
  isRepairable: boolean,
): Promise<({ ok: true; output: unknown } | Fault) & { guard?: GuardDecision }> {
  const ruling = await askOutputGuard(attempt, output, 'answer');
  if (!ruling) return { ok: true, output };
  const { guard } = ruling;
  if (ruling.ok) return { ok: true, output: ruling.value, guard };
  const { blockedReply } = attempt.agent.guards;
  if (isRepairable || blockedReply === undefined) return { ...blocked(guard), guard };
  return { ok: true, output: blockedReply, guard };
}

/** A structured output's Citations, placed in the guard's version of it. */
export function citationsMoved(before: Json, after: Json, citations: SettledCitation[]): SettledCitation[] {
  const byPath = groupBy(citations, ({ path }) => path ?? '');
  const texts = new Map<string, string>();
  mapStrings(after, (text, path) => texts.set(path, text).get(path)!);
  const moved: SettledCitation[] = [];
  mapStrings(before, (text, path) => {
    moved.push(...reanchored(text, texts.get(path) ?? '', byPath.get(path) ?? []));
    return text;
  });
  return moved;
}
