import { z } from 'zod';
import { invalidInput } from '../errors.js';
import { isJsonObject, type Json, type JsonObject } from '../json.js';
import { clip, quoted } from '../text.js';

const MAX_PATHS = 20;
const MAX_VALUES = 100;

const Scalar = z.union([z.string().max(1000), z.number(), z.boolean(), z.null()]);

/** Dotted paths into an event, each with the value that it must have, or a list of which it must have one. */
export const Filter = z
  .record(
    z.string().min(1).max(200),
    z.union([Scalar, z.array(Scalar).min(1).max(MAX_VALUES)], {
      error: `Expected a value, or a list of 1 to ${MAX_VALUES}. Name a nested field by its path: "issue.state"`,
    }),
  )
  .refine((filter) => Object.keys(filter).length <= MAX_PATHS, `Must have at most ${MAX_PATHS} paths`);
export type Filter = z.infer<typeof Filter>;

/** What a path leads to. A list stands for each of its items, and what is missing is null. */
function valuesAt(value: Json, path: string[]): Json[] {
  if (Array.isArray(value)) return value.flatMap((item) => valuesAt(item, path));
  const [key, ...rest] = path;
  if (key === undefined) return [value];
  return isJsonObject(value) && Object.hasOwn(value, key) ? valuesAt(value[key] ?? null, rest) : [null];
}

/** Tests filters against one event, reading each path once. */
export function matcherOf(event: Json): (filter: Filter) => boolean {
  const read = new Map<string, Set<Json>>();
  return (filter) =>
    Object.entries(filter).every(([path, wanted]) => {
      const values = read.get(path) ?? new Set(valuesAt(event, path.split('.')));
      read.set(path, values);
      return [wanted].flat().some((value) => values.has(value));
    });
}

/** Refuses a path that the schema rules out, since it would wait for ever. */
export function checkPaths(filter: Filter, eventSchema: JsonObject): void {
  for (const path of Object.keys(filter)) {
    let schema: Json | undefined = eventSchema;
    for (const key of path.split('.')) {
      while (isJsonObject(schema) && schema.items) schema = schema.items;
      if (!isJsonObject(schema) || !isJsonObject(schema.properties)) break;
      const fields: JsonObject = schema.properties;
      if (!Object.hasOwn(fields, key) && schema.additionalProperties === false) {
        const message = `The event has no field ${JSON.stringify(key)}, only ${quoted(Object.keys(fields))}`;
        throw invalidInput([{ field: `filter.${path}`, message: clip(message, 500) }]);
      }
      schema = fields[key];
    }
  }
}
