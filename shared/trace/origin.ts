import { z } from 'zod';

/** Where a Source was read. The model is not shown it, and each Citation of the Source repeats it. */
export const Origin = z.object({
  title: z.string().max(500).optional().describe("The document's title, or its file's name."),
  url: z
    .url({ protocol: /^https?$/ })
    .max(10_000)
    .optional()
    .describe("With the section's anchor, or a PDF's `#page=`."),
  section: z.string().max(500).optional().describe('The headings above the quote.'),
  page: z.int().positive().optional().describe('Of a PDF, counted from its first sheet.'),
  file: z.string().max(64).optional().describe('The id of the file that it was read from.'),
  readAt: z.iso.datetime({ offset: true }).optional(),
});
export type Origin = z.infer<typeof Origin>;

/** A field that does not fit, as after a guard has rewritten it, is left out, and the others stay. */
export function originOf(source: Record<string, unknown> | undefined): Origin {
  const given = Object(source?.origin) as Record<string, unknown>;
  const fitting = Object.entries(Origin.shape).flatMap(([name, schema]) => {
    const { data } = schema.safeParse(given[name]);
    return data === undefined ? [] : [[name, data]];
  });
  return Object.fromEntries(fitting) as Origin;
}
