import { z } from 'zod';
import { parseInput } from '../errors.js';
import { toJson } from '../json.js';
import { resultJson } from '../schemas/result-json.js';
import { MAX_ELEMENTS, type Citation, type Element } from './elements.js';
import type { CustomEvent } from './event-types.js';
import { ToolResult, type Subtype } from './events.js';

// `Symbol.for`, because a config may load its own copy of this module.
const BRAND: unique symbol = Symbol.for('perdure.toolResult');

export interface ToolResultOptions<Data> {
  /** What a handler would otherwise return. The tool's `output` schema checks it. */
  data?: Data;
  /** Read by the model as it is, before `data`. */
  text?: string;
  /** The Sources that `text` cites. The model reads each as a Marker in its own numbers. */
  citations?: readonly z.input<typeof Citation>[];
  /** Shown first, each under its number. */
  elements?: readonly z.input<typeof Element>[];
  /**
   * Images, PDFs, text or any other files, as bytes or base64. The bytes decide the type. One with `handBack` is for
   * the caller: it goes on the Settlement, and the model reads only its name.
   */
  files?: readonly { name?: string; data: Uint8Array | string; handBack?: boolean }[];
  /** Files that need no name. */
  images?: readonly { data: Uint8Array | string; mime?: string }[];
  /** Stores the output under a type made by `defineOutputType`. */
  subtype?: Subtype;
  /** Events of types made by `defineEvent` or `defineElementEvent`. They commit with the result, in the call's stream. */
  events?: readonly CustomEvent[];
}

export type RichResult<Data = unknown> = ToolResultOptions<Data> & { readonly [BRAND]: true };

/** What a handler returns to show the model more than data: text, elements to cite or name, and files. */
export const toolResult = <Data = null>(options: ToolResultOptions<Data>): RichResult<Data> => ({
  ...options,
  [BRAND]: true,
});

/** The `data` of what a handler returns. */
export type DataOf<Returned> = Returned extends RichResult<infer Data> ? Data : Returned;

export const isRichResult = (value: unknown): value is RichResult => BRAND in Object(value);

/** A result is stored as one record, so its size is bounded. */
const Limits = z.object({
  elements: z
    .array(z.unknown())
    .max(MAX_ELEMENTS)
    .refine((all) => JSON.stringify(all).length <= 8_000_000, 'At most 8,000,000 characters in all')
    .optional(),
  events: z
    .array(z.looseObject({ base: z.literal('event', 'Expected an event of a type made by defineEvent') }))
    .max(100)
    .optional(),
});

/** Only the runtime sets these. */
const Unbounded = ToolResult.omit({ blobId: true, cut: true, definite: true });

/** What is recorded for a value that a handler returned, but for its files. Throws, naming the field, if it cannot be. */
export function recordedResult(returned: unknown): ToolResult {
  if (!isRichResult(returned)) return ToolResult.parse({ data: resultJson(returned) });
  // The events' elements join the result's own, so that they are bounded, numbered, cited and reopened like any other.
  const elements = [returned, ...(returned.events ?? []).filter((event) => event.showsElements)].flatMap(
    (holder): unknown => holder.elements ?? [],
  );
  const json = toJson({
    ...returned,
    elements,
    data: resultJson(returned.data),
    images: undefined,
    files: undefined,
  });
  parseInput(Limits, json, 'toolResult');
  return parseInput(Unbounded, json, 'toolResult');
}
