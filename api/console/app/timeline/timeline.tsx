import { Fragment, useState } from 'react';
import type { ChildView } from '../../../../shared/subagents/views.js';
import type { SubmissionView } from '../../../../shared/submissions/submission.js';
import { usePolled } from '../data/queries.js';
import { callSpan, callStatus, spanOf, workStatus, type Call } from '../transcript/items.js';
import { counted, words } from '../ui/format.js';
import { Problem, Status, ThreadLink, statusOf, TemporalLink } from '../ui/notes.js';
import { Axis, Bar, Scale } from './bar.js';
import { modelSpans } from './model-spans.js';
import { readRun, type RunLog } from './read-run.js';

/** Each open child costs requests, so in a larger tree they start closed. */
const OPEN_CHILDREN = 12;
const TURNS_AT_FIRST = 50;

interface Tree {
  descendants: ChildView[];
  depth: number;
}

const timeOf = (at?: string) => (at ? Date.parse(at) : undefined);

function CallBars({ call, descendants, depth }: Tree & { call: Call }) {
  const { from = Date.parse(call.requests.at(-1)?.answer?.ts ?? call.askedAt), to } = callSpan(call);
  const child = descendants.find(({ parent }) => parent.callId === call.id)?.submission;
  return (
    <>
      {call.requests.map(({ asked, answer }) => (
        <Bar
          key={asked.offset}
          kind="tool"
          status="waiting"
          depth={depth}
          from={Date.parse(asked.ts)}
          to={timeOf(answer?.ts) ?? to}
        >
          <span className="clipped">
            {words(asked.kind)}: <code>{call.name}</code>
          </span>
        </Bar>
      ))}
      {(callStatus(call) !== 'waiting' || callSpan(call).from) && (
        <Bar kind="tool" status={callStatus(call)} depth={depth} from={from} to={to}>
          <code className="clipped">{call.name}</code>
        </Bar>
      )}
      {[...call.steps].map(([name, step]) => (
        <Bar
          key={name}
          kind="tool"
          status={workStatus(step)}
          depth={depth + 1}
          from={spanOf(step).from ?? from}
          to={spanOf(step).to ?? to}
        >
          <span className="clipped muted">{name}</span>
        </Bar>
      ))}
      {call.invoked.map((inner) => (
        <CallBars key={inner.id} call={inner} descendants={descendants} depth={depth + 1} />
      ))}
      {child && <RunBars run={child} descendants={descendants} depth={depth + 1} />}
    </>
  );
}

function TurnBars({ run, ...tree }: Tree & { run: SubmissionView }) {
  const { data, error } = usePolled<RunLog>(['run', run.submissionId], (previous) => readRun(run, previous));
  const [most, setMost] = useState(TURNS_AT_FIRST);
  const turns = modelSpans(data?.events ?? []);
  return (
    <>
      {!!error && (
        <li>
          <Problem error={error} />
        </li>
      )}
      {turns.slice(0, most).map(({ offset, name, status, from, to, calls }) => (
        <Fragment key={offset}>
          <Bar kind="model" status={status} depth={tree.depth} from={from} to={to}>
            <span className="clipped" title={name}>
              {name}
            </span>
          </Bar>
          {calls.map((call) => (
            <CallBars key={call.id} call={call} {...tree} />
          ))}
        </Fragment>
      ))}
      {turns.length > most && (
        <li>
          <button className="quiet" onClick={() => setMost(most * 4)}>
            Show more of {counted(turns.length, 'Turn')}
          </button>
        </li>
      )}
    </>
  );
}

function RunBars({ run, descendants, depth }: Tree & { run: SubmissionView }) {
  const [open, setOpen] = useState(depth === 0 || descendants.length <= OPEN_CHILDREN);
  return (
    <>
      <Bar
        kind="run"
        status={statusOf(run)}
        depth={depth}
        from={Date.parse(run.acceptedAt)}
        to={timeOf(run.settledAt)}
      >
        <button
          className="twisty"
          aria-expanded={open}
          aria-label={`Turns of ${run.agent}`}
          onClick={() => setOpen(!open)}
        />
        <b className="clipped">
          <ThreadLink id={run.threadId}>{run.agent}</ThreadLink>
        </b>
      </Bar>
      {open && <TurnBars run={run} descendants={descendants} depth={depth + 1} />}
    </>
  );
}

/** The descendants that one Run started, at any depth. They come parents first. */
function startedBy(run: SubmissionView, descendants: ChildView[]): ChildView[] {
  const threads = new Set<string>();
  for (const { threadId, parent } of descendants)
    if (parent.submissionId === run.submissionId || threads.has(parent.threadId)) threads.add(threadId);
  return descendants.filter(({ threadId }) => threads.has(threadId));
}

/** One Run and its tree of Subagents against time: Turns, calls, Steps, and waits for people. */
export function Timeline({
  run,
  number,
  descendants,
}: {
  run: SubmissionView;
  number: number;
  descendants: ChildView[];
}) {
  const own = startedBy(run, descendants);
  const start = Date.parse(run.acceptedAt);
  const ends = [run, ...own.flatMap(({ submission }) => submission ?? [])].map(
    ({ settledAt }) => timeOf(settledAt) ?? Date.now(),
  );
  return (
    <div className="scroller timeline stack">
      <p className="row">
        <b>Run {number}</b> <Status of={statusOf(run)} />
        <code className="grow clipped muted">{run.submissionId}</code>
        <TemporalLink run={run} />
      </p>
      <Scale value={{ start, end: Math.max(start + 1, ...ends) }}>
        <ul aria-label="Timeline">
          <Axis />
          <RunBars key={run.submissionId} run={run} descendants={own} depth={0} />
        </ul>
      </Scale>
    </div>
  );
}
