import { z } from 'zod';
import { parseInput } from '../../shared/errors.js';
import { asText, toJson, type Json } from '../../shared/json.js';
import { bytesIn } from './inline-data.js';

const Text = z.string().nullish();

const Part = z.object({
  type: z.string(),
  text: Text,
  data: z.unknown().optional(),
  url: z.unknown().optional(),
  filename: Text,
});

/** The AI SDK's `ToolResultOutput`, of version 6 or 7. */
const ModelOutput = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['text', 'json', 'error-text', 'error-json']), value: z.unknown().optional() }),
  z.object({ type: z.literal('execution-denied'), reason: Text }),
  z.object({ type: z.literal('content'), value: z.array(Part) }),
]);

export interface ReadOutput {
  data?: Json;
  text?: string;
  error?: string;
  files?: { name?: string; data: Buffer }[];
}

function readContent(parts: z.infer<typeof Part>[]): ReadOutput {
  const texts: string[] = [];
  const files: NonNullable<ReadOutput['files']> = [];
  for (const { type, text, data, url, filename } of parts) {
    const bytes = bytesIn(data ?? url);
    const link = url ?? (Object(data) as { url?: unknown }).url;
    if (type === 'text') texts.push(text ?? '');
    else if (bytes) files.push({ name: filename ?? undefined, data: bytes });
    else if (typeof link === 'string' || link instanceof URL) texts.push(`(a file at ${link.toString()})`);
    else texts.push(`(content of the type "${type}", which cannot be shown)`);
  }
  return { text: texts.join('\n\n') || undefined, files };
}

/** What the AI SDK would have shown a model of a tool's result. A refusal names `field`. */
export function readModelOutput(given: unknown, field: string): ReadOutput {
  const output = parseInput(ModelOutput, given, field);
  if (output.type === 'content') return readContent(output.value);
  if (output.type === 'execution-denied')
    return { error: `The call was denied${output.reason ? `: ${output.reason}` : '.'}` };
  const value = toJson(output.value ?? null);
  return output.type.startsWith('error') ? { error: asText(value) || 'The call failed.' } : { data: value };
}
