import type { Migration } from './migrate.js';

export const workflowLinks: Migration = () => [
  `create table workflow_links (
    tenant text not null, submission_id text not null, workflow_id text not null, id text not null,
    thread_id text not null, kind text not null, status text not null, call_id text, step text,
    primary key (tenant, submission_id, workflow_id))`,
  `create index workflow_links_by_thread on workflow_links (tenant, thread_id)`,
  `create index workflow_links_by_status on workflow_links (status, id)`,
];
