import { runs } from './001-runs.js';
import { subagents } from './002-subagents.js';
import { live } from './003-live.js';
import { operations } from './004-operations.js';
import { schedules } from './005-schedules.js';
import { subscriptions } from './006-subscriptions.js';
import { memory } from './007-memory.js';
import { browser } from './008-browser.js';
import { sandboxDirectories } from './009-sandbox-directories.js';
import { modelBackoffs } from './010-model-backoffs.js';
import { files } from './011-files.js';
import { outboxQueues } from './012-outbox-queues.js';
import { eventIds } from './013-event-ids.js';
import { lookups } from './014-lookups.js';
import { takeovers } from './015-takeovers.js';
import { suspicion } from './016-suspicion.js';
import { requestRoles } from './017-request-roles.js';
import { spending } from './018-spending.js';
import { workerLeases } from './019-worker-leases.js';
import { audiences } from './020-audiences.js';
import { runReports } from './021-run-reports.js';
import { oauth } from './022-oauth.js';
import { threadLists } from './023-thread-lists.js';
import { workflowLinks } from './024-workflow-links.js';
import { trimmedPartitions } from './025-trimmed-partitions.js';
import { callerRunIds } from './026-caller-run-ids.js';
import { backgroundLosses } from './027-background-losses.js';
import type { Migration } from './migrate.js';

/** In order. A released migration never changes. */
export const MIGRATIONS: Migration[] = [
  runs,
  subagents,
  live,
  operations,
  schedules,
  subscriptions,
  memory,
  browser,
  sandboxDirectories,
  modelBackoffs,
  files,
  outboxQueues,
  eventIds,
  lookups,
  takeovers,
  suspicion,
  requestRoles,
  spending,
  workerLeases,
  audiences,
  runReports,
  oauth,
  threadLists,
  workflowLinks,
  trimmedPartitions,
  callerRunIds,
  backgroundLosses,
];
