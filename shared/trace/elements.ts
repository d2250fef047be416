import { z } from 'zod';
import { JsonRecord } from '../json.js';

/** Something the model is shown and can refer to again. With `text` it is a Source, else a Reference. */
export const Element = z.looseObject({
  type: z.string(),
  id: z.string(),
  ref: z.string().nullable().default(null),
  properties: JsonRecord.default({}),
  text: z.string().optional(),
});
export type Element = z.infer<typeof Element>;

export const Citation = z.object({
  at: z.int(),
  status: z.enum(['resolved', 'invalid']),
  source: z.string().nullable().default(null),
  document: z.string().nullable().default(null),
  reason: z.string().nullable().default(null),
});
export type Citation = z.infer<typeof Citation>;

export const CitedNumber = z.object({ written: z.int(), source: z.string().nullable().default(null) });
export const Marker = z.object({ at: z.int(), text: z.string(), cited: z.array(CitedNumber) });
export type Marker = z.infer<typeof Marker>;
