import { z } from 'zod';
import { Key } from '../../shared/identity.js';

export const MAX_MESSAGES = 10_000;

export const ImportBody = z.strictObject({
  agent: z.string(),
  messages: z
    .array(z.unknown())
    .min(1, 'Must hold a message')
    .max(MAX_MESSAGES, `At most ${MAX_MESSAGES} messages`)
    .describe("The AI SDK's UI messages or model messages, oldest first."),
  ownerId: Key.optional().describe('The id of the principal whose Thread it becomes. Default: the caller.'),
});

/** Something in a message that the Thread does not hold. */
export const LeftOut = z.object({
  message: z.int().describe('Its index in `messages`.'),
  what: z.enum(['system', 'reasoning', 'file', 'result', 'part', 'blocked']),
  why: z.string(),
});
export type LeftOut = z.infer<typeof LeftOut>;

export const Imported = z.object({
  threadId: z.string(),
  offset: z.int().describe('Where the imported history ends in the Thread Log.'),
  leftOut: z.array(LeftOut),
});
export type Imported = z.infer<typeof Imported>;
