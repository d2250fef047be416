import type { TraceEvent } from '../../shared/subagents/graft.js';
import type { ChildView, MessageView, WorkerView } from '../../shared/subagents/views.js';
import { segment, type Transport } from './transport.js';

type Keyed = { idempotencyKey?: string };

export function subagentMethods(call: Transport) {
  const thread = (threadId: string) => `/v1/threads/${segment(threadId)}`;
  const worker = (threadId: string, workerId: string) => `${thread(threadId)}/workers/${segment(workerId)}`;
  const post = (path: string, body: object, { idempotencyKey = crypto.randomUUID() }: Keyed) =>
    call<MessageView>(path, { body, headers: { 'idempotency-key': idempotencyKey } });
  return {
    /** The Thread's events, with each Attached Child's as the stream of the call that started it. */
    trace: (threadId: string) => call<{ events: TraceEvent[] }>(`${thread(threadId)}/trace`),
    children: (threadId: string) => call<{ children: ChildView[] }>(`${thread(threadId)}/children`),
    /** The reply's `toThreadId` is the worker's id. */
    startWorker: (threadId: string, name: string, input: unknown, options: Keyed = {}) =>
      post(`${thread(threadId)}/workers`, { name, input }, options),
    sendToWorker: (threadId: string, workerId: string, input: unknown, options: Keyed = {}) =>
      post(`${worker(threadId, workerId)}/messages`, { input }, options),
    workers: (threadId: string) => call<{ workers: WorkerView[] }>(`${thread(threadId)}/workers`),
    worker: (threadId: string, workerId: string) => call<WorkerView>(worker(threadId, workerId)),
    cancelWorker: (threadId: string, workerId: string) =>
      call<WorkerView>(`${worker(threadId, workerId)}/cancel`, { body: {} }),
    messages: (threadId: string, query: { after?: string; limit?: number } = {}) =>
      call<{ messages: MessageView[]; next: string | null }>(`${thread(threadId)}/messages`, { query }),
    redrive: (threadId: string, messageId: string) =>
      call<MessageView>(`${thread(threadId)}/messages/${segment(messageId)}/redrive`, { body: {} }),
  };
}
