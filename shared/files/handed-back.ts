import { z } from 'zod';
import { Audience, audienceOf } from '../audience.js';
import { namesOf } from './file-parts.js';
import { FileRef } from './file.js';

export const SettledFile = FileRef.omit({ shownBytes: true, handBack: true }).extend({
  /** Set if a staff tool handed it back. Customers do not get such a file. */
  audience: Audience.optional(),
});
export type SettledFile = z.infer<typeof SettledFile>;

/** A Run's files after one more result. A file takes the place of an earlier one with its name and its audience. */
export function withHandedBack(
  earlier: SettledFile[] | undefined,
  output: { files?: FileRef[]; audience?: Audience },
): SettledFile[] | undefined {
  const handed = (output.files ?? []).filter(({ handBack }) => handBack);
  if (handed.length === 0) return earlier;
  return latestOfEach([
    ...(earlier ?? []),
    ...handed.map((file) => SettledFile.parse({ ...file, ...audienceOf(output) })),
  ]);
}

export const latestOfEach = (files: SettledFile[]): SettledFile[] => [
  ...new Map(files.map((file) => [`${file.audience}/${file.name}`, file])).values(),
];

/** What the model reads of a result's text and files: of those that were handed back, only the names. */
export function shownToModel({ text, files }: { text: string | null; files?: FileRef[] }) {
  const handed = (files ?? []).filter(({ handBack }) => handBack);
  if (handed.length === 0) return { text, ...(files && { files }) };
  const note = `These files go with your answer, so do not repeat their content in it: ${namesOf(handed)}.`;
  const others = files!.filter(({ handBack }) => !handBack);
  return { text: text === null ? note : `${text}\n\n${note}`, ...(others.length > 0 && { files: others }) };
}
