// A server's elicitation, as a clarification. The answer has the protocol's own form: `{ action, content }`.
import { z } from 'zod';
import type { Ask } from '../../activities/tools/suspension.js';
import { isJsonObject, JsonRecord, JsonValue, type Json, type JsonObject } from '../../shared/json.js';
import { HttpUrl } from '../../shared/schemas/checks.js';
import { clip } from '../../shared/text.js';
import type { Settings } from './options.js';
import { mapStrings, type Redact } from './redact.js';

const MAX_FORM_CHARACTERS = 200_000;

const Choices = z.array(z.object({ const: z.string(), title: z.string().optional() })).optional();

/** The keywords that the protocol allows in a form. Others, such as `pattern`, are left for the server to check. */
const Field = z
  .object({
    type: z.enum(['string', 'number', 'integer', 'boolean', 'array']),
    title: z.string(),
    description: z.string(),
    default: JsonValue,
    minLength: z.int(),
    maxLength: z.int(),
    minimum: z.number(),
    maximum: z.number(),
    minItems: z.int(),
    maxItems: z.int(),
    format: z.enum(['email', 'uri', 'date', 'date-time']).optional().catch(undefined),
    enum: z.array(z.string()),
    oneOf: Choices,
    items: z.object({
      type: z.literal('string').optional(),
      enum: z.array(z.string()).optional(),
      anyOf: Choices,
    }),
  })
  .partial()
  .transform(({ oneOf, ...field }) => JSON.parse(JSON.stringify({ ...field, anyOf: oneOf })) as JsonObject);

const Elicitation = z.union([
  z.object({ mode: z.literal('url'), message: z.string(), url: HttpUrl.max(2000) }),
  z.object({
    message: z.string(),
    requestedSchema: z.object({
      properties: z.record(z.string(), Field).default({}),
      required: z.array(z.string()).default([]),
    }),
  }),
]);

const ACTION = { type: 'string', enum: ['accept', 'decline'] };

export const CANCELLED = { action: 'cancel' };

export interface Question {
  ask: Ask;
  /** What an accepted form holds where it is left blank. Null for a link, which has no form. */
  defaults: JsonObject | null;
}

function formOf({ properties, required }: { properties: Record<string, JsonObject>; required: string[] }) {
  const filled = Object.entries(properties).flatMap(([name, field]) =>
    field.default === undefined ? [] : [[name, field.default] as const],
  );
  const defaults = Object.fromEntries(filled);
  const needed = required.filter((name) => !Object.hasOwn(defaults, name));
  const content = { type: 'object', properties, required: needed };
  const expects: JsonObject = {
    type: 'object',
    properties: { action: ACTION, content },
    required: ['action'],
  };
  if (needed.length > 0)
    expects.anyOf = [
      { type: 'object', properties: { content: { type: 'object' } }, required: ['content'] },
      { type: 'object', properties: { action: { const: 'decline' } } },
    ];
  return { expects, defaults };
}

/** Undefined for one that cannot be shown, which is then cancelled. */
export function questionOf(settings: Settings, params: unknown, redact: Redact): Question | undefined {
  if (!settings.elicitation || JSON.stringify(params ?? null).length > MAX_FORM_CHARACTERS) return undefined;
  const parsed = Elicitation.safeParse(mapStrings(JsonRecord.catch({}).parse(params), redact));
  if (!parsed.success) return undefined;
  const { expiresIn, role, blocking } = settings.elicitation;
  const terms = { kind: 'clarification' as const, expiresInMs: expiresIn, role, blocking };
  // The protocol wants it plain who is asking.
  const about = `"${settings.name}" asks: ${clip(parsed.data.message, 1800)}`;
  if ('url' in parsed.data) {
    const expects = { type: 'object', properties: { action: ACTION }, required: ['action'] };
    const where = `Open ${parsed.data.url} if you trust it, and accept when you are done.`;
    return { ask: { ...terms, about: `${about}\n\n${where}`, expects }, defaults: null };
  }
  const { expects, defaults } = formOf(parsed.data.requestedSchema);
  return { ask: { ...terms, about, expects }, defaults };
}

/** What the server is told. `answer` is null if nobody gave one in time. */
export function responseTo(answer: Json, defaults: Question['defaults']): JsonObject {
  if (!isJsonObject(answer)) return CANCELLED;
  if (answer.action !== 'accept') return { action: 'decline' };
  if (!defaults) return { action: 'accept' };
  return { action: 'accept', content: { ...defaults, ...(answer.content as JsonObject | undefined) } };
}
