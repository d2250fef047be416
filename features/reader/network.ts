import { z } from 'zod';
import { clip, quoted } from '../../shared/text.js';
import { ToolError } from '../../shared/tools/tool.js';

export type Network =
  /** HTTPS and WSS to these hosts alone. A host without a port means 443. */
  | { mode: 'ExactHosts'; hosts: readonly string[] }
  /** Any public address, checked as each connection is made. */
  | { mode: 'PublicWeb' }
  /** Whatever the machine can reach. */
  | { mode: 'Unrestricted' };

export const MAX_URL_LENGTH = 8192;

/** `example.com` is read as an address bar would read it, and so is `example.com:8443`. */
function readUrl(text: string): URL | undefined {
  const trimmed = text.trim();
  const whole = /^[a-z][a-z\d+.-]*:(?!\d+([/?#]|$))/i.test(trimmed) ? trimmed : `https://${trimmed}`;
  return URL.canParse(whole) ? new URL(whole) : undefined;
}

// Hosts become Chromium's proxy rules, where `*`, `,`, `;` and a leading dot would widen them.
const PLAIN_ORIGIN = /^https:\/\/(\w[\w.-]*|\[[\da-f:]+\])(:\d+)?\/$/;

const Host = z.string().transform((text, ctx) => {
  const url = readUrl(text);
  if (url && PLAIN_ORIGIN.test(url.href)) return url.host;
  ctx.addIssue(`${JSON.stringify(text)} is not one HTTPS host, such as "example.com" or "example.com:8443"`);
  return z.NEVER;
});

export const NetworkPolicy = z.discriminatedUnion('mode', [
  z.strictObject({
    mode: z.literal('ExactHosts'),
    hosts: z
      .array(Host)
      .min(1)
      .max(1000)
      .transform((hosts) => [...new Set(hosts)].sort()),
  }),
  z.strictObject({ mode: z.literal(['PublicWeb', 'Unrestricted']) }),
]);

/** The URL to open, or a refusal that says why not. Its addresses are checked as it is connected to. */
export function pageUrl(text: string, network: Network): URL {
  if (text.length > MAX_URL_LENGTH) throw new ToolError(`A URL is at most ${MAX_URL_LENGTH} characters`);
  const url = readUrl(text);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new ToolError('Only an http: or https: URL can be opened');
  if (url.username || url.password) throw new ToolError('A URL must hold no user name or password');
  if (network.mode === 'ExactHosts' && !(url.protocol === 'https:' && network.hosts.includes(url.host)))
    throw new ToolError(
      `${url.origin} is not allowed. Only these are, over HTTPS: ${clip(quoted(network.hosts), 1000)}`,
    );
  return url;
}

export const withoutFragment = (url: string): string => url.split('#')[0]!;

/** For a tool's description, after another sentence. */
export const describeHosts = (network: Network): string =>
  network.mode === 'ExactHosts' ? ` Hosts: ${network.hosts.slice(0, 20).join(', ')}.` : '';
