import { fairShare, sum } from '../collections.js';
import { asText, type Json } from '../json.js';
import type { ToolResult } from './events.js';
import { clip } from '../text.js';
import type { Element } from './elements.js';
import { kindOf, type FileRef } from '../files/file.js';

/** What stands for an oversized result, in the log and in prompts alike. */
export type TruncatedToolResult = { truncated: true; originalBytes: number; head: string; tail: string };

const codePoints = (text: string) => [...text].length;
const sizeOf = (value: Json) => Buffer.byteLength(JSON.stringify(value));

/** The longest start or end of `text` whose JSON fits in `bytes`, cut between characters. */
function fit(text: string, bytes: number, side: 'head' | 'tail'): string {
  const take = (length: number) =>
    side === 'head'
      ? text.slice(0, length).replace(/[\uD800-\uDBFF]$/, '')
      : text.slice(text.length - length).replace(/^[\uDC00-\uDFFF]/, '');
  let [low, high] = [0, Math.min(bytes, text.length)];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (sizeOf(take(middle)) <= bytes) low = middle;
    else high = middle - 1;
  }
  return take(low);
}

export function truncate(whole: string, maxBytes: number): TruncatedToolResult {
  const envelope = { truncated: true as const, originalBytes: Buffer.byteLength(whole), head: '', tail: '' };
  const half = Math.floor((maxBytes - sizeOf(envelope)) / 2);
  const head = fit(whole, half, 'head');
  return { ...envelope, head, tail: fit(whole.slice(head.length), half, 'tail') };
}

const SHORTENED = ' (shortened)';

const contentOf = ({ shown, properties, text }: Element): string =>
  shown ??
  [Object.keys(properties).length > 0 ? JSON.stringify(properties) : '', text].filter(Boolean).join('\n');

const elementBytes = (element: Element): number => Buffer.byteLength(contentOf(element));

/** Shortens what the model reads of the largest elements to fit `maxBytes`. Their `text` stays whole. */
export function boundElements(elements: Element[], maxBytes: number): Element[] {
  const contents = elements.map(contentOf);
  const sizes = contents.map((content) => Buffer.byteLength(content));
  const share = fairShare(sizes, maxBytes);
  return elements.map((element, index) => {
    const [content, size] = [contents[index]!, sizes[index]!];
    if (size <= share) return element;
    const length = Math.floor(((share - SHORTENED.length) * content.length) / size);
    return { ...element, shown: clip(content, Math.max(1, length)) + SHORTENED };
  });
}

const isReadAsText = (file: FileRef) => kindOf(file) === 'text' && !file.handBack;

const textSizes = (files: FileRef[]): number[] =>
  files.flatMap((file) => (isReadAsText(file) ? [file.size] : []));

/** Applies the Tool Result Bounds to a result's text files, which share them. */
function boundFiles(files: FileRef[], maxBytes: number): FileRef[] {
  const share = fairShare(textSizes(files), maxBytes);
  return files.map((file) =>
    isReadAsText(file) && file.size > share ? { ...file, shownBytes: share } : file,
  );
}

/**
 * Applies the Tool Result Bounds. The error, the elements, the text files, and the text with the data share
 * `maxBytes`, and only the largest of the four are cut. `whole` is the text that was cut, to be kept as a blob.
 */
export function boundResult(result: ToolResult, maxBytes: number): { result: ToolResult; whole?: string } {
  const parts = [result.text, result.data].filter((part) => part !== null);
  const contentBytes = sum(parts.map(sizeOf));
  const errorBytes = result.error === null ? 0 : sizeOf(result.error);
  const others = [result.elements.map(elementBytes), textSizes(result.files ?? [])].map(sum);
  const share = fairShare([contentBytes, errorBytes, ...others], maxBytes);
  if (result.error !== null && errorBytes > share) {
    const { head, tail, originalBytes } = truncate(result.error, share);
    result = { ...result, error: `${head}\n[cut from ${originalBytes} bytes]\n${tail}` };
  }
  result = { ...result, elements: boundElements(result.elements, share) };
  if (result.files) result = { ...result, files: boundFiles(result.files, share) };
  if (contentBytes <= share) return { result };
  const whole = parts.map(asText).join('\n');
  const data = truncate(whole, share);
  const { citations } = result;
  const cut = citations.length > 0 && {
    cut: { citations, tailAt: codePoints(whole) - codePoints(data.tail) },
  };
  return { result: { ...result, text: null, citations: [], data, ...cut }, whole };
}
