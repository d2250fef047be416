// Talks to an authorization server. What it says in an error may repeat a token, so only the error's code is kept.
import type {
  AuthorizationServerMetadata,
  OAuthClientInformationMixed,
  OAuthTokens,
} from '@modelcontextprotocol/client';
import { isLoopback } from '../../../api/http/local-only.js';
import { PerdureError } from '../../../shared/errors.js';
import { McpFailure } from '../failure.js';
import { loadSdk, withSizeLimit } from '../transport.js';

/** An authorization server, and who this application is to it. Tokens go nowhere else, whatever a server says later. */
export interface Authority {
  url: string;
  metadata?: AuthorizationServerMetadata;
  client: OAuthClientInformationMixed;
  resource?: string;
  /** The origin of the MCP server that named it. */
  origin: string;
}

/** What a grant keeps, encrypted. */
export interface Tokens {
  authority: Authority;
  accessToken: string;
  refreshToken?: string;
  /** In milliseconds since 1970. */
  refreshAt?: number;
}

const REQUEST_MS = 15_000;
const MAX_REPLY_BYTES = 2 ** 20;
const EARLY_REFRESH_MS = 60_000;

/** A server's metadata must not lead a worker to a plain-HTTP service inside its network, or a person to a script. */
export function checkEndpoint(origin: string, endpoint: string | URL): void {
  const { protocol, hostname } = new URL(endpoint);
  const isAllowed = isLoopback(hostname)
    ? isLoopback(new URL(origin).hostname) && /^https?:$/.test(protocol)
    : protocol === 'https:';
  if (!isAllowed)
    throw new PerdureError(
      'invalid_config',
      'its OAuth endpoints must be https, and only on loopback if it is',
    );
}

export const fetchFor = (origin: string) => async (url: string | URL, init?: RequestInit) => {
  checkEndpoint(origin, url);
  const response = await fetch(url, { ...init, redirect: 'manual', signal: AbortSignal.timeout(REQUEST_MS) });
  return withSizeLimit(response, { bytes: 0 }, MAX_REPLY_BYTES);
};

/** An OAuth error's code, such as `invalid_grant`, or else the system's. */
export function codeOf(error: unknown): string {
  const { code, cause, name } = Object(error) as {
    code?: unknown;
    cause?: { code?: unknown };
    name?: unknown;
  };
  const isCode = (each: unknown): each is string => typeof each === 'string' && /^[a-z_]{1,40}$/i.test(each);
  return [code, cause?.code, name].find(isCode) ?? 'error';
}

export const authorityFailure = (error: unknown) =>
  error instanceof PerdureError
    ? error
    : new McpFailure('unsent', `its authorization server failed (${codeOf(error)})`);

function tokensOf(authority: Authority, { access_token, refresh_token, expires_in }: OAuthTokens): Tokens {
  // The error of `Headers` would quote it.
  if (!/^[!-~]+$/.test(access_token)) throw Object.assign(new Error(), { code: 'unusable_token' });
  const tokens = { authority, accessToken: access_token, refreshToken: refresh_token };
  if (!expires_in) return tokens;
  const lifetime = expires_in * 1000;
  return { ...tokens, refreshAt: Date.now() + lifetime - Math.min(EARLY_REFRESH_MS, lifetime / 2) };
}

const termsOf = ({ metadata, client, resource, origin }: Authority) => ({
  metadata,
  clientInformation: client,
  resource,
  fetchFn: fetchFor(origin),
});

interface Code {
  authorizationCode: string;
  codeVerifier: string;
  redirectUri: string;
  iss?: string;
}

export async function redeem(authority: Authority, code: Code): Promise<{ tokens: Tokens; scope?: string }> {
  const sdk = await loadSdk();
  const given = await sdk.exchangeAuthorization(authority.url, { ...termsOf(authority), ...code });
  return { tokens: tokensOf(authority, given), scope: given.scope };
}

/** The SDK also gives `server_error` for a reply that it cannot read, such as a proxy's page. */
const OUTAGES = ['server_error', 'temporarily_unavailable'];
const REFUSING_STATUSES = [200, 400, 401, 403];

/**
 * New tokens, or the code with which the server refused. Not all say `invalid_grant`: some have a code of their own,
 * and some send it with HTTP 200. An outage is thrown.
 */
export async function refresh(
  authority: Authority,
  refreshToken: string,
): Promise<Tokens | { refusal: string }> {
  const sdk = await loadSdk();
  const terms = termsOf(authority);
  let status = 0;
  async function fetchFn(url: string | URL, init?: RequestInit) {
    const response = await terms.fetchFn(url, init);
    status = response.status;
    return response;
  }
  try {
    return tokensOf(
      authority,
      await sdk.refreshAuthorization(authority.url, { ...terms, fetchFn, refreshToken }),
    );
  } catch (error) {
    const code = codeOf(error);
    if (!(error instanceof sdk.OAuthError) || OUTAGES.includes(code) || !REFUSING_STATUSES.includes(status))
      throw error;
    return { refusal: code };
  }
}

/** RFC 7009, for which the SDK has no function. A server that offers no endpoint lets its tokens run out. */
export async function revoke({ authority, accessToken, refreshToken }: Tokens): Promise<void> {
  const { metadata, client, origin } = authority;
  const { revocation_endpoint: endpoint } = (metadata ?? {}) as { revocation_endpoint?: string };
  if (!endpoint) return;
  const sdk = await loadSdk();
  const method = sdk.selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []);
  const { client_id: id, client_secret: secret = '' } = client;
  for (const [hint, token] of Object.entries({ refresh_token: refreshToken, access_token: accessToken })) {
    if (!token) continue;
    const body = new URLSearchParams({ token, token_type_hint: hint });
    const headers = new Headers();
    if (method === 'client_secret_basic') headers.set('authorization', `Basic ${btoa(`${id}:${secret}`)}`);
    else body.set('client_id', id);
    if (method === 'client_secret_post') body.set('client_secret', secret);
    const response = await fetchFor(origin)(endpoint, { method: 'POST', headers, body });
    await response.body?.cancel();
    if (response.status >= 500 || response.status === 429)
      throw new Error(`The authorization server answered HTTP ${response.status}`);
  }
}
