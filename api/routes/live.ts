import { z } from 'zod';
import { parseInput } from '../../shared/errors.js';
import { Key } from '../../shared/identity.js';
import { CursorId } from '../../store/live/live-cursor.js';
import { LivePart, type IdentifiedPart } from '../../shared/live/live-part.js';
import { checkThreadAccess } from '../../store/access/thread-access.js';
import { followSubmission, isPastSettlement } from '../../store/live/follow-submission.js';
import { followThread } from '../../store/live/follow-thread.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import { openEventStream } from '../http/event-stream.js';
import { defineRoute, type RouteCall } from '../http/route.js';

const From = z.object({ after: CursorId.optional() });
type LiveCall = RouteCall<unknown, z.infer<typeof From>, unknown>;

const resumed = ({ request, query, signal }: LiveCall) => ({
  after: parseInput(From.shape.after, request.get('last-event-id') || query.after, 'Last-Event-ID'),
  signal,
});

async function send({ response, signal }: LiveCall, parts: AsyncIterable<IdentifiedPart>) {
  const stream = openEventStream(response, signal);
  for await (const { id, ...part } of parts) await stream.send(id, part);
  stream.end();
  return undefined;
}

export const liveRoutes = [
  defineRoute({
    method: 'get',
    path: '/v1/threads/{threadId}/live',
    summary: "Follow a Thread's events, and its replies as they are written, as server-sent events",
    params: z.object({ threadId: Key }),
    query: From,
    reply: LivePart,
    produces: ['text/event-stream'],
    handle(call) {
      const { store, caller } = call;
      const { threadId } = call.params;
      // It may have been opened, by someone else, after this request was let in.
      const onOpen = () => checkThreadAccess(store.db, caller, threadId, 'read');
      const thread = { tenant: caller.tenant, threadId };
      return send(call, followThread(store, thread, { ...resumed(call), onOpen }));
    },
  }),
  defineRoute({
    method: 'get',
    path: '/v1/submissions/{id}/live',
    summary: "Follow a Submission's Run up to its Settlement, as server-sent events",
    params: z.object({ id: Key }),
    query: From,
    reply: LivePart,
    produces: ['text/event-stream'],
    async handle(call) {
      const { store, caller, params } = call;
      const submission = await getSubmission(store.db, { tenant: caller.tenant, runId: params.id });
      const from = resumed(call);
      // 204 is what stops an EventSource from reconnecting.
      if (await isPastSettlement(store.db, submission, from.after))
        return void call.response.status(204).end();
      return send(call, followSubmission(store, submission, from));
    },
  }),
];
