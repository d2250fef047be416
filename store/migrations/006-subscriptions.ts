import type { Migration } from './migrate.js';

export const subscriptions: Migration = () => [
  `create table subscriptions (
    tenant text not null, id text not null, owner_id text not null, thread_id text, name text,
    status text not null, revision integer not null, digest text not null, target text not null,
    created_at text not null, updated_at text not null,
    source text not null, "partition" text not null, selection text not null,
    primary key (tenant, id))`,
  `create index subscriptions_by_owner on subscriptions (tenant, owner_id, created_at, id)`,
  `create index subscriptions_by_thread on subscriptions (tenant, thread_id)`,
  `create index subscriptions_ended on subscriptions (updated_at) where status = 'consumed'`,

  `create table subscription_revisions (
    tenant text not null, subscription_id text not null, revision integer not null,
    source text not null, "partition" text not null, after_seq integer not null, through_seq integer,
    owner_id text not null, target text not null, selection text not null,
    primary key (tenant, subscription_id, revision))`,
  `create index revisions_by_partition on subscription_revisions (tenant, source, "partition", subscription_id)`,
  `create index revisions_closed on subscription_revisions (tenant, source, "partition", through_seq)
    where through_seq is not null`,

  `create table source_partitions (
    tenant text not null, source text not null, "partition" text not null,
    last_seq integer not null, routed_seq integer not null, routed_to text not null,
    primary key (tenant, source, "partition"))`,

  `create table source_events (
    tenant text not null, source text not null, id text not null, "partition" text not null,
    seq integer not null, version text not null, digest text not null, accepted_at text not null,
    payload text not null,
    primary key (tenant, source, id))`,
  `create unique index source_events_in_order on source_events (tenant, source, "partition", seq)`,
  `create index source_events_by_age on source_events (accepted_at)`,
];
