import { z } from 'zod';
import { invalidInput, parseInput } from '../../shared/errors.js';
import { Key, newId } from '../../shared/identity.js';
import { isTooDeep, JsonValue, MAX_JSON_DEPTH, type Json } from '../../shared/json.js';
import { delegationsOf } from '../../shared/subagents/agent-tree.js';
import { idOf } from '../../shared/subagents/delegation.js';
import { linkIn, narrowed } from '../../shared/subagents/parent-link.js';
import { ChildView, MessageView, WorkerView } from '../../shared/subagents/views.js';
import { findAgent, parseAgentInput } from '../../shared/submissions/submission.js';
import { quoted } from '../../shared/text.js';
import { AnyEvent } from '../../shared/trace/events.js';
import { withoutImages } from '../../shared/trace/without-images.js';
import { checkTenantRoom } from '../../store/access/queue-limits.js';
import {
  getMessage,
  messageViews,
  redrive,
  selectMessages,
  type MessageRow,
} from '../../store/messages/messages.js';
import { listChildren, readFullTrace } from '../../store/subagents/full-trace.js';
import {
  cancelWorker,
  getWorker,
  listWorkers,
  sendToWorker,
  startWorker,
  workerView,
} from '../../store/subagents/workers.js';
import { withThread } from '../../store/threads/locked-thread.js';
import { getThread } from '../../store/threads/thread-log.js';
import { defineRoute, IdempotencyKey, nextAfter, pageSize, type RouteCall } from '../http/route.js';
import { ByThread, threadOf } from './threads.js';

type Call = RouteCall<{ threadId: string }, unknown, unknown>;

const ByWorker = ByThread.extend({ workerId: Key });
const ByMessage = ByThread.extend({ messageId: Key });

/** The Thread, once it is known to exist. */
const existing = async (call: Call) => ({
  ...threadOf(call),
  row: await getThread(call.store.db, threadOf(call)),
});

async function senderOf(call: Call) {
  const { row } = await existing(call);
  return { agent: narrowed(findAgent(call.registry, row.agentId), linkIn(row.parent)) };
}

async function workerInput({ store, registry, caller, request }: Call, agentId: string, input: Json) {
  if (isTooDeep(input))
    throw invalidInput([{ field: 'input', message: `Nested more than ${MAX_JSON_DEPTH} deep` }]);
  await checkTenantRoom(store.db, caller.tenant, registry.limits);
  await parseAgentInput(findAgent(registry, agentId), input);
  const key = parseInput(Key.optional(), request.get('idempotency-key'), 'Idempotency-Key') ?? newId('key');
  return { input, principal: caller.principal, idempotencyKey: `${caller.principal.id}/${key}` };
}

const messageView = async ({ store, caller }: Call, row: MessageRow) =>
  (await messageViews(store.db, caller.tenant, [row]))[0];

const treeRoutes = [
  defineRoute({
    method: 'get',
    path: '/v1/threads/{threadId}/trace',
    summary: "Read a Thread's full trace, with each Attached Child's log as a stream",
    params: ByThread,
    reply: z.object({ events: z.array(AnyEvent) }),
    handle: async (call) => ({
      events: (await readFullTrace(call.store.db, await existing(call))).map(withoutImages),
    }),
  }),
  defineRoute({
    method: 'get',
    path: '/v1/threads/{threadId}/children',
    summary: "List a Thread's descendants",
    params: ByThread,
    reply: z.object({ children: z.array(ChildView) }),
    handle: async (call) => ({ children: await listChildren(call.store.db, threadOf(call)) }),
  }),
];

const workerRoutes = [
  defineRoute({
    method: 'post',
    path: '/v1/threads/{threadId}/workers',
    summary: "Start a Background Worker that the Thread's agent declares",
    role: 'submitter',
    status: 202,
    params: ByThread,
    headers: IdempotencyKey,
    body: z.strictObject({ name: z.string(), input: JsonValue }),
    reply: MessageView,
    async handle(call) {
      const sender = await senderOf(call);
      const declared = delegationsOf(sender.agent).filter(({ kind }) => kind === 'background');
      const delegation = declared.find(({ name }) => name === call.body.name);
      if (!delegation)
        throw invalidInput([
          {
            field: 'name',
            message: `The agent's workers are: ${quoted(declared.map(({ name }) => name)) || 'none'}`,
          },
        ]);
      const request = {
        ...(await workerInput(call, idOf(delegation.agent), call.body.input)),
        sender,
        delegation,
        claimants: 1,
      };
      return messageView(
        call,
        await withThread(call.store, 'start_worker', threadOf(call), (thread) =>
          startWorker(thread, call.registry, request),
        ),
      );
    },
  }),
  defineRoute({
    method: 'get',
    path: '/v1/threads/{threadId}/workers',
    summary: "List a Thread's Background Workers, newest first",
    params: ByThread,
    reply: z.object({ workers: z.array(WorkerView) }),
    handle: async (call) => ({ workers: await listWorkers(call.store.db, await existing(call)) }),
  }),
  defineRoute({
    method: 'get',
    path: '/v1/threads/{threadId}/workers/{workerId}',
    summary: 'Inspect a Background Worker',
    params: ByWorker,
    reply: WorkerView,
    handle: async (call) =>
      workerView(call.store.db, await getWorker(call.store.db, threadOf(call), call.params.workerId)),
  }),
  defineRoute({
    method: 'post',
    path: '/v1/threads/{threadId}/workers/{workerId}/messages',
    summary: 'Send a Background Worker more input',
    role: 'submitter',
    status: 202,
    params: ByWorker,
    headers: IdempotencyKey,
    body: z.strictObject({ input: JsonValue }),
    reply: MessageView,
    async handle(call) {
      const { id, agentId } = await getWorker(call.store.db, threadOf(call), call.params.workerId);
      const request = {
        ...(await workerInput(call, agentId, call.body.input)),
        sender: await senderOf(call),
      };
      return messageView(
        call,
        await withThread(call.store, 'send_message', threadOf(call), (thread) =>
          sendToWorker(thread, id, request),
        ),
      );
    },
  }),
  defineRoute({
    method: 'post',
    path: '/v1/threads/{threadId}/workers/{workerId}/cancel',
    summary: 'Cancel a Background Worker for good',
    role: 'submitter',
    status: 202,
    params: ByWorker,
    reply: WorkerView,
    async handle(call) {
      const { store, params, caller } = call;
      await withThread(store, 'cancel_worker', threadOf(call), (thread) =>
        cancelWorker(thread, params.workerId, caller.principal.id),
      );
      return workerView(store.db, await getWorker(store.db, threadOf(call), params.workerId));
    },
  }),
];

const messageRoutes = [
  defineRoute({
    method: 'get',
    path: '/v1/threads/{threadId}/messages',
    summary: 'List the messages that a Thread has sent, oldest first',
    params: ByThread,
    query: z.object({ after: Key.optional(), limit: pageSize(100) }),
    reply: z.object({ messages: z.array(MessageView), next: z.string().nullable() }),
    async handle(call) {
      const { db } = call.store;
      const { after, limit } = call.query;
      const sender = await existing(call);
      const from = after === undefined ? 0 : (await getMessage(db, sender, after)).position;
      const rows = await selectMessages(db, sender)
        .where('position', '>', from)
        .orderBy('position')
        .limit(limit)
        .execute();
      return { messages: await messageViews(db, sender.tenant, rows), next: nextAfter(rows, limit) };
    },
  }),
  defineRoute({
    method: 'post',
    path: '/v1/threads/{threadId}/messages/{messageId}/redrive',
    summary: 'Deliver a refused or parked message again',
    role: 'submitter',
    status: 202,
    params: ByMessage,
    reply: MessageView,
    async handle(call) {
      await withThread(call.store, 'redrive', threadOf(call), (thread) =>
        redrive(thread, call.params.messageId),
      );
      return messageView(call, await getMessage(call.store.db, threadOf(call), call.params.messageId));
    },
  }),
];

export const subagentRoutes = [...treeRoutes, ...workerRoutes, ...messageRoutes];
