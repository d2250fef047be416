import type { Migration } from './migrate.js';

export const runs: Migration = () => [
  `create table threads (
    tenant text not null, id text not null, agent_id text not null, owner_id text not null,
    root_id text not null, parent text, epoch integer not null, lane_holder text,
    last_position integer not null, last_offset integer not null, last_hash text not null,
    created_at text not null, updated_at text not null,
    primary key (tenant, id))`,
  `create index threads_by_age on threads (tenant, created_at, id)`,
  `create index threads_by_root on threads (tenant, root_id)`,

  `create table events (
    tenant text not null, thread_id text not null, "offset" integer not null,
    stream text not null, seq integer not null, type text not null,
    batch_id text not null, batch_index integer not null,
    schema_version integer not null, hash text not null, body text not null,
    primary key (tenant, thread_id, "offset"))`,
  `create unique index events_by_stream on events (tenant, thread_id, stream, seq)`,
  `create unique index events_by_batch on events (tenant, thread_id, batch_id, batch_index)`,

  `create table submissions (
    tenant text not null, id text not null, thread_id text not null, position integer not null,
    agent_id text not null, principal_id text not null, principal text not null,
    delivery text not null, model text, idempotency_key text,
    body_digest text not null, registration_digest text not null, summary text not null,
    status text not null, epoch integer, host_id text, aborted_by text, span text,
    accepted_at text not null, settled_at text, diagnostics text, settlement text,
    primary key (tenant, id))`,
  `create unique index submissions_by_position on submissions (tenant, thread_id, position)`,
  `create unique index submissions_by_key on submissions (tenant, thread_id, principal_id, idempotency_key)`,
  `create index submissions_by_status on submissions (tenant, thread_id, status, position)`,
  `create index submissions_unsettled on submissions (id) where settled_at is null`,

  `create table inputs (
    tenant text not null, submission_id text not null, thread_id text not null, body text not null,
    primary key (tenant, submission_id))`,

  `create table requests (
    tenant text not null, id text not null, thread_id text not null, root_id text not null,
    submission_id text not null, call_id text not null, kind text not null, status text not null,
    opened_at text not null, closed_at text, detail text not null, response text, evidence text,
    primary key (tenant, id))`,
  `create index requests_inbox on requests (tenant, status, opened_at, id)`,
  `create index requests_by_root on requests (tenant, root_id, status)`,
  `create index requests_unclosed on requests (kind) where closed_at is null`,
  `create index requests_by_submission on requests (tenant, submission_id)`,

  `create table outbox (
    tenant text not null, id text not null, kind text not null,
    attempts integer not null, due_at text not null, message text not null,
    primary key (tenant, id))`,
  `create index outbox_by_due on outbox (due_at)`,

  `create table business_keys (
    tenant text not null, id text not null, call_id text not null, deadline text not null, result text,
    primary key (tenant, id))`,
  `create index business_keys_by_call on business_keys (tenant, call_id)`,

  `create table blobs (
    tenant text not null, thread_id text not null, id text not null, body text not null,
    primary key (tenant, thread_id, id))`,

  `create table checkpoints (
    tenant text not null, thread_id text not null, version integer not null, digest text not null,
    body text not null,
    primary key (tenant, thread_id))`,
];
