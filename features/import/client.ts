import { createTransport, type ClientOptions } from '../../api/client/transport.js';
import type { ApiOf } from '../../api/http/route.js';
import type { importRoutes } from './routes.js';

type Api = ApiOf<typeof importRoutes>;

/** A model message may hold a file as bytes, which JSON has no form for. */
function bytesAsBase64(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const given = this[key];
  if (!(given instanceof Uint8Array || given instanceof ArrayBuffer)) return value;
  return btoa(Array.from(new Uint8Array(given), (byte) => String.fromCharCode(byte)).join(''));
}

export function importMethods(options: ClientOptions) {
  const call = createTransport<Api>(options);
  return {
    /** Opens a Thread whose history is these UI messages or model messages. Nothing runs. */
    importThread: (threadId: string, body: Api['POST /v1/threads/{threadId}/import']['body']) =>
      call('POST /v1/threads/{threadId}/import', {
        params: { threadId },
        body: JSON.parse(JSON.stringify(body, bytesAsBase64)) as typeof body,
      }),
  };
}
