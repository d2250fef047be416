import type { Migration } from './migrate.js';

export const oauth: Migration = () => [
  `create table oauth_grants (
    tenant text not null, id text not null, principal_id text not null, server text not null, origin text not null,
    scope text, sealed text not null, claimed_until text, granted_at text not null,
    primary key (tenant, id))`,
  `create index oauth_grants_by_principal on oauth_grants (tenant, principal_id, id)`,
  `create table oauth_consents (
    tenant text not null, id text not null, grant_id text not null, principal_id text not null,
    thread_id text not null, request_id text not null, sealed text, claimed_until text,
    primary key (tenant, id))`,
  `create index oauth_consents_by_grant on oauth_consents (tenant, grant_id)`,
  `create index oauth_consents_by_thread on oauth_consents (tenant, thread_id)`,
];
