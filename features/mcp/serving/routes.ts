import type { Router } from 'express';
import { z } from 'zod';
import { PerdureError } from '../../../shared/errors.js';
import { defineRoute } from '../../../api/http/route.js';
import { sendBody } from '../../../api/http/unsent.js';
import type { Json } from '../../../shared/json.js';
import { answerMessage } from './server.js';

// One message, never a batch: the rate limits count requests.
const Message = z.looseObject({ jsonrpc: z.literal('2.0') }, 'Expected one JSON-RPC message');

export const mcpRoutes = [
  defineRoute('POST /mcp', {
    summary: 'Call agents as MCP tools, over Streamable HTTP without sessions',
    role: 'submitter',
    body: Message,
    reply: Message,
    async handle({ body, request, response, ...call }) {
      const serving = call.registry.mcp;
      if (!serving) throw new PerdureError('not_found', 'MCP is not served. Set `mcp: true` in the config');
      const names = Object.keys(request.headers).filter((name) => name.startsWith('mcp-'));
      const headers = names.map((name): [string, string] => [name, request.get(name) ?? '']);
      const answer = await answerMessage({ ...call, serving }, body as Json, headers);
      response.status(answer.status);
      const type = answer.headers.get('content-type') ?? '';
      if (answer.body && type.startsWith('text/event-stream'))
        return sendBody(response.type(type), answer.body, call.signal);
      if (answer.body) response.type('json').send(await answer.text());
      else response.end();
      return undefined;
    },
  }),
];

/** How MCP clients learn that there is no stream to open and no session to end. */
export function refuseOtherMethods(router: Router): void {
  router.all('/mcp', (_request, response) => {
    response.set('allow', 'POST');
    throw Object.assign(new Error('MCP messages are sent with POST'), { status: 405 });
  });
}
