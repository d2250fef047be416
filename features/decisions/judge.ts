import { z } from 'zod';
import { JsonValue, toJson } from '../../shared/json.js';
import type { TranscriptEntry } from '../../shared/runs/transcript.js';
import type { DecisionContext, DecisionModel } from './decision-model.js';
import { defineDecisions, type Decision } from './decision.js';

type Conversations = Record<'before' | 'after', TranscriptEntry[]>;

/** Who said and did what, without ids, offsets and reasoning. */
function asRead(entry: TranscriptEntry) {
  if (entry.role === 'user') return [{ user: entry.input }];
  if (entry.role === 'staff') return [{ staff: entry.text }];
  if (entry.role === 'settlement') return [];
  const calls = entry.toolCalls.map(({ name, arguments: input, result }) => ({
    tool: name,
    input,
    result:
      result?.error ??
      [result?.text, result?.data, ...(result?.elements.map(({ text }) => text) ?? [])].filter(
        (part) => part != null,
      ),
  }));
  return [{ agent: entry.text, ...(calls.length > 0 && { calls }) }];
}

/**
 * A check for `replay` that puts one Decision to a model. The model reads `{ recorded, replayed }`, the two
 * conversations, and the check passes if `accepts` its answer.
 */
export function judge<Answer>(
  model: DecisionModel,
  decision: Decision<Answer>,
  accepts: (answer: Answer) => boolean,
) {
  const definition = defineDecisions({
    input: z.object({ recorded: JsonValue, replayed: JsonValue }),
    decisions: { verdict: decision },
  });
  return async ({ before, after }: Conversations, ctx?: DecisionContext): Promise<true | string> => {
    const input = {
      recorded: toJson(before.flatMap<unknown>(asRead)),
      replayed: toJson(after.flatMap<unknown>(asRead)),
    };
    const { verdict } = (await model.evaluate(definition, input, ctx)).answers;
    return accepts(verdict) || `The judge answered ${JSON.stringify(verdict)}`;
  };
}
