import { z } from 'zod';
import { messageOf, PerdureError, describeIssues } from '../errors.js';
import { type JsonObject, canonicalJson, toJson } from '../json.js';
import { unsendableIn } from './unsendable.js';

export const aFunction = <Fn>() =>
  z.custom<Fn>((value) => typeof value === 'function', 'Expected a function');

export const aSchema = z.custom<z.ZodType>((value) => '_zod' in Object(value), 'Expected a zod 4 schema');

export const HttpUrl = z.url({ protocol: /^https?$/, error: 'Must be an http or https URL', abort: true });

const Secret = z
  .string()
  .trim()
  .min(32, 'Must be at least 32 characters. `openssl rand -base64 32` makes them');

/** One secret, or for rotation a list with the newest first. */
export const Secrets = z.preprocess((secret) => [secret].flat(), z.array(Secret).min(1));

export const configError = (subject: string, problem: string): PerdureError =>
  new PerdureError('invalid_config', `${subject}: ${problem}`);

/** Parses part of a config, naming `subject` in the refusal. */
export function checked<Schema extends z.ZodType>(subject: string, schema: Schema, value: unknown) {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw configError(subject, describeIssues(parsed.error));
  return parsed.data;
}

/** A date, or a count of seconds or milliseconds since 1970. */
const LIKE_A_TIME = /^(?:"\d{4}-\d\d-\d\d|1\d{9}(?:\d{3})?(?:\.|$))/;

/** A default such as `() => randomUUID()` is no constant. Shown one value, a model would use it for every call. */
function mayVary(def: { defaultValue: unknown }): boolean {
  const first = canonicalJson(def.defaultValue);
  return first !== canonicalJson(def.defaultValue) || LIKE_A_TIME.test(first);
}

/** The JSON Schema of what `parseFromJson` accepts for `schema`. */
export function describeSchema(schema: z.ZodType): JsonObject {
  const described = z.toJSONSchema(schema, {
    io: 'input',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      const { def } = zodSchema._zod;
      if (def.type === 'date') Object.assign(jsonSchema, { type: 'string', format: 'date-time' });
      if (def.type === 'bigint') Object.assign(jsonSchema, { type: 'string', pattern: '^-?[0-9]+$' });
      if ((def.type === 'default' || def.type === 'prefault') && mayVary(def)) delete jsonSchema.default;
    },
  });
  delete described.$schema;
  return toJson(described) as JsonObject;
}

/** The JSON Schema of what `schema` accepts. Refuses a schema with a part that no JSON can fit. */
export function jsonSchemaOf(subject: string, schema: z.ZodType): JsonObject {
  try {
    const problem = unsendableIn(schema);
    if (problem) throw new Error(problem);
    return describeSchema(schema);
  } catch (error) {
    throw configError(subject, messageOf(error));
  }
}
