import type { Migration } from './migrate.js';

export const browser: Migration = () => [
  `create table browser_sessions (
    tenant text not null, id text not null, slot text not null, thread_id text not null, run_id text,
    place text not null, network_digest text not null, reference text not null, actions integer not null,
    holder text, held_until text not null, expires_at text not null,
    primary key (tenant, id))`,
  `create unique index browser_sessions_by_slot on browser_sessions (tenant, slot)`,
];
