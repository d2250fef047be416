import { describeFields, fieldErrors, messageOf } from '../errors.js';
import { asText, isTooDeep, MAX_JSON_DEPTH, toJson, type Json } from '../json.js';
import type { ResolvedAgent } from './resolve-agent.js';

/** What the model reads of a parsed input, or null where that is the input itself. */
export const projectInput = (agent: ResolvedAgent, input: unknown): string | null =>
  agent.prompt ? asText(toJson(agent.prompt(input))) : null;

export type Decoded = { ok: true; output: unknown } | { ok: false; problem: string };

export async function checkOutput(agent: ResolvedAgent, value: unknown): Promise<Decoded> {
  if (isTooDeep(value)) return { ok: false, problem: `It is nested more than ${MAX_JSON_DEPTH} deep` };
  const parsed = await agent.output.safeParseAsync(value);
  return parsed.success
    ? { ok: true, output: parsed.data }
    : { ok: false, problem: describeFields(fieldErrors(parsed.error)) };
}

/** Reads a model's final text as the agent's output. Models often put their JSON in a code fence. */
export async function decodeAnswer(agent: ResolvedAgent, text: string): Promise<Decoded> {
  if (!agent.outputSchema) return checkOutput(agent, text);
  const bare = text.trim();
  const fenced = bare.slice(bare.indexOf('```') + 3, bare.lastIndexOf('```')).replace(/^json/i, '');
  let problem = '';
  for (const candidate of bare.includes('```') ? [bare, fenced] : [bare]) {
    let value: Json;
    try {
      value = JSON.parse(candidate) as Json;
    } catch (error) {
      problem = `It is not JSON: ${messageOf(error)}`;
      continue;
    }
    return checkOutput(agent, value);
  }
  // One of an enum's labels needs no quotes to be understood.
  return agent.outputSchema.type === 'string' ? checkOutput(agent, bare) : { ok: false, problem };
}
