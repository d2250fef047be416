import { canonicalJson, isTooDeep, mapStrings, stringsIn, type Json } from '../json.js';
import { isError, resultJson } from '../schemas/result-json.js';
import { clip } from '../text.js';
import type { GuardDecision } from '../trace/guard-decision.js';
import { GuardError, type Checking } from './guards.js';

const TIMEOUT_MS = 30_000;
const MAX_REASON = 500;

/** A guard's mistake, in the runtime's own words, which quote no value. */
export class GuardMistake extends Error {}

/** Puts the parts of one value to a guard. Each method gives what the guard returned. */
export interface Checker<Part extends string> {
  /** For a value that has the user's own types. */
  value(value: unknown, part: Part): Promise<unknown>;
  json(value: Json, part: Part): Promise<Json>;
  text(text: string, part: Part): Promise<string>;
  /** Each distinct string in a value, by itself. */
  strings(value: Json, part: Part): Promise<Json>;
}

export type Ruling<Value> =
  { ok: true; value: Value; guard: GuardDecision } | { ok: false; guard: Required<GuardDecision> };

/** An error's message may quote the value that was being checked, so only its class and its place are kept. */
function whyFailed(error: unknown): string {
  if (error instanceof GuardMistake) return error.message;
  if (!isError(error)) return 'It threw something that is not an Error';
  const frames = (error.stack ?? '').replace(error.message, '').split('\n');
  const place = frames.find((line) => /^\s+at /.test(line)) ?? '';
  return `It threw ${error.name} ${place.trim()}`.trim();
}

/** Runs a guard over the parts of one value that `work` puts to it, and gives one decision. It never throws. */
export async function judge<Context, Part extends string, Value>(
  guard: (value: never, ctx: Context & Checking<Part>) => unknown,
  context: Context,
  work: (check: Checker<Part>) => Promise<Value>,
): Promise<Ruling<Value>> {
  const timeUp = new AbortController();
  const { signal } = timeUp;
  let isChanged = false;

  const check: Checker<Part> = {
    async value(value, part) {
      signal.throwIfAborted();
      const before = canonicalJson(resultJson(value));
      const returned = await guard(value as never, { ...context, part, signal });
      if (returned === undefined) throw new GuardMistake('It returned nothing. Return the value to use');
      if (typeof value === 'string' && part !== 'input' && part !== 'data' && typeof returned !== 'string')
        throw new GuardMistake(`It returned no text for the part "${part}"`);
      if (part === 'answer' && typeof value !== 'string' && typeof returned === 'string')
        throw new GuardMistake('It returned text for an answer that is not text');
      const after = resultJson(returned);
      if (isTooDeep(after)) throw new GuardMistake('What it returned is nested too deep');
      if (canonicalJson(after) !== before) isChanged = true;
      return returned;
    },
    json: async (value, part) => resultJson(await check.value(structuredClone(value), part)),
    text: async (text, part) => (text === '' ? text : ((await check.value(text, part)) as string)),
    async strings(value, part) {
      const checked = new Map<string, string>();
      for (const text of new Set(stringsIn(value))) checked.set(text, await check.text(text, part));
      return mapStrings(value, (text) => checked.get(text)!);
    },
  };

  const timer = setTimeout(
    () => timeUp.abort(new GuardMistake(`It took over ${TIMEOUT_MS / 1000} s`)),
    TIMEOUT_MS,
  );
  const late = new Promise<never>((_, reject) => {
    signal.addEventListener('abort', () => reject(signal.reason as Error));
  });
  try {
    const value = await Promise.race([work(check), late]);
    return { ok: true, value, guard: { decision: isChanged ? 'changed' : 'passed' } };
  } catch (error) {
    if (error instanceof GuardError)
      return { ok: false, guard: { decision: 'blocked', reason: clip(error.message, MAX_REASON) } };
    return { ok: false, guard: { decision: 'failed', reason: clip(whyFailed(error), MAX_REASON) } };
  } finally {
    clearTimeout(timer);
  }
}
