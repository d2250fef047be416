import { asText, type Json } from '../../shared/json.js';
import type { Element } from '../../shared/trace/elements.js';
import type { RunInput } from './protocol.js';

/** A client that has no state sends `{}`. */
const saysNothing = (value: Json) => ['null', '""', '{}', '[]'].includes(JSON.stringify(value));

/** A request's `context` and `state`, as attachments of its message. They are the caller's words, like the message. */
export function pageContext({ context, state = null }: RunInput, messageId: string): Element[] {
  const ofState = saysNothing(state) ? [] : [{ description: "The page's state", value: state }];
  return [...(context ?? []), ...ofState].map(({ description, value }, index) => ({
    type: 'page_context',
    id: `${messageId}#${index}`,
    ref: messageId,
    properties: { description },
    text: asText(value),
  }));
}
