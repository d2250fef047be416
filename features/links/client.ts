import { createTransport, type ClientOptions } from '../../api/client/transport.js';
import type { ApiOf } from '../../api/http/route.js';
import type { linkRoutes } from './routes.js';

export type LinkApi = ApiOf<typeof linkRoutes>;

export function linkMethods(options: ClientOptions) {
  const call = createTransport<LinkApi>(options);
  return {
    /** A signed link with which one person answers a Request, from mail or chat. */
    createRequestLink: (id: string, body: LinkApi['POST /v1/requests/{id}/links']['body'] = {}) =>
      call('POST /v1/requests/{id}/links', { params: { id }, body }),
  };
}
