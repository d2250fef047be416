import { z } from 'zod';
import { invalidInput, parseInput } from '../errors.js';
import { isTooDeep, MAX_JSON_DEPTH, type Json, type JsonObject } from '../json.js';

// zod compiles patterns without the `u` flag, so it would refuse every answer to one that needs it.
const needsUnicodeFlag = (pattern: unknown) => typeof pattern === 'string' && /\\[pPu]\{/.test(pattern);

/** Refuses an answer that does not fit a Request's JSON Schema. The tool's own schema reads it afterwards. */
export function checkAnswer(expects: JsonObject, payload: Json): void {
  if (isTooDeep(payload))
    throw invalidInput([{ field: 'payload', message: `Nested more than ${MAX_JSON_DEPTH} deep` }]);
  const checkable = JSON.stringify(expects, (key, value: unknown) =>
    key === 'pattern' && needsUnicodeFlag(value) ? undefined : value,
  );
  parseInput(z.fromJSONSchema(JSON.parse(checkable) as JsonObject), payload, 'payload');
}
