import type { ListedSubmission, SubmissionFilter } from '../../../../features/operations/list.js';
import { client, useSession } from '../data/api.js';
import { ConfirmButton } from '../ui/actions.js';
import { dollars, duration } from '../ui/format.js';
import { PagedTable, type Columns } from '../ui/lists.js';
import { Status, statusOf, ThreadLink, Time } from '../ui/notes.js';
import { FilterChoice } from './choice.js';
import { filterIn, hrefToRuns, type RunFilter } from './runs-address.js';

const PAGE = 50;
const STATUSES = ['queued', 'running', 'waiting', 'parked'];
const OUTCOMES = ['completed', 'failed', 'aborted'];

/** The filters that a chart sets, in words. */
const DESCRIBED = {
  code: (code: string) => `Failed with ${code}`,
  failedTool: (tool: string) => `A call of ${tool} failed`,
  minDurationMs: (ms: string) => `Took ${duration(Number(ms))} or more`,
  since: (day: string) => `From ${day} (UTC)`,
  until: (day: string) => `Before ${day}`,
};

function Retry({ run }: { run: ListedSubmission }) {
  if (run.retriedBy) return <small>Retried</small>;
  if (run.settlement?.outcome !== 'failed' || run.isSubagent) return null;
  // New Runs push the rows down, so it names the one that was clicked before it acts.
  return (
    <ConfirmButton
      label="Retry"
      title="Retry this Run"
      className=""
      act={() => client.retry(run.submissionId)}
    >
      “{run.summary || run.threadId}” goes on from where it stopped, as {run.principalId}. Its tools may act.
      It failed with: {run.settlement.failure?.message}
    </ConfirmButton>
  );
}

const COLUMNS: Columns<ListedSubmission> = {
  Input: ({ threadId, summary, retryOf }) => (
    <>
      {retryOf && <small>Retry of </small>}
      <ThreadLink id={threadId}>{summary || undefined}</ThreadLink>
    </>
  ),
  Accepted: ({ acceptedAt }) => <Time at={acceptedAt} />,
  Agent: ({ agent }) => agent,
  Principal: ({ principalId }) => principalId,
  Status: (run) => (
    <span title={run.settlement?.failure?.message}>
      <Status of={statusOf(run)} /> <small>{run.settlement?.failure?.code}</small>
    </span>
  ),
  Took: ({ acceptedAt, settledAt }) =>
    settledAt && <span className="figure">{duration(Date.parse(settledAt) - Date.parse(acceptedAt))}</span>,
  Cost: ({ settlement }) =>
    settlement?.usage.costMicrousd ? (
      <span className="figure">{dollars(settlement.usage.costMicrousd)}</span>
    ) : null,
  '': (run) => <Retry run={run} />,
};

export function RunsPage({ path }: { path: string[] }) {
  const { agents } = useSession();
  const filter = filterIn(path);
  const change = (changes: RunFilter) => location.assign(hrefToRuns({ ...filter, ...changes }));
  function chooseState(state?: string) {
    const isOutcome = OUTCOMES.includes(state ?? '');
    change({ status: isOutcome ? undefined : state, outcome: isOutcome ? state : undefined });
  }
  async function load(after?: string) {
    // The server checks the address's values.
    const query = { ...(filter as SubmissionFilter), after, limit: PAGE };
    const { submissions, next } = await client.findSubmissions(query);
    return { rows: submissions.map((run) => ({ ...run, id: run.submissionId })), next };
  }
  const described = (Object.keys(DESCRIBED) as (keyof typeof DESCRIBED)[]).filter((name) => filter[name]);
  return (
    <main className="page stack">
      <header className="row wrapping">
        <h1 className="grow">Runs</h1>
        <FilterChoice
          label="Agent"
          any="All agents"
          value={filter.agent}
          options={agents.map(({ id }) => id)}
          onChange={(agent) => change({ agent })}
        />
        <FilterChoice
          label="Status"
          any="Any status"
          value={filter.outcome ?? filter.status}
          options={[...STATUSES, ...OUTCOMES]}
          onChange={chooseState}
        />
      </header>
      {described.length > 0 && (
        <div className="row wrapping">
          {described.map((name) => (
            <button
              key={name}
              className="filter"
              title="Remove this filter"
              onClick={() =>
                change({ [name]: undefined, ...(name === 'since' && { minDurationMs: undefined }) })
              }
            >
              {DESCRIBED[name](filter[name]!)} ×
            </button>
          ))}
        </div>
      )}
      <PagedTable queryKey={['runs', filter]} load={load} empty="No Run matches." columns={COLUMNS} />
    </main>
  );
}
