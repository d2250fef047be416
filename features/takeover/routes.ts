import { z } from 'zod';
import { After, defineRoute, IdempotencyKey, Next, pageSize, threadOf } from '../../api/http/route.js';
import { TakeoverView } from '../../shared/conversation/takeover.js';
import { invalidField, parseInput } from '../../shared/errors.js';
import { Key, newId } from '../../shared/identity.js';
import { ByTime, nextCursor, placeOf } from '../../store/database/page-cursor.js';
import { endTakeover, takeOver, writeAsStaff } from './change.js';
import { selectTakeovers } from './tables.js';

const Text = z.string().trim().max(20_000, 'Must be at most 20,000 characters');
const force = z.boolean().default(false).describe('Goes ahead even if another person has the Thread.');

export const takeoverRoutes = [
  defineRoute('GET /v1/takeovers', {
    summary: 'List the Threads that wait for a person or are with one, the longest first',
    role: 'operator',
    query: z.object({
      status: z.enum(['requested', 'taken']).optional(),
      threadId: Key.optional(),
      after: After,
      limit: pageSize(100),
    }),
    reply: z.object({ takeovers: z.array(TakeoverView), next: Next }),
    async handle({ store, caller, query: { status, threadId, after, limit } }) {
      let query = selectTakeovers(store.db, caller.tenant);
      if (status) query = query.where('status', '=', status);
      if (threadId) query = query.where('threadId', '=', threadId);
      if (after) {
        const refuse = () => Promise.reject(invalidField('after', 'Is not a `next` that this list gave'));
        const place = await placeOf(after, ByTime, refuse);
        query = query.where((eb) => eb(eb.refTuple('since', 'threadId'), '>', eb.tuple(...place)));
      }
      const takeovers = await query.orderBy('since').orderBy('threadId').limit(limit).execute();
      const places = takeovers.map(({ threadId: id, since }) => ({ id, since }));
      return { takeovers, next: nextCursor(places, limit, ({ since }) => since) };
    },
  }),
  defineRoute('POST /v1/threads/{threadId}/takeover', {
    summary: 'Take a Thread over. Its agent stays silent until it is handed back',
    role: 'operator',
    body: z.strictObject({
      name: z
        .string()
        .trim()
        .transform((name) => name || undefined)
        .pipe(Key.optional())
        .nullish()
        .describe('Shown to the customer. Default "Staff".'),
      force,
    }),
    reply: TakeoverView,
    handle: (call) =>
      takeOver(call, { ...call.caller, ...threadOf(call), ...call.body, name: call.body.name ?? 'Staff' }),
  }),
  defineRoute('POST /v1/threads/{threadId}/takeover/messages', {
    summary: 'Write to the customer, in a Thread that the caller has taken over',
    role: 'operator',
    status: 201,
    headers: IdempotencyKey,
    body: z.strictObject({ text: Text.min(1, 'Must not be empty') }),
    reply: z.object({ offset: z.int().describe('Where the message is in the Thread Log.') }),
    handle(call) {
      const key = call.request.get('idempotency-key') ?? newId('key');
      const idempotencyKey = parseInput(Key, key, 'Idempotency-Key');
      return writeAsStaff(call, { ...call.caller, ...threadOf(call), ...call.body, idempotencyKey });
    },
  }),
  defineRoute('POST /v1/threads/{threadId}/takeover/end', {
    summary: "Give a Thread back to its agent, or turn down the agent's request for a person",
    role: 'operator',
    body: z.strictObject({
      note: Text.nullish().describe('For the agent. The customer is not shown it.'),
      force,
    }),
    reply: z.object({}),
    async handle(call) {
      const { note, force } = call.body;
      await endTakeover(call, { ...call.caller, ...threadOf(call), note: note || undefined, force });
      return {};
    },
  }),
];
