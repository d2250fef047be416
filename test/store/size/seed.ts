import { sql } from 'kysely';
import { rawTable } from '../../../store/database/schema.js';
import { indexTexts } from '../../../store/threads/search-index.js';

const SETTLEMENT = JSON.stringify({ outcome: 'completed', output: 'Done', usage: {} });
const DETAIL = JSON.stringify({ about: 'Refund?', expects: {}, tool: 'refund', arguments: {} });

/**
 * Adds the Threads `old-1` to `old-<count>` to a tenant, a statement for each table. Each has one Submission, three
 * events and two texts, and is older than anything else. Every owner has five, and every 20th waits for an approval.
 */
export async function seedThreads(store, { tenant, count }) {
  const digits = (value, width) => `substr(cast(${10 ** width} + ${value} as text), 2)`;
  const clock = [digits('n / 3600000', 2), digits('n / 60000 % 60', 2), digits('n / 1000 % 60', 2)];
  const time = `'2020-01-01T' || ${clock.join(` || ':' || `)} || '.' || ${digits('n % 1000', 3)} || 'Z'`;
  const old = sql`
    with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < ${sql.lit(count)}),
    seed as (
      select n, ${sql.lit(tenant)} as tenant, 'old-' || n as thread, 'sub-' || n as run,
        'customer-' || (n / 5) as owner, n % 20 = 0 as waits, ${sql.raw(time)} as at
      from numbers)`;
  const insert = (table, columns, rest = '') =>
    sql`${old} insert into ${rawTable(store, table)} (tenant, ${sql.raw(Object.keys(columns).join())})
      select tenant, ${sql.raw(Object.values(columns).join())} from seed ${sql.raw(rest)}`.execute(store.db);
  const empty = (...names) => Object.fromEntries(names.map((name) => [name, `''`]));

  await insert('threads', {
    id: 'thread',
    root_id: 'thread',
    agent_id: `'archive'`,
    owner_id: 'owner',
    epoch: 1,
    last_position: 1,
    last_offset: 3,
    created_at: 'at',
    active_at: 'at',
    updated_at: 'at',
    ...empty('last_hash'),
  });
  await insert('submissions', {
    id: 'run',
    thread_id: 'thread',
    position: 1,
    agent_id: `'archive'`,
    principal_id: 'owner',
    delivery: `'queue'`,
    status: `case when waits then 'waiting' else 'settled' end`,
    accepted_at: 'at',
    settled_at: 'case when not waits then at end',
    settlement: `case when not waits then '${SETTLEMENT}' end`,
    outcome: `case when not waits then (case when n % 50 = 1 then 'failed' else 'completed' end) end`,
    failure_code: `case when n % 50 = 1 then 'model_quota' end`,
    duration_ms: 'case when not waits then n end',
    is_counted: 'case when waits then 0 else 1 end',
    ...empty('principal', 'body_digest', 'registration_digest', 'summary'),
  });
  await insert(
    'tool_failures',
    {
      tool: `'lookup'`,
      accepted_at: 'at',
      submission_id: 'run',
      thread_id: 'thread',
      agent_id: `'archive'`,
      calls: 1,
    },
    'where n % 50 = 1',
  );
  await insert('inputs', { submission_id: 'run', thread_id: 'thread', body: `'{}'` });
  const event = { thread_id: 'thread', '"offset"': 'k', stream: `'root'`, seq: 'k', batch_id: `'b' || k` };
  await insert(
    'events',
    { ...event, type: `'notice'`, batch_index: 0, schema_version: 1, hash: `''`, body: `'{}'` },
    'cross join (select 1 as k union all select 2 union all select 3) as three',
  );
  await insert(
    'requests',
    {
      id: `'req-' || n`,
      thread_id: 'thread',
      root_id: 'thread',
      owner_id: 'owner',
      submission_id: 'run',
      call_id: 'run',
      kind: `'approval'`,
      status: `'open'`,
      opened_at: 'at',
      detail: `'${DETAIL}'`,
    },
    'where waits',
  );
  await insert('search_texts', {
    thread_id: 'thread',
    text: `'where is my order a-' || (1000000 + n) || '?'`,
  });
  const answer = `'your order ' || case when n % 100 = 0 then 'was damaged' else 'has shipped' end || '.'`;
  await insert('search_texts', { thread_id: 'thread', text: answer });
}

export async function indexAllTexts(store) {
  for (let more = true; more;) more = await indexTexts(store);
}
