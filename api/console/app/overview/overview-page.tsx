import { useQuery } from '@tanstack/react-query';
import type { Overview } from '../../../../features/operations/overview.js';
import { sum } from '../../../../shared/collections.js';
import { client, useSession } from '../data/api.js';
import { ActionButton, save } from '../ui/actions.js';
import { count, counted, dollars, duration, shortTime } from '../ui/format.js';
import { goTo, hrefTo } from '../ui/location.js';
import { LoadProblem, toneOf } from '../ui/notes.js';
import { Card, DayChart, Key, Ranking } from './charts.js';
import { FilterChoice } from './choice.js';
import { hrefToRuns, onDay } from './runs-address.js';

const PERIODS = ['7', '14', '30', '90'];
const REFRESH_MS = 15_000;
const OUTCOMES = ['completed', 'aborted', 'failed'] as const;

type Props = Overview & { agent?: string };

function Outcomes({ days, agent }: Props) {
  const keys = OUTCOMES.map((outcome) => (
    <Key key={outcome} tone={toneOf(outcome)}>
      <a href={hrefToRuns({ agent, outcome, since: days[0]!.day })}>
        {count(sum(days.map((day) => day[outcome])))} {outcome}
      </a>
    </Key>
  ));
  const bars = days.map(({ day, ...runs }) => ({
    day,
    marks: OUTCOMES.map((outcome) => ({
      value: runs[outcome],
      tone: toneOf(outcome),
      label: `${count(runs[outcome])} ${outcome}`,
      href: hrefToRuns({ agent, outcome, ...onDay(day) }),
    })),
  }));
  return (
    <Card title="Runs" note={keys}>
      <DayChart days={bars} format={(runs) => counted(runs, 'Run')} empty="No Run has settled." />
    </Card>
  );
}

function Latency({ days, agent }: Props) {
  const bars = days.map(({ day, medianMs, p95Ms }) => {
    const [median, p95] = [medianMs ?? 0, p95Ms ?? 0];
    const from = (ms: number) =>
      hrefToRuns({ agent, outcome: 'completed', minDurationMs: `${ms}`, ...onDay(day) });
    const marks = [
      { value: median, tone: 'busy', label: `median ${duration(median)}`, href: from(median) },
      { value: p95 - median, tone: 'faint', label: `95% within ${duration(p95)}`, href: from(p95) },
    ];
    return { day, marks };
  });
  const keys = (
    <>
      <Key tone="busy">median</Key>
      <Key tone="faint">95th percentile</Key>
    </>
  );
  return (
    <Card title="Latency" note={keys}>
      <DayChart days={bars} format={duration} empty="No Run has completed." />
    </Card>
  );
}

/** Shows tokens where no model has a price. */
function Cost({ days, agent }: Props) {
  const isPriced = days.some(({ costMicrousd }) => costMicrousd > 0);
  const format = isPriced ? dollars : (tokens: number) => counted(tokens, 'token');
  const bars = days.map(({ day, costMicrousd, tokens }) => {
    const value = isPriced ? costMicrousd : tokens;
    return {
      day,
      marks: [{ value, tone: 'busy', label: format(value), href: hrefToRuns({ agent, ...onDay(day) }) }],
    };
  });
  const query = { by: 'day,agent,model,principal', from: days[0]!.day, agent };
  const note = (
    <>
      <small>{format(sum(bars.map(({ marks }) => marks[0]!.value)))} in all</small>
      <ActionButton act={async () => save(await client.usageCsv(query), 'usage.csv')}>CSV</ActionButton>
    </>
  );
  return (
    <Card title="Cost" note={note}>
      <DayChart days={bars} format={format} empty="No model was called." />
    </Card>
  );
}

function Rankings({ days, unsettled, failures, failingTools, agent }: Props) {
  const since = days[0]!.day;
  const waiting = unsettled.map(({ status, runs, oldest }) => ({
    name: status,
    value: runs,
    tone: toneOf(status),
    label: `${count(runs)}, oldest from ${shortTime(oldest)}`,
    href: hrefToRuns({ agent, status }),
  }));
  const codes = failures.map(({ code, runs }) => ({
    name: code,
    value: runs,
    tone: 'bad',
    label: counted(runs, 'Run'),
    href: hrefToRuns({ agent, code, since }),
  }));
  const tools = failingTools.map(({ tool, calls, runs }) => ({
    name: tool,
    value: runs,
    tone: 'bad',
    label: `${counted(calls, 'call')} in ${counted(runs, 'Run')}`,
    href: hrefToRuns({ agent, failedTool: tool, since }),
  }));
  return (
    <>
      <Card title="Unsettled now">
        <Ranking rows={waiting} empty="Nothing runs, waits or is parked." />
      </Card>
      <Card title="Why Runs failed">
        <Ranking rows={codes} empty="No Run failed." />
      </Card>
      <Card title="Failing tools">
        <Ranking rows={tools} empty="No call failed." />
      </Card>
    </>
  );
}

const isEmpty = ({ days, unsettled }: Overview) =>
  unsettled.length === 0 && days.every((day) => OUTCOMES.every((outcome) => day[outcome] === 0));

export function OverviewPage({ path: [period = '14', agent] }: { path: string[] }) {
  const { agents } = useSession();
  const { data, error } = useQuery({
    queryKey: ['overview', period, agent],
    queryFn: () => client.overview({ days: Number(period), agent }),
    refetchInterval: REFRESH_MS,
    refetchOnWindowFocus: true,
  });
  const show = (days: string, of?: string) => goTo('overview', days, ...(of ? [of] : []));
  return (
    <main className="page stack">
      <header className="row wrapping">
        <h1 className="grow">Overview</h1>
        <FilterChoice
          label="Agent"
          any="All agents"
          value={agent}
          options={agents.map(({ id }) => id)}
          onChange={(chosen) => show(period, chosen)}
        />
        <select aria-label="Period" value={period} onChange={({ target }) => show(target.value, agent)}>
          {[...new Set([...PERIODS, period])].map((days) => (
            <option key={days} value={days}>
              {days} days (UTC)
            </option>
          ))}
        </select>
      </header>
      <LoadProblem error={error} />
      {data && isEmpty(data) && (
        <p>
          No Runs in these days. <a href={hrefTo('threads')}>Start a Thread</a>
        </p>
      )}
      {data && (
        <div className="overview">
          {[Outcomes, Latency, Cost, Rankings].map((Part, index) => (
            <Part key={index} {...data} agent={agent} />
          ))}
        </div>
      )}
    </main>
  );
}
