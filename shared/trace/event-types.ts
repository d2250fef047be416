import { z } from 'zod';
import { registerErrorClass, parseInput, PerdureError } from '../errors.js';
import { toJson, type JsonObject } from '../json.js';
import type { ElementTypes } from './element-types.js';
import { Element } from './elements.js';
import {
  Actor,
  AnyEvent,
  BuiltInEvent,
  Input,
  Reopened,
  RolloverAsked,
  ToolOutput,
  Withheld,
  type Subtype,
} from './events.js';
import { tag, type TaggedSchema } from './trace.js';
import { byTag, checkTag, describeUnknown } from './type-set.js';
import { configError } from '../schemas/checks.js';

const BUILT_IN: TaggedSchema[] = [...BuiltInEvent.options, Reopened, RolloverAsked, Withheld];

export interface EventTypeOptions<Tag, Fields> {
  /** The tag that its events are stored under. */
  type: Tag;
  /** Schemas of JSON values. */
  fields: Fields;
}

/** The schema of a type that adds `fields` to `base`, and a function that checks those fields. */
function extend<Tag extends string, Base extends z.ZodRawShape, Fields extends z.ZodRawShape>(
  base: Base,
  { type, fields }: EventTypeOptions<Tag, Fields>,
) {
  checkTag(type);
  const refuse = (problem: string) => configError(`Event type "${type}"`, problem);
  if (BUILT_IN.some((builtIn) => tag(builtIn) === type)) throw refuse('A built-in event has this tag');
  const taken = Object.keys(fields).find((name) => name in base || name === 'base' || name === 'settlement');
  if (taken) throw refuse(`The runtime uses the field "${taken}". Choose another name`);
  const own = z.strictObject(fields);
  const shape = { ...base, ...fields, type: z.literal(type) };
  return {
    schema: z.object(shape as Omit<Base, 'type'> & Fields & { type: z.ZodLiteral<Tag> }),
    checked: (values: z.input<typeof own>) => toJson(parseInput(own, values, type)) as JsonObject,
  };
}

/** An event of your own type, ready to be recorded. */
export type CustomEvent = JsonObject & { type: string; base: 'event'; actor: Actor; showsElements?: true };

/** A fact of your own. A tool records one with `toolResult({ events })`; the model never sees it. */
export function defineEvent<const Tag extends string, Fields extends z.ZodRawShape>(
  options: EventTypeOptions<Tag, Fields> & { /** Default `system`. */ actor?: Actor },
) {
  const { type, actor = 'system' } = options;
  const { schema, checked } = extend(AnyEvent.shape, options);
  const create = (fields: Parameters<typeof checked>[0]): CustomEvent => ({
    ...checked(fields),
    type,
    base: 'event',
    actor,
  });
  return Object.assign(schema, { create });
}

/** As `defineEvent`, with `elements` that the model is shown, after those of the result that records the event. */
export function defineElementEvent<const Tag extends string, Fields extends z.ZodRawShape>(
  options: Parameters<typeof defineEvent<Tag, Fields>>[0],
) {
  const elements = z.array(Element).default([]);
  const schema = defineEvent({ ...options, fields: { ...options.fields, elements } });
  const createPlain = schema.create;
  schema.create = (fields) => ({ ...createPlain(fields), showsElements: true });
  return schema;
}

function defineSubtype<Base extends z.ZodRawShape>(base: Base) {
  return <const Tag extends string, Fields extends z.ZodRawShape>(options: EventTypeOptions<Tag, Fields>) => {
    const { schema, checked } = extend({ ...base, base: AnyEvent.shape.base }, options);
    const create = (fields: Parameters<typeof checked>[0]): Subtype => ({
      type: options.type,
      fields: checked(fields),
    });
    return Object.assign(schema, { create });
  };
}

/** An input with a tag and fields of its own. An agent's `inputType` makes one of each input. */
export const defineInputType = defineSubtype(Input.shape);

/** A tool output with a tag and fields of its own, which the model does not see: `toolResult({ subtype })`. */
export const defineOutputType = defineSubtype(ToolOutput.shape);

export class UnknownEventTypeError extends Error {
  override readonly name = 'UnknownEventTypeError';

  constructor(
    readonly type: unknown,
    known: Iterable<string>,
  ) {
    super(describeUnknown('event', type, known));
  }
}
registerErrorClass(UnknownEventTypeError, 'UnknownEventTypeError');

/** The types that stored events are read back as: the built-in ones and those given. A set never changes. */
export class EventTypes<Types extends TaggedSchema[] = []> {
  readonly #types: Map<string, TaggedSchema>;

  constructor(...types: Types) {
    this.#types = byTag('event', [...BUILT_IN, ...types]);
  }

  including<More extends TaggedSchema[]>(...types: More): EventTypes<(Types | More)[number][]> {
    return new EventTypes(...this.#types.values(), ...types);
  }

  /** Throws unless the set has a type with this tag. */
  schemaOf(type: string): TaggedSchema {
    const schema = this.#types.get(type);
    if (!schema) throw new UnknownEventTypeError(type, this.#types.keys());
    return schema;
  }

  /** Checks a stored event against its type, and with `elementTypes` each of its elements against theirs. */
  decode(
    stored: unknown,
    elementTypes?: ElementTypes<TaggedSchema[]>,
  ): z.output<
    Types[number] | typeof BuiltInEvent | typeof Reopened | typeof RolloverAsked | typeof Withheld
  > {
    const { type, seq, ts, elements } = Object(stored) as AnyEvent;
    const schema = this.schemaOf(type);
    if ((seq == null) !== (ts == null))
      throw new PerdureError('invalid_input', `${type}: An event has both \`seq\` and \`ts\`, or neither`);
    const event = parseInput(schema, stored, type) as z.output<Types[number]>;
    if (!elementTypes || !Array.isArray(elements)) return event;
    return Object.assign(event as object, {
      elements: elements.map((each) => elementTypes.decodeShown(each)),
    }) as typeof event;
  }
}
