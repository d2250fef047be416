import type { Migration } from './migrate.js';

export const subagents: Migration = () => [
  `alter table threads add column parent_thread_id text`,
  `alter table threads add column parent_run_id text`,
  `alter table threads add column tree_id text`,
  `alter table threads add column sealed text`,
  `create index threads_by_parent on threads (tenant, parent_thread_id) where parent_thread_id is not null`,
  `create index threads_by_parent_run on threads (tenant, parent_run_id) where parent_run_id is not null`,
  `create index threads_by_tree on threads (tenant, tree_id) where tree_id is not null`,

  `alter table submissions add column link text`,
  `alter table submissions add column tree_id text`,
  `alter table submissions add column hops integer`,

  `create table messages (
    tenant text not null, id text not null, thread_id text not null, to_thread_id text not null,
    position integer not null, kind text not null, status text not null, attempts integer not null,
    digest text not null, draft text not null, envelope text, submission_id text, error text,
    created_at text not null,
    primary key (tenant, id))`,
  `create unique index messages_by_sender on messages (tenant, thread_id, position)`,
  `create index messages_pending on messages (tenant, to_thread_id, status)`,
];
