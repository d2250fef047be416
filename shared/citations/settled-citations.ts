import type { Conversation } from '../conversation/conversation.js';
import { shownElements } from '../conversation/entries.js';
import type { SettledCitation } from '../submissions/settlement.js';
import type { Element, Marker } from '../trace/elements.js';

/**
 * One Citation for each cited number, in text order. A Source that compaction has removed from the
 * conversation gets its quote from `recalled`.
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
  return markers.flatMap(({ at, cited }) =>
    cited.map(({ written, source }): SettledCitation => {
      const known = conversation.elements[written - 1];
      if (source !== null) {
        const quote = quotes.get(source) ?? null;
        return { at, status: 'resolved', source, document: known?.ref ?? null, reason: null, quote };
      }
      const reason = known
        ? `[${written}] names a ${known.type} whose content was not shown`
        : `[${written}] names nothing that was shown`;
      return { at, status: 'invalid', source: null, document: null, reason, quote: null };
    }),
  );
}
