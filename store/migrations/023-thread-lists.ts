import type { Migration } from './migrate.js';

const SOURCE_ID = {
  sqlite: `json_extract(body, '$.fromThreadId')`,
  postgres: `body::json ->> 'fromThreadId'`,
};

/** Threads by their latest message, forks with their source and its title, and every owner's Schedules in one list. */
export const threadLists: Migration = (engine) => [
  // The default is for a process of the release before, which may still be running.
  `alter table threads add column active_at text not null default '1970-01-01T00:00:00.000Z'`,
  `update threads set active_at = updated_at`,
  `create index threads_by_activity on threads (tenant, active_at, id)`,
  `create index threads_by_owner_activity on threads (tenant, owner_id, active_at, id)`,
  `create index threads_by_agent_activity on threads (tenant, agent_id, active_at, id)`,

  `alter table threads add column forked_from text`,
  `alter table threads add column inherited_summary text`,
  `update threads set forked_from = (
      select ${SOURCE_ID[engine]} from events
      where events.tenant = threads.tenant and thread_id = threads.id and type = 'forked'
      order by "offset" desc limit 1)
    where (tenant, id) in (select tenant, thread_id from events where type = 'forked')`,
  // A later Submission is one of another Thread, which took the id of an erased source.
  `update threads set inherited_summary = (
      select summary from submissions
      where submissions.tenant = threads.tenant and thread_id = threads.forked_from and position = 1
        and accepted_at <= threads.created_at)
    where forked_from is not null`,
  `insert into search_texts (tenant, thread_id, text)
    select tenant, id, lower(inherited_summary) from threads where inherited_summary is not null`,

  `create index schedules_by_age on schedules (tenant, created_at, id)`,
  `create index subscriptions_by_age on subscriptions (tenant, created_at, id)`,
];
