import { z } from 'zod';
import { Key } from '../identity.js';

export const ForkBody = z.strictObject({
  /** The offset of an input or a reply. The fork holds all that came before it. Default: the whole Thread. */
  before: z.int().positive().nullish(),
  /** The new Thread's id. With it, asking again is harmless. */
  threadId: Key.nullish(),
});
export type ForkBody = z.input<typeof ForkBody>;

export const Fork = z.object({
  threadId: z.string(),
  fromThreadId: z.string(),
  /** The offset of the last event that the two Threads share. */
  through: z.int(),
});
export type Fork = z.infer<typeof Fork>;
