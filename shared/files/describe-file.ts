import { createHash } from 'node:crypto';
import { PerdureError } from '../errors.js';
import { cleanName, UNKNOWN_TYPE, type FileRef } from './file.js';
import { imageSize } from './image-size.js';
import { countPages } from './pdf-pages.js';
import { decodeText } from './text-file.js';

const SIGNATURES: [mediaType: string, extension: string, start: RegExp][] = [
  ['image/png', 'png', /^\x89PNG\r\n/],
  ['image/jpeg', 'jpg', /^\xff\xd8\xff/],
  ['image/gif', 'gif', /^GIF8[79]a/],
  ['image/webp', 'webp', /^RIFF[^]{4}WEBP/],
  ['application/pdf', 'pdf', /^(\xef\xbb\xbf)?\s*%PDF-\d/],
];

type Facts = Omit<FileRef, 'id' | 'name' | 'size'> & { extension: string };

function factsOf(bytes: Buffer): Facts {
  const head = bytes.toString('latin1', 0, 64);
  const [mediaType, extension] = SIGNATURES.find(([, , start]) => start.test(head)) ?? [];
  if (mediaType && extension) {
    const details = extension === 'pdf' ? { pages: countPages(bytes) } : imageSize(bytes, mediaType);
    if (details) return { mediaType, extension, ...details };
  }
  return decodeText(bytes) === null
    ? { mediaType: UNKNOWN_TYPE, extension: 'bin' }
    : { mediaType: 'text/plain', extension: 'txt' };
}

/** Only the bytes say what a file is: names and declared types are often wrong, and providers check. */
export function describeFile(bytes: Buffer, name?: string | null): FileRef {
  const { extension, ...facts } = factsOf(bytes);
  return {
    id: createHash('sha256').update(bytes).digest('hex'),
    name: cleanName(name) ?? `file.${extension}`,
    size: bytes.length,
    ...facts,
  };
}

/** Whether an agent can read an upload is decided when a Submission names it. */
export function checkUpload({ name, size }: FileRef): void {
  if (size === 0) throw new PerdureError('invalid_input', `${JSON.stringify(name)} is empty`);
}
