import { z } from 'zod';
import { FileRef } from '../files/file.js';
import { JsonRecord, JsonValue } from '../json.js';
import { Settlement } from '../trace/settlement.js';
import { Element } from '../trace/elements.js';
import { builtIn, ROOT, type ThreadEvent } from '../trace/events.js';
import { settlementIn } from './thread-state.js';

const common = { offset: z.int(), submissionId: z.string().nullable() };

const files = z.array(FileRef).optional();

const TranscriptCall = z.object({
  id: z.string(),
  name: z.string(),
  arguments: JsonRecord,
  result: z
    .object({
      data: JsonValue,
      text: z.string().nullable(),
      error: z.string().nullable(),
      elements: z.array(Element),
      files,
    })
    .optional(),
});

export const TranscriptEntry = z.discriminatedUnion('role', [
  z.object({ role: z.literal('user'), ...common, input: JsonValue, files }),
  z.object({
    role: z.literal('assistant'),
    ...common,
    text: z.string(),
    reasoning: z.string().nullable(),
    toolCalls: z.array(TranscriptCall),
  }),
  z.object({ role: z.literal('staff'), ...common, name: z.string(), text: z.string() }),
  z.object({ role: z.literal('settlement'), ...common, settlement: Settlement }),
]);
export type TranscriptEntry = z.infer<typeof TranscriptEntry>;

/** The conversation as a person reads it, each call with its result. A Projection: it is rebuilt from the log. */
export function transcriptOf(events: readonly ThreadEvent[]): TranscriptEntry[] {
  const entries: TranscriptEntry[] = [];
  const calls = new Map<string | null, z.infer<typeof TranscriptCall>>();
  for (const event of events.map(builtIn)) {
    const at = { offset: event.offset, submissionId: event.runId };
    const settlement = settlementIn(event);
    if (settlement) entries.push({ role: 'settlement', ...at, settlement });
    const attached = 'files' in event && event.files && { files: event.files };
    if (event.type === 'input' && event.stream === ROOT && !event.rewind?.retries)
      entries.push({
        role: 'user',
        ...at,
        submissionId: event.submissionId,
        input: event.payload,
        ...attached,
      });
    if (event.type === 'staff_message')
      entries.push({ role: 'staff', ...at, name: event.name, text: event.text });
    if (event.type === 'model_output') {
      const toolCalls = event.toolCalls.map((call) => TranscriptCall.parse(call));
      for (const call of toolCalls) calls.set(call.id, call);
      entries.push({ role: 'assistant', ...at, text: event.content, reasoning: event.reasoning, toolCalls });
    }
    // The later of the two stands: an Unknown Outcome may be closed after its Run has settled.
    if (event.type === 'tool_output' || (event.type === 'effect_result' && event.step === null)) {
      const call = calls.get(event.callId);
      if (call)
        call.result = {
          data: event.data,
          text: event.text,
          error: event.error,
          elements: event.elements,
          ...attached,
        };
    }
  }
  return entries;
}
