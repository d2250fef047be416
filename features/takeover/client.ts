import { createTransport, keyHeader, type ClientOptions, type Keyed } from '../../api/client/transport.js';
import type { ApiOf } from '../../api/http/route.js';
import type { takeoverRoutes } from './routes.js';

type Api = ApiOf<typeof takeoverRoutes>;

export function takeoverMethods(options: ClientOptions) {
  const call = createTransport<Api>(options);
  return {
    takeovers: (query?: Api['GET /v1/takeovers']['query']) => call('GET /v1/takeovers', { query }),
    takeOver: (threadId: string, body: Api['POST /v1/threads/{threadId}/takeover']['body'] = {}) =>
      call('POST /v1/threads/{threadId}/takeover', { params: { threadId }, body }),
    writeAsStaff: (threadId: string, text: string, how: Keyed = {}) =>
      call('POST /v1/threads/{threadId}/takeover/messages', {
        params: { threadId },
        body: { text },
        headers: keyHeader(how),
      }),
    endTakeover: (threadId: string, body: Api['POST /v1/threads/{threadId}/takeover/end']['body'] = {}) =>
      call('POST /v1/threads/{threadId}/takeover/end', { params: { threadId }, body }),
  };
}
