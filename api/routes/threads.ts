import { z } from 'zod';
import { parseInput } from '../../shared/errors.js';
import { Key } from '../../shared/identity.js';
import { TranscriptEntry } from '../../shared/runs/transcript.js';
import { SubmissionView } from '../../shared/submissions/submission.js';
import { AnyEvent, withoutImages, type ThreadEvent } from '../../shared/trace/events.js';
import { listThreads, SORT_KEYS } from '../../store/access/list-threads.js';
import { checkThreadAccess, threadView, ThreadView } from '../../store/access/thread-access.js';
import { nextCursor } from '../../store/database/page-cursor.js';
import { getSubmission, selectSubmissions } from '../../store/submissions/ledger.js';
import { readUnsettled } from '../../store/submissions/unsettled.js';
import { viewOf } from '../../store/submissions/view.js';
import { inPieces } from '../../store/database/pieces.js';
import type { Database, ThreadRow } from '../../store/database/tables.js';
import { getThread, refOf } from '../../store/log/thread-log.js';
import { readFirstEvents, walkLog } from '../../store/log/walk-log.js';
import { readTranscript } from '../../store/threads/read-transcript.js';
import { openEventStream } from '../http/event-stream.js';
import {
  After,
  defineRoute,
  nextAfter,
  Offset,
  optionalPageSize,
  pageSize,
  Next,
  PageQuery,
  threadOf,
  type RouteCall,
} from '../http/route.js';
import { sendThreadList } from '../http/thread-list.js';

/** The Thread in the route's path, which must exist. */
export const threadRowOf = (call: RouteCall<{ threadId: string }>) =>
  getThread(call.store.db, threadOf(call));

/** Follows the log for as long as the client stays. The Thread need not be open yet. */
async function streamEvents(call: RouteCall<{ threadId: string }, { after: number }>): Promise<undefined> {
  const { store, caller, sight, params, request, response, signal } = call;
  let after = parseInput(Offset, request.get('last-event-id') ?? call.query.after, 'Last-Event-ID');
  const check = async () => {
    await checkThreadAccess(store.db, caller, params.threadId, 'read');
    // A Thread that has had events, and is not there, has been erased.
    if (after > 0) await threadRowOf(call);
    return true;
  };
  await check();
  const stream = openEventStream(response, signal);
  // A function of its own, so that a reader that waits for more keeps none of these events in memory.
  async function sendMore(): Promise<'sent' | 'none' | 'refused'> {
    const events = await readFirstEvents(store.db, threadOf(call), { after, through: Infinity });
    // The client reconnects, and is then told why.
    if (!(await check().catch(() => false))) return 'refused';
    for (const event of events) await stream.send(event.offset, withoutImages(sight.event(event)));
    after = events.at(-1)?.offset ?? after;
    return events.length > 0 ? 'sent' : 'none';
  }
  while (!signal.aborted) {
    const result = await sendMore();
    if (result === 'refused') break;
    if (result === 'none') await store.watcher.waitPast(threadOf(call), after, signal);
  }
  stream.end();
}

/** The position of the last Submission that a page of them leaves out. */
async function positionBefore(
  db: Database,
  thread: ThreadRow,
  { after, latest }: { after?: string; latest?: number },
) {
  if (after !== undefined) return (await getSubmission(db, { tenant: thread.tenant, runId: after })).position;
  if (latest === undefined) return 0;
  const [oldest] = await readUnsettled(db, refOf(thread));
  return Math.min(Math.max(0, thread.lastPosition - latest), (oldest?.position ?? Infinity) - 1);
}

export const threadRoutes = [
  defineRoute('GET /v1/threads', {
    summary: 'List or search the Threads that the caller may read, newest first',
    query: z.object({
      q: z
        .string()
        .max(200)
        .optional()
        .describe('Words that must each occur in an id, an input or an answer.'),
      agent: Key.optional(),
      owner: Key.optional(),
      roots: z.stringbool().optional().describe("Leaves out Subagents' Threads."),
      order: z.enum(['created', 'active']).default('created').describe('By `createdAt` or by `activeAt`.'),
      after: After,
      limit: pageSize(100),
    }),
    reply: z.object({ threads: z.array(ThreadView), next: Next }),
    async handle({ store, caller, query }) {
      const threads = await listThreads(store, caller, query);
      return { threads, next: nextCursor(threads, query.limit, (thread) => thread[SORT_KEYS[query.order]]) };
    },
  }),
  defineRoute('GET /v1/threads/{threadId}', {
    summary: 'Read a Thread',
    reply: ThreadView,
    handle: async (call) => threadView(call.store.db, await threadRowOf(call)),
  }),
  defineRoute('GET /v1/threads/{threadId}/submissions', {
    summary: "List a Thread's Submissions, oldest first",
    query: PageQuery.extend({
      latest: z.coerce
        .number()
        .int()
        .min(1)
        .optional()
        .describe(
          'In place of `after`: start this many before the end, or at the oldest unsettled one if earlier.',
        ),
    }),
    reply: z.object({
      submissions: z.array(SubmissionView),
      next: Next,
      earlier: z.int().describe('How many come before this page.'),
    }),
    async handle(call) {
      const { db } = call.store;
      const { limit } = call.query;
      const thread = await threadRowOf(call);
      const from = await positionBefore(db, thread, call.query);
      const page = selectSubmissions(db, threadOf(call)).where('position', '>', from).limit(limit);
      async function* submissions() {
        const listed: { id: string }[] = [];
        for await (const rows of inPieces(page, { key: 'position', large: 'settlement' }))
          for (const row of rows) {
            listed.push({ id: row.id });
            yield call.sight.submission(viewOf(row, thread.laneHolder));
          }
        return { next: nextAfter(listed, limit), earlier: from };
      }
      return sendThreadList(call, thread, 'submissions', submissions());
    },
  }),
  defineRoute('GET /v1/threads/{threadId}/events', {
    summary: 'Read the Thread Log after an offset, or follow it as server-sent events',
    query: z.object({ after: Offset.default(0), limit: pageSize(1000) }),
    headers: z.object({ 'Last-Event-ID': Offset.optional() }),
    produces: ['application/json', 'text/event-stream'],
    reply: z.object({ events: z.array(AnyEvent as z.ZodType as z.ZodType<ThreadEvent>), next: z.int() }),
    async handle(call) {
      if (call.request.accepts(['json', 'text/event-stream']) === 'text/event-stream')
        return streamEvents(call);
      const { after, limit } = call.query;
      const thread = await threadRowOf(call);
      const through = Math.max(after, Math.min(after + limit, thread.lastOffset));
      async function* events() {
        for await (const event of walkLog(call.store.db, threadOf(call), [{ after, through }]))
          yield withoutImages(call.sight.event(event));
        return { next: through };
      }
      return sendThreadList(call, thread, 'events', events());
    },
  }),
  defineRoute('GET /v1/threads/{threadId}/transcript', {
    summary: 'Read the conversation, each call with its result',
    query: z.object({
      after: Offset.default(0).describe('The `next` of the page before, or any offset.'),
      limit: optionalPageSize.describe('How many entries. Default: all.'),
    }),
    reply: z.object({ entries: z.array(TranscriptEntry), next: z.int().nullable() }),
    async handle(call) {
      const { after, limit } = call.query;
      const thread = await threadRowOf(call);
      const rest = { after, through: thread.lastOffset };
      async function* entries() {
        let count = 0;
        let last = after;
        for await (const entry of readTranscript(call.store.db, threadOf(call), rest, call.sight)) {
          if (count === limit) return { next: last };
          yield entry;
          count += 1;
          last = entry.offset;
        }
        return { next: null };
      }
      return sendThreadList(call, thread, 'entries', entries());
    },
  }),
];
