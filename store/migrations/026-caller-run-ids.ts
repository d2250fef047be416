import type { Migration } from './migrate.js';

export const callerRunIds: Migration = () => ['alter table workflow_links add column first_run_id text'];
