const DATA_URL = /^data:([^,]{0,200}),/i;
const BASE64 = /^[\w+/=\s-]+$/;

/** The bytes of a data URL, which are either base64 or percent-encoded. */
function bytesOfDataUrl(url: string, [prefix, type = '']: RegExpExecArray): Buffer {
  const encoded = url.slice(prefix.length);
  if (/;base64$/i.test(type)) return Buffer.from(encoded, 'base64');
  const byteOf = (_escape: string, hex: string) => String.fromCharCode(parseInt(hex, 16));
  const raw = Buffer.from(encoded).toString('latin1');
  return Buffer.from(raw.replace(/%([0-9a-f]{2})/gi, byteOf), 'latin1');
}

/** A file's content in any of the AI SDK's forms. Nothing for one that is elsewhere, as a URL is never fetched. */
export function bytesIn(data: unknown): Buffer | undefined {
  if (data instanceof Uint8Array) return Buffer.from(data);
  if (data instanceof ArrayBuffer) return Buffer.from(data);
  if (data instanceof URL) return bytesIn(data.href);
  if (typeof data === 'string') {
    const match = DATA_URL.exec(data);
    if (match) return bytesOfDataUrl(data, match);
    // A relative URL is made of base64's characters too. Of files, only a JPEG starts with a slash.
    const isPath = data.startsWith('/') && !data.startsWith('/9j/');
    return BASE64.test(data) && !isPath ? Buffer.from(data, 'base64') : undefined;
  }
  const tagged = Object(data) as { type?: unknown; data?: unknown; text?: unknown; url?: unknown };
  if (tagged.type === 'text' && typeof tagged.text === 'string') return Buffer.from(tagged.text);
  if (tagged.type === 'Buffer' && Array.isArray(tagged.data)) return Buffer.from(tagged.data as number[]);
  return tagged.type === 'data' || tagged.type === 'url' ? bytesIn(tagged.data ?? tagged.url) : undefined;
}
