import { z } from 'zod';
import { clip } from '../text.js';

const MIB = 2 ** 20;

export const MAX_FILE_BYTES = 20 * MIB;
/** Longer text would fill the context of most models alone. */
export const MAX_TEXT_BYTES = MIB;
/** The most files in one Submission, result or prompt. Above 20 images Claude takes only small ones. */
export const MAX_FILES = 20;
/** The most bytes in one Submission, result or prompt. As base64 it stays under Claude's 32 MB request limit. */
export const MAX_TOTAL_BYTES = 20 * MIB;

export const FileKind = z.enum(['image', 'pdf', 'text']);
export type FileKind = z.infer<typeof FileKind>;

export const FileId = z.string().regex(/^[0-9a-f]{64}$/, 'Must be the id that an upload gave');

/** A file's id and metadata, without its bytes. */
export const FileRef = z.object({
  id: FileId.describe('The SHA-256 of its bytes.'),
  name: z.string(),
  mediaType: z.string().describe('Read from its bytes. All text is `text/plain`.'),
  size: z.int().describe('In bytes.'),
  /** Of a PDF, if they could be counted. */
  pages: z.int().optional(),
  /** Of an image, in pixels. */
  width: z.int().optional(),
  height: z.int().optional(),
  /** Of a tool's text file that passes the Tool Result Bounds: how much of its start the model reads. */
  shownBytes: z.int().optional(),
  /** Of a tool's file that is for the caller: it goes on the Settlement, and the model reads only its name. */
  handBack: z.literal(true).optional(),
  /** Of an input's file that the prompt only names: the tool that reads it. */
  readWith: z.string().optional(),
});
export type FileRef = z.infer<typeof FileRef>;

/** How a Submission names a file: one that its caller uploaded, or that its Thread has. */
export const NamedFile = z.object({
  id: FileId,
  name: z.string().nullish().describe('Default: the name that it was uploaded under.'),
});
export type NamedFile = z.infer<typeof NamedFile>;

/** A `File` or a `Blob`, or bytes with a name. */
export type FileContent = (Blob & { name?: string }) | { name?: string; data: Uint8Array };

export const UNKNOWN_TYPE = 'application/octet-stream';

/** Null for a file that a tool returned and that no model can read. */
export function kindOf({ mediaType }: Pick<FileRef, 'mediaType'>): FileKind | null {
  if (mediaType === 'text/plain') return 'text';
  if (mediaType === 'application/pdf') return 'pdf';
  return mediaType.startsWith('image/') ? 'image' : null;
}

/** Excel saves CSV in a code page. That makes it a file of no kind, but the reader can decode it, with a note. */
const TEXT_NAME = /\.(csv|tsv|txt|html?)$/i;

/** Whether it has text to search and to quote. */
export function isReadable(file: FileRef): boolean {
  const kind = kindOf(file);
  return kind === null ? TEXT_NAME.test(file.name) : kind !== 'image';
}

/** What a model can tell two files of one name apart by. */
export const shortId = ({ id }: FileRef): string => id.slice(0, 8);

/** The bytes that a file adds to a request. */
export const sentBytes = (file: FileRef): number =>
  kindOf(file) && !file.readWith ? (file.shownBytes ?? file.size) : 0;

export const totalSize = (files: { size: number }[]) => files.reduce((sum, { size }) => sum + size, 0);

export const inMiB = (bytes: number): string => `${Math.ceil((bytes / MIB) * 100) / 100} MiB`;

/** A name without folders, and without the invisible characters that would let it pass for another. */
export function cleanName(given: string | null | undefined): string | undefined {
  const name = (given ?? '')
    .slice(-1000)
    .split(/[/\\]/)
    .at(-1)!
    .normalize('NFC')
    .replace(/[\p{Bidi_Control}\p{Cs}\u200B\uFEFF]/gu, '')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
  if (/^\.*$/.test(name)) return undefined;
  const extension = /\.\w{1,10}$/.exec(name)?.[0] ?? '';
  return clip(name.slice(0, name.length - extension.length), 180) + extension;
}
