import type { Conversation } from './conversation.js';
import { shownElements } from './entries.js';
import type { SettledCitation } from '../trace/settlement.js';
import type { Element, Marker } from '../trace/elements.js';
import type { KnownElement } from '../citations/catalogue.js';
import { originOf } from '../trace/origin.js';
import { audienceOf } from '../audience.js';

/** A model that repeats a Marker must not multiply a long Source into a Settlement too large to store. */
const MAX_QUOTED_CHARACTERS = 2_000_000;

function whyUncitable(known: KnownElement | undefined): string {
  if (!known) return 'nothing that was shown';
  if (known.withdrawn) return 'a memory that has been withdrawn or changed';
  return `a ${known.type} whose content was not shown`;
}

/**
 * One Citation for each cited number, in text order. A Source whose text the conversation no
 * longer holds gets its quote from `recalled`, which alone has Origins.
 */
export function settledCitations(
  conversation: Conversation,
  markers: readonly Marker[],
  recalled: readonly Element[] = [],
): SettledCitation[] {
  if (markers.length === 0) return [];
  const shown = conversation.entries.flatMap(shownElements).map(({ element }) => element);
  const quotes = new Map(
    [...shown, ...recalled].flatMap(({ id, text }) => (text === undefined ? [] : [[id, text]])),
  );
  const origins = new Map(recalled.map((element) => [element.id, originOf(element)]));
  const quoted = new Set<string>();
  let characters = 0;
  return markers.flatMap(({ at, cited }) =>
    cited.map(({ written, source }): SettledCitation => {
      const known = conversation.elements[written - 1];
      if (source !== null) {
        const text = quotes.get(source) ?? null;
        characters += text?.length ?? 0;
        const quote = characters > MAX_QUOTED_CHARACTERS && quoted.has(source) ? null : text;
        quoted.add(source);
        return {
          at,
          status: 'resolved',
          source,
          document: known?.ref ?? null,
          reason: null,
          quote,
          ...origins.get(source),
          ...audienceOf(known),
        };
      }
      const reason = `[${written}] names ${whyUncitable(known)}`;
      return {
        at,
        status: 'invalid',
        source: null,
        document: null,
        reason,
        quote: null,
        ...audienceOf(known),
      };
    }),
  );
}
