import { createHash, randomUUID } from 'node:crypto';
import { serveModern } from './modern-server.js';

const text = (text) => ({ content: [{ type: 'text', text }] });

/**
 * An MCP server with its own authorization server, as strict as RFC 9700 asks: it checks PKCE, the client, the
 * redirect and the resource, and a code or a refresh token that is used twice revokes all that came of it.
 */
export async function serveWithOAuth({ consentPage }: any = {}) {
  const tokens = new Map<string, any>();
  const clients = new Map<string, any>();
  const accountOf = ({ http }) => tokens.get(http.req.headers.get('authorization').slice(7));
  const paid: string[] = [];
  const server = await serveModern({
    whoami: (ctx) => text(`${accountOf(ctx).user} with ${ctx.http.req.headers.get('authorization')}`),
    pay: (ctx) => text(`Payment ${paid.push(accountOf(ctx).user)}`),
  });
  const { origin } = new URL(server.url);
  const state = {
    refreshes: 0,
    redeemed: 0,
    revoked: [],
    isDown: false,
    beforeRefresh: undefined,
    /** The status and body with which every refresh is answered. */
    refreshReply: undefined,
    expiresIn: 3600,
  };

  function issue(kind, grant) {
    const token = `mandrake-${kind}-${randomUUID()}`;
    tokens.set(token, { ...grant, kind, isSpent: false });
    return token;
  }
  function spend(kind, token) {
    const grant = tokens.get(token);
    if (grant?.kind !== kind) return undefined;
    if (grant.isSpent) grant.family.isRevoked = true;
    grant.isSpent = true;
    return grant.family.isRevoked ? undefined : grant;
  }

  async function exchange(form, request) {
    const isRefresh = form.get('grant_type') === 'refresh_token';
    if (isRefresh) await state.beforeRefresh?.();
    if (isRefresh && state.refreshReply) return state.refreshReply;
    if (state.isDown) return [503, { error: 'temporarily_unavailable', error_description: `${form}` }];
    const [id, secret] = atob(request.headers.authorization?.slice(6) ?? '').split(':');
    if (!secret || clients.get(id)?.client_secret !== secret) return [401, { error: 'invalid_client' }];
    state[isRefresh ? 'refreshes' : 'redeemed']++;
    const grant = isRefresh ? spend('refresh', form.get('refresh_token')) : spend('code', form.get('code'));
    const proof = createHash('sha256')
      .update(`${form.get('code_verifier')}`)
      .digest('base64url');
    const isProven = isRefresh || (proof === grant?.challenge && form.get('redirect_uri') === grant.redirect);
    if (grant?.client !== id || !isProven || form.get('resource') !== server.url)
      return [400, { error: 'invalid_grant', error_description: `${form}` }];
    const pair = { access_token: issue('access', grant), refresh_token: issue('refresh', grant) };
    return [200, { ...pair, token_type: 'Bearer', expires_in: state.expiresIn, scope: grant.scope }];
  }

  function authorize(query, user) {
    const [client, redirect] = [query.get('client_id'), query.get('redirect_uri')];
    if (!clients.get(client)?.redirect_uris.includes(redirect)) return [400, { error: 'invalid_request' }];
    const grant = {
      user,
      client,
      redirect,
      scope: query.get('scope'),
      challenge: query.get('code_challenge'),
      family: {},
    };
    const answer = user === 'unwilling' ? { error: 'access_denied' } : { code: issue('code', grant) };
    return [
      302,
      {},
      {
        location: `${redirect}?${new URLSearchParams({ ...answer, state: query.get('state'), iss: origin })}`,
      },
    ];
  }

  function guard(message, request) {
    const grant = tokens.get(request.headers.authorization?.slice(7));
    const metadata = `resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp"`;
    if (grant?.kind !== 'access' || grant.isSpent || grant.family.isRevoked)
      return [401, {}, { 'www-authenticate': `Bearer ${metadata}, scope="read"` }];
    if (message.params?.name === 'pay' && !grant.scope.split(' ').includes('pay'))
      return [403, {}, { 'www-authenticate': `Bearer error="insufficient_scope", ${metadata}, scope="pay"` }];
  }

  async function route(message, request, form): Promise<any> {
    const { pathname, searchParams } = new URL(request.url, origin);
    switch (pathname) {
      case '/.well-known/oauth-protected-resource/mcp':
        return [200, { resource: server.url, authorization_servers: [origin] }];
      case '/.well-known/oauth-authorization-server':
        return [
          200,
          {
            issuer: origin,
            authorization_endpoint: consentPage ?? `${origin}/authorize`,
            token_endpoint: `${origin}/token`,
            registration_endpoint: `${origin}/register`,
            revocation_endpoint: `${origin}/revoke`,
            response_types_supported: ['code'],
            code_challenge_methods_supported: ['S256'],
            authorization_response_iss_parameter_supported: true,
          },
        ];
      case '/register': {
        const client = { ...message, client_id: randomUUID(), client_secret: `mandrake-${randomUUID()}` };
        clients.set(client.client_id, client);
        return [201, client];
      }
      case '/authorize':
        return authorize(searchParams, request.headers['x-user'] ?? 'visitor');
      case '/token':
        return exchange(form, request);
      case '/revoke':
        tokens.get(form.get('token')).family.isRevoked = true;
        state.revoked.push(form.get('token_type_hint'));
        return [200, {}];
      default:
        return guard(message, request);
    }
  }

  server.intercept = async (message, response, request, bytes) => {
    const [status, body, headers] = (await route(message, request, new URLSearchParams(`${bytes}`))) ?? [];
    return (
      status &&
      response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body))
    );
  };
  return Object.assign(state, {
    url: server.url,
    close: server.close,
    paid,
    /** Ends every token of a kind: `access` or `refresh`. */
    expire(kind) {
      for (const [token, grant] of tokens) if (grant.kind === kind) tokens.delete(token);
    },
  });
}

/** Follows a consent's link as this user of the server. Gives the address that the browser comes back to. */
export async function visit({ url }, user) {
  return (await fetch(url, { redirect: 'manual', headers: { 'x-user': user } })).headers.get('location');
}

export const OAUTH = { secret: 'a'.repeat(32), redirectUrl: 'http://localhost:3000/' };
