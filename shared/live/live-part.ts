import { z } from 'zod';
import { AnyEvent, type ThreadEvent } from '../trace/events.js';

const inTurn = { runId: z.string(), turn: z.int() };

const DraftPart = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), ...inTurn, text: z.string() }),
  z.object({ type: z.literal('reasoning'), ...inTurn, text: z.string() }),
  /** One cited number. `at` counts code points in the Turn's text; `source` is null if it names no Source. */
  z.object({
    type: z.literal('citation'),
    ...inTurn,
    at: z.int(),
    written: z.int(),
    source: z.string().nullable(),
  }),
  /** Drop the text, reasoning and citations that came since the last `model_output`. */
  z.object({ type: z.literal('retract') }),
]);

const EventPart = z.object({ type: z.literal('event'), event: AnyEvent });

export const PartData = z.discriminatedUnion('type', [...DraftPart.options, EventPart]);

/** A part without its id: the `data` of a server-sent event. */
export type PartData = z.infer<typeof DraftPart> | { type: 'event'; event: ThreadEvent };

/**
 * One part of a live stream, with the `id` that resumes right after it. The parts that come before a
 * `model_output`, and are not retracted, add up to exactly its text, reasoning and Markers.
 */
export type LivePart = PartData & { id: string };
