import type { FlexibleSchema } from 'ai';
import { z } from 'zod';
import { messageOf } from '../../shared/errors.js';
import { isJsonObject, JsonRecord, toJson, type Json, type JsonObject } from '../../shared/json.js';
import { checkAnswer } from '../../shared/requests/check-answer.js';

export interface InputSchemas {
  input: z.ZodType;
  /** What the model is shown, where that is not `input`'s own JSON Schema. */
  inputSchema?: JsonObject;
}

export const isZod4 = (schema: unknown): schema is z.ZodType => '_zod' in Object(schema);

/** As the tool's author meant it: a `format` only describes, and OpenAPI's `nullable` allows null. */
function asMeant(schema: JsonObject): JsonObject {
  return JSON.parse(JSON.stringify(schema), (key, value: Json) => {
    if (key === 'format' && typeof value === 'string') return undefined;
    return isJsonObject(value) && value.nullable === true ? { anyOf: [value, { type: 'null' }] } : value;
  }) as JsonObject;
}

/** Some of JSON Schema, such as `if`, has no match in zod. Such arguments go unchecked, as all do in the AI SDK. */
function canCheck(schema: JsonObject): boolean {
  try {
    z.fromJSONSchema(schema);
    return true;
  } catch {
    return false;
  }
}

/** For a schema that is not zod 4's: JSON Schema, zod 3, Valibot, ArkType. Only the AI SDK knows them all. */
export async function foreignSchemas(given: unknown): Promise<InputSchemas> {
  const { asSchema } = await import('ai');
  const schema = asSchema(given as FlexibleSchema<unknown>);
  const inputSchema = toJson(await schema.jsonSchema) as JsonObject;
  delete inputSchema.$schema;
  const meant = asMeant(inputSchema);
  const isCheckable = !schema.validate && canCheck(meant);

  async function validate(value: JsonObject): Promise<unknown> {
    if (isCheckable) checkAnswer(meant, value, 'input');
    const result = (await schema.validate?.(value)) ?? { success: true, value };
    if (!result.success) throw result.error;
    return result.value;
  }
  const input = JsonRecord.transform((value, ctx) =>
    validate(value).catch((error: unknown) => {
      ctx.addIssue({ code: 'custom', message: messageOf(error) });
      return z.NEVER;
    }),
  );
  return { input, inputSchema: { type: 'object', ...inputSchema } };
}
