import type { Request } from 'express';
import { PerdureError } from '../../shared/errors.js';
import { LOCAL_CALLER, type Caller } from '../../shared/identity.js';

export const isLoopback = (hostname: string): boolean =>
  /^(localhost|127(\.\d{1,3}){3}|\[?::1\]?)$/i.test(hostname);

/**
 * The caller when there is no authenticator. A web page can reach a loopback port, directly or through a name
 * that it points there, so `Host` must be loopback and `Origin`, if sent, must be this very server.
 */
export function localCaller(request: Request): Caller {
  const host = URL.parse(`http://${request.headers.host}`);
  const origin = request.get('origin');
  const foreign =
    !host || !isLoopback(host.hostname)
      ? 'Host'
      : origin && URL.parse(origin)?.host !== host.host && 'Origin';
  if (foreign)
    throw new PerdureError(
      'forbidden',
      `${foreign}: With no authenticator configured, the API serves only its own loopback address`,
    );
  return LOCAL_CALLER;
}
