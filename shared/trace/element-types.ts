import { z } from 'zod';
import { registerErrorClass, parseInput } from '../errors.js';
import { JsonRecord, toJson, type JsonObject } from '../json.js';
import { Origin } from './origin.js';
import { Element } from './elements.js';
import type { TaggedSchema } from './trace.js';
import { byTag, checkTag, describeUnknown } from './type-set.js';

type Properties = z.ZodType<object, object>;

export interface ElementTypeOptions<Tag, Schema extends Properties, Fields> {
  /** The tag that its elements are stored under, and the word that the model sees beside their numbers. */
  type: Tag;
  /** Default: any JSON object. */
  properties?: Schema;
  /** What the model first reads of an element. Default: its properties and its text. */
  render?: (element: Fields & { properties: z.output<Schema> }) => string;
}

const REFERENCE = { id: Element.shape.id, ref: Element.shape.ref };
const SOURCE = {
  id: Element.shape.id,
  ref: z.string('A Source must name the element that it is part of'),
  text: z.string(),
  origin: Origin.optional(),
};

function defineElement<Tag extends string, Schema extends Properties, Shape extends z.ZodRawShape>(
  shape: Shape,
  options: ElementTypeOptions<Tag, Schema, z.output<z.ZodObject<Shape>>>,
) {
  const { type, render } = options;
  checkTag(type);
  const properties = (options.properties ?? JsonRecord) as Schema;
  const schema = z.object({ ...shape, type: z.literal(type), properties, shown: z.string().optional() });
  /** Makes an element for a tool's result or an input's attachments. Throws if it does not fit. */
  const create = (fields: z.input<z.ZodObject<Shape>> & { properties?: z.input<Schema> }): Element => {
    const element = parseInput(schema, { properties: {}, ...fields, type }, type);
    return Element.parse(toJson({ ...element, shown: render?.(element as Parameters<typeof render>[0]) }));
  };
  return Object.assign(schema, { create });
}

type AnyProperties = z.ZodType<JsonObject, JsonObject>;

/** A type of thing that the model can name to a tool but cannot cite, such as a document in a listing. */
export const defineReference = <const Tag extends string, Schema extends Properties = AnyProperties>(
  options: ElementTypeOptions<Tag, Schema, { id: string; ref: string | null }>,
) => defineElement(REFERENCE, options);

/** A type of thing whose text the model sees and can cite, such as a passage. */
export const defineSource = <const Tag extends string, Schema extends Properties = AnyProperties>(
  options: ElementTypeOptions<Tag, Schema, { id: string; ref: string; text: string }>,
) => defineElement(SOURCE, options);

export class UnknownElementTypeError extends Error {
  override readonly name = 'UnknownElementTypeError';

  constructor(
    readonly type: unknown,
    known: Iterable<string>,
  ) {
    super(describeUnknown('element', type, known));
  }
}
registerErrorClass(UnknownElementTypeError, 'UnknownElementTypeError');

/** What the built-in tools show. No program can list these, so every set lets them through. */
const BUILT_IN = [
  'web_page',
  'web_passage',
  'file',
  'file_passage',
  'mcp_result',
  'mcp_passage',
  'memory_document',
  'memory',
];

/** The types that stored elements are read back as. A set never changes. */
export class ElementTypes<Types extends TaggedSchema[] = []> {
  readonly #types: Map<string, Types[number]>;

  constructor(...types: Types) {
    this.#types = byTag('element', types);
  }

  including<More extends TaggedSchema[]>(...types: More): ElementTypes<(Types | More)[number][]> {
    return new ElementTypes<(Types | More)[number][]>(...this.#types.values(), ...types);
  }

  /** As `decode`, for an element that a tool showed. One of a built-in tool's types is given back as it is. */
  decodeShown(stored: unknown): z.output<Types[number]> | Element {
    const { type } = Object(stored) as { type: string };
    return BUILT_IN.includes(type) && !this.#types.has(type) ? Element.parse(stored) : this.decode(stored);
  }

  decode(stored: unknown): z.output<Types[number]> {
    const { type } = Object(stored) as { type: string };
    const schema = this.#types.get(type);
    if (!schema) throw new UnknownElementTypeError(type, this.#types.keys());
    return parseInput(schema, stored, type);
  }
}
