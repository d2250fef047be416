import { z } from 'zod';
import { Key, type Caller } from '../../shared/identity.js';
import { defineRoute, pageSize } from '../../api/http/route.js';
import type { Backend } from '../../store/backend.js';
import { refusalOfWork } from '../../store/submissions/admit.js';
import { grantedAccess, listedMemory } from './access.js';
import { MAX_MEMORY_PAGE, memoryHandle } from './open-memory.js';
import {
  IndexStatus,
  MemoryDocument,
  MemoryReceipt,
  MemoryView,
  MemoryWrite,
  Recalled,
  RecallQuery,
  RememberingIntent,
  RememberingView,
  SourceName,
} from './schemas.js';
import { indexStatus, rebuildIndex } from './semantic-index.js';

const opened = (call: Backend & { caller: Caller; params: { name: string } }) =>
  memoryHandle(call, call.params.name, call.caller);

export const memoryRoutes = [
  defineRoute('GET /v1/memories', {
    summary: 'List the memories that the caller may use',
    role: 'submitter',
    reply: z.object({ memories: z.array(MemoryView) }),
    async handle({ registry, caller }) {
      const granted = await Promise.all(
        [...registry.memories.values()].map((each) => grantedAccess(each, caller)),
      );
      const memories = granted
        .filter((access) => access !== undefined)
        .map(({ memory, ...access }) =>
          MemoryView.parse({
            ...memory,
            ...access,
            semantic: memory.semantic !== undefined,
            ownStore: memory.store !== undefined,
          }),
        );
      return { memories };
    },
  }),
  defineRoute('GET /v1/memories/{name}/documents', {
    summary: "List the documents in the caller's namespace",
    role: 'submitter',
    query: z.object({ after: Key.optional(), limit: pageSize(MAX_MEMORY_PAGE) }),
    reply: z.object({ documents: z.array(MemoryDocument), next: z.string().nullable() }),
    handle: (call) => opened(call).list(call.query),
  }),
  defineRoute('POST /v1/memories/{name}/documents', {
    summary: 'Write a document, if it is at the expected revision',
    role: 'submitter',
    body: MemoryWrite,
    reply: MemoryReceipt,
    handle: (call) => opened(call).write(call.body, { idempotencyKey: call.request.get('idempotency-key') }),
  }),
  defineRoute('GET /v1/memories/{name}/documents/{id}', {
    summary: 'Read a document, with who contributed each part',
    role: 'submitter',
    reply: MemoryDocument,
    handle: (call) => opened(call).read(call.params.id),
  }),
  defineRoute('POST /v1/memories/{name}/documents/{id}/withdraw', {
    summary: 'Withdraw a document for good',
    role: 'submitter',
    body: z.strictObject({ expectedRevision: z.int().min(1).optional() }),
    reply: MemoryReceipt,
    handle: (call) => opened(call).withdraw(call.params.id, call.body),
  }),
  defineRoute('POST /v1/memories/{name}/recall', {
    summary: 'Find the passages that best answer a query',
    role: 'submitter',
    body: RecallQuery,
    reply: Recalled,
    handle: (call) => opened(call).recall(call.body.query, { limit: call.body.limit, signal: call.signal }),
  }),
  defineRoute('POST /v1/memories/{name}/intents', {
    summary: 'Queue the remembering of a source into a document',
    role: 'submitter',
    status: 202,
    body: RememberingIntent,
    reply: RememberingView,
    async handle(call) {
      const refusal = await refusalOfWork(call.store, call.caller);
      return memoryHandle(call, call.params.name, call.caller, refusal).remember(call.body);
    },
  }),
  defineRoute('GET /v1/memories/{name}/intents', {
    summary: 'List the latest Remembering intents',
    role: 'submitter',
    reply: z.object({ intents: z.array(RememberingView) }),
    handle: (call) => opened(call).intents(),
  }),
  defineRoute('GET /v1/memories/{name}/intents/{id}', {
    summary: 'Read a Remembering intent',
    role: 'submitter',
    reply: RememberingView,
    handle: (call) => opened(call).intent(call.params.id),
  }),
  defineRoute('POST /v1/memories/{name}/suppress', {
    summary: 'Remove what a source contributed, and keep it from being remembered again',
    role: 'submitter',
    body: z.strictObject({ source: SourceName }),
    reply: z.object({ changed: z.array(z.string()) }),
    handle: (call) => opened(call).suppress(call.body.source),
  }),
  defineRoute('GET /v1/memories/{name}/index', {
    summary: "Count the tenant's documents that the semantic index lacks",
    role: 'operator',
    reply: IndexStatus,
    handle: ({ store, registry, caller, params }) =>
      indexStatus(store, caller.tenant, listedMemory(registry.memories, params.name)),
  }),
  defineRoute('POST /v1/memories/{name}/index/rebuild', {
    summary: "Discard the tenant's semantic index, and have it built again",
    role: 'operator',
    status: 202,
    reply: IndexStatus,
    async handle({ store, registry, caller, params }) {
      const memory = listedMemory(registry.memories, params.name);
      await rebuildIndex(store, caller.tenant, memory);
      return indexStatus(store, caller.tenant, memory);
    },
  }),
];
