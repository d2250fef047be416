import { z } from 'zod';
import { DeliveryStatus, DeliveryView } from './delivery.js';
import { Key, type Caller } from '../../shared/identity.js';
import { listDeliveries, redriveDelivery } from './deliveries.js';
import { getOwned, ORIGINS, listOwned, type OriginTable } from './tables.js';
import { After, defineRoute, IdempotencyKey, pageSize, Next, type RouteCall } from '../../api/http/route.js';
import type { Creator } from './change-origin.js';
import type { Backend } from '../../store/backend.js';
import type { Store, Transaction } from '../../store/store.js';
import type { Tables } from '../../store/database/tables.js';
import { nextCursor } from '../../store/database/page-cursor.js';

/** What differs between the routes of Schedules and those of Subscriptions. */
interface Origins<Table extends OriginTable, Word, Body, Changes, View, Row = Tables[Table]> {
  table: Table;
  /** Its word for its deliveries. */
  word: Word;
  summaries: Record<'create' | 'read' | 'edit', string>;
  body: Body;
  changes: Changes;
  reply: View;
  view: (row: Row) => z.output<View>;
  draft: (backend: Backend, body: z.output<Body>, creator: Creator) => Promise<Row>;
  insert: (tx: Transaction, row: Row) => Promise<Row>;
  edit: (backend: Backend, caller: Caller, row: Row, changes: z.output<Changes>) => Promise<Row>;
  setStatus: (store: Store, row: Row, status: 'active' | 'paused') => Promise<Row>;
  remove: (tx: Transaction, row: Row) => Promise<void>;
}

const ById = z.object({ id: Key });

type Page<Name extends string, Item> = Record<Name, Item[]> & { next: string | null };

const pageOf = <Name extends string, Item extends z.ZodType>(name: Name, item: Item) =>
  z.object({ [name]: z.array(item), next: Next }) as z.ZodType as z.ZodType<Page<Name, z.output<Item>>>;

export function originRoutes<
  Table extends OriginTable,
  Word extends string,
  Body extends z.ZodType,
  Changes extends z.ZodType,
  View extends z.ZodType,
>(origins: Origins<Table, Word, Body, Changes, View>) {
  const { table, word, summaries, reply, view } = origins;
  const { kind, noun } = ORIGINS[table];
  const all = { role: 'submitter', reply } as const;
  const one = { ...all, params: ById } as const;
  const owned = ({ store, caller, params }: RouteCall<{ id: string }>) =>
    getOwned(store.db, table, caller, params.id);
  return [
    defineRoute(`POST /v1/${table}`, {
      ...all,
      summary: summaries.create,
      status: 201,
      headers: IdempotencyKey,
      body: origins.body,
      async handle(call) {
        const { store, caller, body, request, response } = call;
        const draft = await origins.draft(call, body, {
          ...caller,
          idempotencyKey: request.get('idempotency-key'),
        });
        const row = await store.write(`create_${kind}`, (tx) => origins.insert(tx, draft));
        response.location(`${request.baseUrl}/v1/${table}/${row.id}`);
        return view(row);
      },
    }),
    defineRoute(`GET /v1/${table}`, {
      ...all,
      summary: `List ${noun}s, newest first`,
      query: z.object({
        /** Default: the caller. Only an operator may name another. */
        owner: Key.optional(),
        all: z.stringbool().optional().describe("For an operator: every owner's."),
        threadId: Key.optional(),
        after: After,
        limit: pageSize(100),
      }),
      reply: pageOf(table, reply),
      async handle({ store, caller, query }) {
        const rows = await listOwned(store.db, table, caller, query);
        const next = nextCursor(rows, query.limit, ({ createdAt }) => createdAt);
        return { [table]: rows.map(view), next } as Page<Table, z.output<View>>;
      },
    }),
    defineRoute(`GET /v1/${table}/{id}`, {
      ...one,
      summary: summaries.read,
      handle: async (call) => view(await owned(call)),
    }),
    defineRoute(`PATCH /v1/${table}/{id}`, {
      ...one,
      summary: summaries.edit,
      body: origins.changes,
      handle: async (call) => view(await origins.edit(call, call.caller, await owned(call), call.body)),
    }),
    defineRoute(`POST /v1/${table}/{id}/pause`, {
      ...one,

      summary: `Pause a ${noun}`,
      handle: async (call) => view(await origins.setStatus(call.store, await owned(call), 'paused')),
    }),
    defineRoute(`POST /v1/${table}/{id}/resume`, {
      ...one,

      summary: `Resume a ${noun}`,
      handle: async (call) => view(await origins.setStatus(call.store, await owned(call), 'active')),
    }),
    defineRoute(`DELETE /v1/${table}/{id}`, {
      ...one,
      summary: `Delete a ${noun}, with the ${word} that have not been admitted`,
      reply: ById,
      async handle(call) {
        const row = await owned(call);
        await call.store.write(`delete_${kind}`, (tx) => origins.remove(tx, row));
        return { id: row.id };
      },
    }),
    defineRoute(`GET /v1/${table}/{id}/${word}`, {
      ...one,

      summary: `List a ${noun}'s ${word}, newest first, each with its Receipt or refusal`,
      query: z.object({ status: DeliveryStatus.optional(), after: After, limit: pageSize(100) }),
      reply: pageOf(word, DeliveryView),
      async handle(call) {
        const { deliveries, next } = await listDeliveries(call.store.db, await owned(call), call.query);
        return { [word]: deliveries, next } as Page<Word, DeliveryView>;
      },
    }),
    defineRoute(`POST /v1/${table}/{id}/${word}/{deliveryId}/redrive`, {
      ...one,

      summary: `Try one of a ${noun}'s refused or parked ${word} again`,
      status: 202,
      params: ById.extend({ deliveryId: Key }),
      reply: DeliveryView,
      handle: async (call) => redriveDelivery(call.store, await owned(call), call.params.deliveryId),
    }),
  ];
}
