import type { Migration } from './migrate.js';

export const operations: Migration = () => [
  `create index threads_by_owner on threads (tenant, owner_id, created_at, id)`,
  `create index submissions_unsettled_by_thread on submissions (tenant, thread_id, position)
    where settled_at is null`,

  `create table search_texts (tenant text not null, thread_id text not null, text text not null)`,
  `create index search_texts_by_thread on search_texts (tenant, thread_id)`,

  `create index inputs_by_thread on inputs (tenant, thread_id)`,
  `create index requests_by_thread on requests (tenant, thread_id)`,
  `create index events_forked on events (tenant) where type = 'forked'`,

  `create table webhook_deliveries (
    tenant text not null, id text not null, endpoint text not null, type text not null,
    thread_id text not null, subject_id text not null, status text not null, tries integer not null,
    error text, created_at text not null,
    primary key (tenant, id))`,
  `create index webhook_deliveries_by_thread on webhook_deliveries (tenant, thread_id)`,
];
