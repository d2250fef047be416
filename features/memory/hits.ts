import { originOf, type Origin } from '../../shared/trace/origin.js';
import { sectionOf, type Passage } from '../../shared/passages/split.js';
import { preview } from '../../shared/text.js';
import type { MemoryHit } from './schemas.js';

/** A document's title and URL, as far as they are usable. */
export const originIn = ({ title, url }: { title?: unknown; url?: unknown }): Pick<Origin, 'title' | 'url'> =>
  originOf({ origin: { title: (typeof title === 'string' && preview(title, 300)) || undefined, url } });

/** Where a hit stands in its document. */
export const placeOf = (passage: Passage | undefined): Pick<MemoryHit, 'section' | 'tableHeader'> =>
  passage ? { section: sectionOf(passage), tableHeader: passage.tableHeader } : {};
