import { PerdureError } from './errors.js';

/** Text without its byte order mark. Another encoding is refused, as reading it would silently lose letters. */
export function decodeUtf8(bytes: Uint8Array, subject: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new PerdureError('invalid_input', `${subject} is not UTF-8. Save or send it as UTF-8`, { cause });
  }
}
