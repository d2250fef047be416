import { memo } from 'react';
import { segments } from '../../../../shared/citations/inserted.js';
import type { Origin } from '../../../../shared/trace/origin.js';
import type { CitedNumber, Element, Marker } from '../../../../shared/trace/elements.js';
import { client } from '../data/api.js';
import { DialogButton } from '../ui/dialog.js';
import { shown } from '../ui/format.js';
import { Facts, Problem } from '../ui/notes.js';
import { Value } from '../ui/value.js';
import { Markdown } from './markdown.js';
import { useLoaded } from '../data/queries.js';

const EVENTS_PER_READ = 200;

interface Place {
  threadId: string;
  /** Of the event that cites. */
  offset: number;
}

/** Reads back through the log, as a quote is the text that was shown last before it was cited. */
async function findSource({ threadId, offset }: Place, id: string) {
  let source: Element | undefined;
  let document: Element | undefined;
  for (let end = offset - 1; end > 0 && !document; end -= EVENTS_PER_READ) {
    const after = Math.max(0, end - EVENTS_PER_READ);
    const { events } = await client.events(threadId, { after, limit: end - after });
    const elements = events.flatMap((event) => ('elements' in event ? event.elements : []));
    source ??= elements.findLast((element) => element.id === id && element.text !== undefined);
    document = elements.findLast((element) => element.id === source?.ref);
  }
  return { source, document };
}

const WEB_ADDRESS = /^https?:\/\//i;

// The domain's `originOf` would bring zod into the page, which breaks the page's Trusted Types policy as it loads.
function originIn(source: Element | undefined) {
  const { title, section, page, url, readAt } = Object(source?.origin) as Origin;
  const place = Object.entries({ title, section, page }).filter(([, value]) => value != null);
  return { place: Object.fromEntries(place), url: WEB_ADDRESS.test(url ?? '') ? url : undefined, readAt };
}

function Source({ id, ...place }: Place & { id: string }) {
  const { data, error } = useLoaded(['source', place, id], () => findSource(place, id));
  const { source, document } = data ?? {};
  const { url, readAt, place: within } = originIn(source);
  const properties = Object.entries({ ...document?.properties, ...source?.properties, ...within });
  return (
    <>
      <Problem error={error} />
      {source && (
        <blockquote>
          <Value of={source.text} plain />
        </blockquote>
      )}
      {url && (
        <p>
          <a href={url} target="_blank" rel="noreferrer">
            Open the source
          </a>
        </p>
      )}
      <Facts of={Object.fromEntries(properties.map(([name, value]) => [name, shown(value)]))} />
      <Facts
        of={{
          Read: readAt && new Date(readAt).toLocaleString(),
          Source: <code>{id}</code>,
          'Part of': source && <code>{source.ref}</code>,
        }}
      />
    </>
  );
}

export const Cite = ({ cited: { written, source }, ...place }: Place & { cited: CitedNumber }) => (
  <DialogButton
    label={written}
    className={source === null ? 'cite invalid' : 'cite'}
    name={`${source === null ? 'Invalid citation' : 'Citation'} ${written}`}
    title={`Citation ${written}`}
  >
    {() =>
      source === null ? (
        <p>The model cited [{written}], which names no Source that it was shown.</p>
      ) : (
        <Source id={source} {...place} />
      )
    }
  </DialogButton>
);

// Each Marker's place is held through Markdown's lexer by a token that no model can guess. Its ends are
// punctuation, so that emphasis just before it still closes.
const SECRET = crypto.getRandomValues(new Uint32Array(2)).join('');
const HELD_PLACE = new RegExp(`⸢${SECRET}x(\\d+)⸣`);

/** A model's text, with a button at each Marker. */
export const CitedText = memo(({ text, markers, ...place }: Place & { text: string; markers: Marker[] }) => {
  const parts = segments(text, markers);
  const held = parts.map(({ text, citations }, at) => (citations.length ? `${text}⸢${SECRET}x${at}⸣` : text));
  const buttonsAt = (at: number) =>
    parts[at]?.citations
      .flatMap(({ cited }) => cited)
      .map((cited, key) => <Cite key={key} cited={cited} {...place} />);
  return (
    <Markdown
      text={held.join('')}
      inline={(plain) =>
        plain.split(HELD_PLACE).map((piece, index) => (index % 2 ? buttonsAt(+piece) : piece))
      }
    />
  );
});
