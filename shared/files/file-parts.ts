import type { FilePart, ModelMessage, TextPart } from 'ai';
import { quoted } from '../text.js';
import { kindOf, sentBytes, type FileRef } from './file.js';

const IMAGE_TOKENS = 1_500;
/** Providers read a page both as text and as a picture. */
const PAGE_TOKENS = 2_000;
const BYTES_PER_PAGE = 50_000;
const MAX_TOKENS = 1_000_000;

/** About what a provider charges for a file. It goes by pixels and pages, never by base64. */
export function fileTokens(file: FileRef): number {
  if (file.readWith) return 0;
  const kind = kindOf(file);
  if (kind === 'image') return IMAGE_TOKENS;
  if (kind !== 'pdf') return Math.ceil(sentBytes(file) / 4);
  return Math.min(MAX_TOKENS, PAGE_TOKENS * (file.pages ?? Math.ceil(file.size / BYTES_PER_PAGE)));
}

/** Text that any estimator counts as these files' tokens: each word is four bytes, and one token. */
export const fillerFor = (files: readonly FileRef[] = []): string =>
  files.map((file) => ' the'.repeat(fileTokens(file))).join('');

export const namesOf = (files: readonly FileRef[]): string => quoted(files.map(({ name }) => name));

/** A file in a request. The id is the hash of its bytes, so the request's hash covers them without holding them. */
export const filePart = (file: FileRef): FilePart => ({
  type: 'file',
  data: `perdure-file:${file.id}`,
  mediaType: file.mediaType,
  providerOptions: { perdure: { file } },
});

export const fileIn = (part: { type: string; providerOptions?: FilePart['providerOptions'] }) =>
  part.type === 'file' ? (part.providerOptions?.perdure?.file as FileRef | undefined) : undefined;

export const filesIn = ({ role, content }: ModelMessage): FileRef[] =>
  role === 'user' && Array.isArray(content) ? content.flatMap((part) => fileIn(part) ?? []) : [];

/** Text that introduces a file or stands for one. It is marked, since it is not what the user wrote. */
export const aboutFile = (text: string): TextPart => ({
  type: 'text',
  text,
  providerOptions: { perdure: { aboutFile: true } },
});
