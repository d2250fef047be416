import type { Migration } from './migrate.js';

export const live: Migration = () => [
  `create table drafts (
    tenant text not null, thread_id text not null, id text not null,
    run_id text not null, turn integer not null, attempt integer not null,
    primary key (tenant, thread_id))`,

  `create table draft_pieces (
    tenant text not null, thread_id text not null, draft_id text not null,
    number integer not null, body text not null,
    primary key (tenant, thread_id, draft_id, number))`,
];
