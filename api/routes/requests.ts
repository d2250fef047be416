import { z } from 'zod';
import { Key } from '../../shared/identity.js';
import { JsonValue } from '../../shared/json.js';
import { RequestKind, RequestStatus, RequestView } from '../../shared/requests/request.js';
import { mayAnswer, respondAs, visibleRequest, visibleRequests } from '../../store/access/request-access.js';
import { nextCursor } from '../../store/database/page-cursor.js';
import { approvedCall } from '../../store/requests/approved-call.js';
import { requestView } from '../../store/requests/request-rows.js';
import { After, defineRoute, pageSize, Next, type RouteCall } from '../http/route.js';

async function forCaller(call: RouteCall, request: RequestView): Promise<RequestView> {
  return {
    ...call.sight.request(request),
    mayAnswer: mayAnswer(call.registry, call.caller, request),
    call: await approvedCall(call.store.db, call, request),
  };
}

export const requestRoutes = [
  defineRoute('GET /v1/requests', {
    summary: 'List open Requests, oldest first',
    query: z.object({
      threadId: Key.optional(),
      kind: RequestKind.optional(),
      status: RequestStatus.optional(),
      order: z.enum(['oldest', 'newest']).optional().describe('Which come first, by `openedAt`.'),
      after: After,
      limit: pageSize(1000),
    }),
    reply: z.object({ requests: z.array(RequestView), next: Next }),
    async handle(call) {
      const { store, caller, query } = call;
      const requests: RequestView[] = [];
      for (const request of await visibleRequests(store.db, caller, query))
        requests.push(await forCaller(call, request));
      return { requests, next: nextCursor(requests, query.limit, ({ openedAt }) => openedAt) };
    },
  }),
  defineRoute('GET /v1/requests/{id}', {
    summary: 'Read a Request, with who answered it and when',
    reply: RequestView,
    async handle(call) {
      const row = await visibleRequest(call.store.db, call.caller, call.params.id);
      return forCaller(call, requestView(row));
    },
  }),
  defineRoute('POST /v1/requests/{id}/response', {
    summary: 'Answer a Request',
    body: z.strictObject({ payload: JsonValue }),
    reply: RequestView,
    async handle(call) {
      const { store, registry, caller, params, body } = call;
      const answer = { ...caller, requestId: params.id, payload: body.payload };
      return forCaller(call, await respondAs(store, registry, answer));
    },
  }),
];
