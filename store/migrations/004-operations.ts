import type { Migration } from './migrate.js';

export const operations: Migration = () => [
  `create index threads_by_owner on threads (tenant, owner_id, created_at, id)`,
  `create index submissions_unsettled_by_thread on submissions (tenant, thread_id, position)
    where settled_at is null`,

  `create table search_texts (tenant text not null, thread_id text not null, text text not null)`,
  `create index search_texts_by_thread on search_texts (tenant, thread_id)`,
];
