// What a release's fixtures must cover. Each function lists what is missing.
import Sqlite from 'better-sqlite3';
import { BuiltInEvent, Reopened, RolloverAsked } from '../../shared/trace/events.js';

export function emptyTablesOfSqlite(file: Buffer): string[] {
  const db = new Sqlite(file);
  try {
    // Shadow tables are the inner parts of a full-text index.
    return db
      .prepare<[], string>(
        "select name from pragma_table_list where type != 'shadow' and name not like 'sqlite_%' order by name",
      )
      .pluck()
      .all()
      .filter((table) => !db.prepare(`select 1 from "${table}"`).get());
  } finally {
    db.close();
  }
}

export const emptyTablesOfPostgres = (dump: string): string[] =>
  [...dump.matchAll(/^CREATE (?:UNLOGGED )?TABLE (\S+)/gm)]
    .filter(([, table]) => !dump.includes(`\nINSERT INTO ${table} `))
    .map(([, table]) => table.split('.')[1]);

export async function missingEventTypes(db): Promise<string[]> {
  const rows = await db.selectFrom('events').select('type').distinct().execute();
  return [...BuiltInEvent.options, Reopened, RolloverAsked]
    .map(({ shape }) => shape.type.value)
    .filter((wanted) => !rows.some(({ type }) => type === wanted));
}

const HISTORY_EVENTS = [
  'ACTIVITY_TASK_CANCEL_REQUESTED',
  'TIMER_FIRED',
  'CHILD_WORKFLOW_EXECUTION_STARTED',
  'MARKER_RECORDED',
  ...['SIGNALED', 'COMPLETED', 'FAILED', 'CANCELED', 'CONTINUED_AS_NEW'].map(
    (end) => `WORKFLOW_EXECUTION_${end}`,
  ),
].map((kind) => `EVENT_TYPE_${kind}`);

/** Every type of workflow, every kind of command, signal and ending, and every activity of `runAgent`. */
export async function missingFromHistories(histories): Promise<string[]> {
  const found = histories
    .flatMap(({ history }) => history.events)
    .flatMap((event) => [
      event.eventType,
      event.workflowExecutionStartedEventAttributes?.workflowType.name,
      event.activityTaskScheduledEventAttributes?.activityType.name,
    ]);
  return [
    ...Object.keys(await import('../../workflows/index.js')),
    ...Object.keys(await import('./users-workflows.js')),
    ...HISTORY_EVENTS,
    'submitToAgent',
    'readAgentResult',
    'abortAgent',
  ].filter((wanted) => !found.includes(wanted));
}
