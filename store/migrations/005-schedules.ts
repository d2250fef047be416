import type { Migration } from './migrate.js';

export const schedules: Migration = () => [
  `create table schedules (
    tenant text not null, id text not null, owner_id text not null, thread_id text, name text,
    status text not null, revision integer not null, digest text not null, target text not null,
    created_at text not null, updated_at text not null,
    timing text not null, missed text not null, next_at text, firings integer not null,
    depth integer not null, input text not null,
    primary key (tenant, id))`,
  `create index schedules_by_owner on schedules (tenant, owner_id, created_at, id)`,
  `create index schedules_by_thread on schedules (tenant, thread_id)`,
  `create index schedules_by_time on schedules (next_at) where next_at is not null`,
  `create index schedules_ended on schedules (updated_at) where status = 'finished'`,

  `create table deliveries (
    tenant text not null, id text not null, kind text not null, origin_id text not null,
    position integer not null, revision integer not null, thread_id text not null,
    status text not null, attempts integer not null, due_at text not null, created_at text not null,
    scheduled_for text, missed_since text, event_id text,
    submission_id text, accepted_at text, error text, draft text, envelope text,
    primary key (tenant, id))`,
  `create unique index deliveries_by_origin on deliveries (tenant, origin_id, position)`,
  `create index deliveries_by_status on deliveries (tenant, origin_id, status, position)`,
  `create index deliveries_by_thread on deliveries (tenant, thread_id, submission_id)`,
  `create index deliveries_by_event on deliveries (tenant, event_id) where event_id is not null`,
  `create index deliveries_by_age on deliveries (kind, status, created_at)`,
];
