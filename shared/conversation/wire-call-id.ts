import { sha256 } from '../hash.js';

const ALPHANUMERICS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';

/** Nine alphanumerics, which is all that Mistral accepts and what every other provider does too. */
export const wireCallId = (callId: string): string =>
  sha256(callId)
    .slice(0, 36)
    .replace(/..../g, (hex) => ALPHANUMERICS[parseInt(hex, 16) % ALPHANUMERICS.length]!);
