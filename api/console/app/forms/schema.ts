import { messageOf } from '../../../../shared/errors.js';
import { parseExactJson } from '../../../../shared/exact-json.js';
import type { Json, JsonObject } from '../../../../shared/json.js';

/** The part of JSON Schema that a form is made from. The server checks the rest. */
export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: Json;
  enum?: Json[];
  const?: Json;
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
}

/** One control, or with `fields` a group of them. Its `name` is its path in the value, as JSON. */
export type Field = { name: string; key: string; schema: Schema; required: boolean; nullable: boolean } & (
  | { kind: 'text' | 'number' | 'lines' | 'json' }
  | { kind: 'choice'; choices: Json[] }
  | { kind: 'group'; fields: Field[] }
);

function withoutNull(schema: Schema): Schema {
  const [type, ...types] = [schema.type ?? []].flat().filter((name) => name !== 'null');
  if (Array.isArray(schema.type) && types.length === 0) return { ...schema, type };
  const [only, ...others] = schema.anyOf?.filter(({ type }) => type !== 'null') ?? [];
  return only && others.length === 0 ? { ...schema, anyOf: undefined, ...only } : schema;
}

function choicesOf(schema: Schema): Json[] | undefined {
  if (schema.const !== undefined) return [schema.const];
  if (schema.anyOf?.every((option) => option.const !== undefined)) return schema.anyOf.map((o) => o.const!);
  return schema.enum ?? (schema.type === 'boolean' ? [true, false] : undefined);
}

/** What has no control of its own, such as a union or a list of objects, is typed as JSON. */
export function fieldOf(given: Schema, path: string[], required = true): Field {
  const schema = withoutNull(given);
  const field = {
    name: JSON.stringify(path),
    key: path.at(-1)!,
    schema,
    required,
    nullable: schema !== given,
  };
  const choices = choicesOf(schema);
  if (choices) return { ...field, kind: 'choice', choices };
  if (schema.type === 'string') return { ...field, kind: 'text' };
  if (schema.type === 'number' || schema.type === 'integer') return { ...field, kind: 'number' };
  if (schema.type === 'array' && schema.items?.type === 'string') return { ...field, kind: 'lines' };
  if (schema.type !== 'object' || !schema.properties) return { ...field, kind: 'json' };
  const fields = Object.entries(schema.properties).map(([key, property]) =>
    fieldOf(property, [...path, key], !!schema.required?.includes(key) && property.default === undefined),
  );
  return { ...field, kind: 'group', fields };
}

/** What a form's controls hold, by name. */
export type Typed = { get(name: string): unknown };

const typedIn = (data: Typed, { name }: Field) => (data.get(name) as string | null | undefined) ?? '';

const isBlank = (field: Field, data: Typed): boolean =>
  field.kind === 'group' ? field.fields.every((part) => isBlank(part, data)) : !typedIn(data, field).trim();

function parsed({ key, schema }: Field, text: string): Json {
  try {
    return parseExactJson(text);
  } catch (cause) {
    if (cause instanceof RangeError) throw new Error(`${key}: ${cause.message}`, { cause });
    // Where text may do, words need no quotes. What starts like JSON was meant as JSON.
    if (!schema.type && !/^\s*[[{"]/.test(text)) return text;
    throw new Error(`${key}: Not valid JSON. ${messageOf(cause)}`, { cause });
  }
}

/** A number's control also takes `007` and `.5`, which JSON does not. */
const asJsonNumber = (text: string) =>
  text
    .trim()
    .replace(/^(-?)0*(?=\d)/, '$1')
    .replace(/^(-?)\./, (_all, sign: string) => `${sign}0.`);

/** The value that a filled-in form stands for. A blank field is left out, so its default applies. */
export function valueOf(field: Field, data: Typed): Json | undefined {
  if (isBlank(field, data)) {
    if (!field.required) return undefined;
    if (field.nullable) return null;
    if (field.kind !== 'group' && field.kind !== 'lines') return undefined;
  }
  const text = typedIn(data, field);
  switch (field.kind) {
    case 'group': {
      const entries = field.fields.map((part) => [part.key, valueOf(part, data)] as const);
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Json;
    }
    case 'text':
      return text;
    case 'number':
      return parsed(field, asJsonNumber(text));
    case 'lines':
      return text.split('\n').flatMap((line) => line.trim() || []);
    default:
      return parsed(field, text);
  }
}

/** What a form's controls hold for a value, by name. `valueOf` reads the value back. */
export function textsOf(field: Field, value: Json | undefined): [string, string][] {
  if (value === undefined || value === null) return [];
  if (field.kind === 'group')
    return field.fields.flatMap((part) => textsOf(part, (value as JsonObject)[part.key]));
  if (field.kind === 'text' && typeof value === 'string') return [[field.name, value]];
  if (field.kind === 'lines' && Array.isArray(value)) return [[field.name, (value as string[]).join('\n')]];
  return [[field.name, JSON.stringify(value, null, field.kind === 'json' ? 2 : 0)]];
}
