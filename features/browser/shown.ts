import { z } from 'zod';
import { now } from '../../shared/identity.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import { toolResult } from '../../shared/trace/tool-result.js';
import { documentOf, shownReading, type Extent, type Reading } from '../reader/index.js';
import type { PageContent } from './page.js';
import type { PageState } from './results.js';

export const Url = z.string().describe('A full URL.');
export const From = z.int().min(0).default(0).describe('To read on, the `next` of the result before.');

/** A page's passages, cut and cited as the reader's are. */
export async function shownContent(page: PageContent, input: Reading & Extent, ctx: ToolContext) {
  const { url, content, truncated } = page;
  const readAt = now();
  const notes = truncated ? [...page.notes, 'The page is too long, so its end was not read'] : page.notes;
  const document = await documentOf(content, input, ctx);
  return shownReading(document, input, { url, name: content.name, readAt, notes }, ctx);
}

export const shownScreenshot = ({ image, ...state }: PageState & { image: Buffer }) =>
  toolResult({ data: state, images: [{ data: image }] });
