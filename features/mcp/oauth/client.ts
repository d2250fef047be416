import { createTransport, type ClientOptions } from '../../../api/client/transport.js';
import type { ApiOf } from '../../../api/http/route.js';
import type { oauthRoutes } from './routes.js';

type Api = ApiOf<typeof oauthRoutes>;

export function oauthMethods(options: ClientOptions) {
  const call = createTransport<Api>(options);
  return {
    /** Call it on the page at `oauth.redirectUrl`, with `location.href` and the visitor's own credentials. */
    completeConsent: (url: string) => call('POST /v1/oauth/callback', { body: { url } }),
    /** The accounts that have been connected to MCP servers. */
    grants: (query: Api['GET /v1/oauth/grants']['query'] = {}) => call('GET /v1/oauth/grants', { query }),
    revokeGrant: (id: string) => call('DELETE /v1/oauth/grants/{id}', { params: { id } }),
  };
}
