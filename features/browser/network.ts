import type { Network } from '../reader/index.js';

/** Nothing can listen on port 0, so whatever is sent to this proxy fails. */
export const DEAD_PROXY = 'http://127.0.0.1:0';

/** Chromium bypasses proxies for loopback and link-local addresses, unless given this rule. */
const NO_EXCEPTIONS = '<-loopback>';

/**
 * A network mode, as a browser context's proxy settings. Chromium applies them to every connection: redirects,
 * frames, workers, WebSockets and pop-ups alike, and whether or not a worker is attached.
 */
export function boundaryOf({ network, cdpUrl }: { network: Network; cdpUrl?: string }, proxyPort = 0) {
  if (network.mode === 'PublicWeb')
    return { proxyServer: `socks5://127.0.0.1:${proxyPort}`, proxyBypassList: NO_EXCEPTIONS };
  if (network.mode === 'Unrestricted') return cdpUrl ? {} : { proxyServer: DEAD_PROXY, proxyBypassList: '*' };
  const rules = network.hosts
    .map((host) => (/:\d+$/.test(host) ? host : `${host}:443`))
    .flatMap((host) => [`https://${host}`, `wss://${host}`]);
  return { proxyServer: DEAD_PROXY, proxyBypassList: [NO_EXCEPTIONS, ...rules].join(',') };
}

/** What an error of Chromium's means, if it comes from the boundary. */
export function refusalIn(error: string): string | undefined {
  if (error.includes('ERR_PROXY_CONNECTION_FAILED')) return 'not an allowed host';
  if (error.includes('ERR_SOCKS_CONNECTION_FAILED')) return 'not a reachable public address';
}
