import type { Migration } from './migrate.js';

// PostgreSQL's JSON reader refuses an escaped NUL or lone surrogate anywhere in a value, so such escapes are defused.
const SETTLEMENT = `replace(settlement, chr(92) || 'u', chr(92) || 'n')::json`;

const FROM_SETTLEMENT = {
  sqlite: `outcome = settlement ->> '$.outcome', failure_code = settlement ->> '$.failure.code',
    duration_ms = round(1000 * (unixepoch(settled_at, 'subsec') - unixepoch(accepted_at, 'subsec')))`,
  postgres: `outcome = ${SETTLEMENT} ->> 'outcome', failure_code = ${SETTLEMENT} #>> '{failure,code}',
    duration_ms = 1000 * extract(epoch from settled_at::timestamptz - accepted_at::timestamptz)`,
};

/** Submissions that were stored before start as not counted, so their usage is counted like any other's. */
export const runReports: Migration = (engine) => [
  ...[
    'outcome text',
    'failure_code text',
    'duration_ms bigint',
    'retry_of text',
    'retried_by text',
    'is_counted integer not null default 0',
  ].map((column) => `alter table submissions add column ${column}`),
  `update submissions set ${FROM_SETTLEMENT[engine]} where settled_at is not null`,
  `create index submissions_by_age on submissions (tenant, accepted_at, id)`,
  `create index submissions_by_agent on submissions (tenant, agent_id, accepted_at, id)`,
  `create index submissions_by_outcome on submissions (tenant, outcome, accepted_at, id) where outcome is not null`,
  `create index submissions_by_failure on submissions (tenant, failure_code, accepted_at, id)
    where failure_code is not null`,
  `create index submissions_open on submissions (tenant, status, accepted_at, id) where outcome is null`,
  `create index submissions_uncounted on submissions (tenant, id) where is_counted = 0`,

  `create table counted_threads (
    tenant text not null, thread_id text not null, counted_offset integer not null,
    primary key (tenant, thread_id))`,

  // Doubles are exact up to 2^53, and a provider that reports absurd counts cannot make a sum overflow.
  `create table daily_usage (
    tenant text not null, principal_id text not null, day text not null, agent_id text not null, model text not null,
    calls bigint not null, prompt_tokens double precision not null, completion_tokens double precision not null,
    cached_tokens double precision not null, cache_write_tokens double precision not null,
    cost_microusd double precision not null,
    primary key (tenant, principal_id, day, agent_id, model))`,
  `create index daily_usage_by_day on daily_usage (tenant, day)`,

  `create table daily_runs (
    tenant text not null, day text not null, agent_id text not null, outcome text not null,
    failure_code text not null, duration_ms bigint not null, runs bigint not null,
    primary key (tenant, day, agent_id, outcome, failure_code, duration_ms))`,

  `create table tool_failures (
    tenant text not null, tool text not null, accepted_at text not null, submission_id text not null,
    thread_id text not null, agent_id text not null, calls bigint not null,
    primary key (tenant, tool, accepted_at, submission_id))`,
  `create index tool_failures_by_age on tool_failures (tenant, accepted_at)`,
  `create index tool_failures_by_thread on tool_failures (tenant, thread_id)`,
];
