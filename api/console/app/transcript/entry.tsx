import type { EventOf, ThreadEvent } from '../../../../shared/trace/events.js';
import type { Settlement } from '../../../../shared/trace/settlement.js';
import { count, counted, dollars, duration, shown, words } from '../ui/format.js';
import { Status, ThreadLink, Time, Problem } from '../ui/notes.js';
import { Fold, Value } from '../ui/value.js';
import { CallRow, Elements } from './call.js';
import { CitedText } from './citations.js';
import { Files } from './files.js';
import type { Item } from './items.js';
import { PromptButton } from './prompt.js';
import { client, useSession } from '../data/api.js';
import { ConfirmButton } from '../ui/actions.js';
import { goTo } from '../ui/location.js';
import { useThreadRights } from '../data/roles.js';
import { preview } from '../../../../shared/text.js';
import { Unstarted } from './unstarted.js';
import { useLoaded } from '../data/queries.js';

type Of<Tag extends ThreadEvent['type']> = { event: EventOf<Tag>; threadId: string };

export const ForkButton = ({ threadId, before }: { threadId: string; before?: number }) =>
  useThreadRights().controls && (
    <ConfirmButton
      label={before ? 'Fork here' : 'Fork'}
      title="Fork this Thread"
      className={before ? 'quiet' : ''}
      act={async () => goTo('threads', (await client.fork(threadId, { before })).threadId)}
    >
      A new Thread opens with {before ? 'everything before this point' : 'all of this one'} as its past. No
      tool runs again, and this Thread is left as it is.
    </ConfirmButton>
  );

const Input = ({ event, threadId }: Of<'input'>) => (
  <article className="entry input">
    <header className="row">
      <b>
        {event.from ? (
          <ThreadLink id={event.from.threadId}>{event.from.agent}</ThreadLink>
        ) : (
          (event.principalId ?? 'User')
        )}
      </b>
      <span className="grow muted">
        {event.from?.kind} {event.rewind && 'edited an earlier message ·'}{' '}
        {event.submissionId !== event.runId && 'joined the Run ·'} <Time at={event.ts} />
      </span>
      {event.stream === 'root' && <ForkButton threadId={threadId} before={event.offset} />}
    </header>
    <Value of={event.payload} plain />
    {event.files && <Files of={event.files} />}
    {event.elements.length > 0 && <Elements of={event.elements} />}
  </article>
);

const Regenerate = ({ event }: Pick<Of<'input'>, 'event'>) => (
  <p className="entry row rule muted">
    <span>
      {event.rewind?.retries
        ? 'The failed Run was retried'
        : `${event.principalId ?? 'User'} asked for another answer`}{' '}
      · <Time at={event.ts} />
    </span>
  </p>
);

const StaffMessage = ({ event }: Pick<Of<'staff_message'>, 'event'>) => (
  <article className="entry reply">
    <header className="row">
      <b>{event.name}</b>
      <span className="grow muted">
        staff {event.principalId} · <Time at={event.ts} />
      </span>
    </header>
    <Value of={event.text} plain />
  </article>
);

function Reply({ event, calls, threadId }: Of<'model_output'> & Pick<Item, 'calls'>) {
  const { turn, model, usage, costMicrousd, durationMs, offset, content, markers, reasoning, layout } = event;
  const tokens = usage && counted(usage.totalTokens, 'token');
  const facts = [model, duration(durationMs), tokens, costMicrousd && dollars(costMicrousd)].filter(Boolean);
  const byProvider = layout?.filter(({ type }) => type.startsWith('provider_')) ?? [];
  return (
    <article className="entry reply">
      <header className="row">
        <b>Turn {turn}</b>
        <span className="grow clipped muted">{facts.join(' · ')}</span>
        <PromptButton threadId={threadId} offset={offset} />
        <ForkButton threadId={threadId} before={offset} />
      </header>
      {event.leftOut && (
        <Fold summary="Left out of the prompt, since the provider refused it">
          <Value of={event.leftOut} />
        </Fold>
      )}
      {reasoning && (
        <Fold summary="Reasoning">
          <Value of={reasoning} plain />
        </Fold>
      )}
      {byProvider.length > 0 && (
        <Fold summary="Tools that the provider ran">
          <Value of={byProvider} />
        </Fold>
      )}
      {event.written && (
        <Fold
          summary={`What the model wrote, which was not shown${event.guard?.reason ? `: ${event.guard.reason}` : ''}`}
        >
          <Value of={event.written.content} plain />
        </Fold>
      )}
      {content && <CitedText text={content} markers={markers} threadId={threadId} offset={offset} />}
      {calls.length > 0 && (
        <ul className="calls">
          {calls.map((call) => (
            <CallRow key={call.id} call={call} />
          ))}
        </ul>
      )}
    </article>
  );
}

function Causes({ runId }: { runId: string }) {
  const { data, error } = useLoaded(['diagnostics', runId], () => client.diagnostics(runId));
  return data ? <Value of={data.diagnostics ?? 'Nothing more was recorded.'} /> : <Problem error={error} />;
}

/** For operators: the stack and causes behind a failure. */
const Diagnostics = ({ runId }: { runId: string }) =>
  useSession().me.roles.includes('operator') && (
    <Fold summary="Diagnostics">
      <Causes runId={runId} />
    </Fold>
  );

const Failure = ({ failure }: Pick<Settlement, 'failure'>) =>
  failure && (
    <p className="problem">
      <code>{failure.code}</code> {failure.message}
    </p>
  );

const Settled = ({
  outcome,
  usage,
  treeUsage = usage,
  failure,
  exhausted,
  finishReason,
  output,
  files,
  runId,
  settles,
}: Settlement & Pick<Item, 'settles'> & { runId: string | null }) => (
  <div className="entry">
    <p className="row rule muted">
      <Status of={outcome} />
      {settles && `The Run of “${preview(shown(settles.payload), 40)}” · `}
      {counted(treeUsage.turns, 'Turn')} · {count(treeUsage.totalTokens)} tokens
      {treeUsage.costMicrousd > 0 && ` · ${dollars(treeUsage.costMicrousd)}`}
      {exhausted && ` · reached its limit on ${exhausted}`}
      {finishReason === 'length' && ' · cut short'}
      {finishReason === 'taken-over' && ' · left to staff'}
    </p>
    <Failure failure={failure} />
    {files && <Files of={files} />}
    {failure && runId && <Diagnostics runId={runId} />}
    {output != null && (typeof output !== 'string' || finishReason === 'completion-tool') && (
      <Fold summary="Output">
        <Value of={output} />
      </Fold>
    )}
  </div>
);

function remarkOnTakeover({ status, name }: EventOf<'takeover'>): string {
  if (status === 'requested') return 'The agent asked for a person';
  if (status === 'taken') return `${name} took over`;
  return name === null ? 'The request for a person was turned down' : 'Handed back to the agent';
}

function remarkOn(event: ThreadEvent): string {
  if (event.type === 'takeover') return remarkOnTakeover(event);
  if (event.type === 'handoff') return `${event.from} handed the conversation to ${event.to}`;
  if (event.type === 'failure') return `The model call failed: ${event.error}`;
  if (event.type === 'model_wait') return event.message;
  if (event.type === 'model_discarded' && event.workerLost)
    return `The worker was lost, so the model was asked again, at ${counted(event.usage.totalTokens, 'token')}`;
  if (event.type === 'model_discarded')
    return `A reply was discarded, at ${counted(event.usage.totalTokens, 'token')}`;
  if (event.type === 'notice') return `Told the model: ${event.text}`;
  if (event.type === 'compaction') return 'Earlier Turns were summarized';
  if (event.type === 'rollover') return 'A fresh Context Window began';
  if (event.type === 'pruned') return `${counted(event.callIds.length, 'earlier result')} pruned`;
  return words(event.type);
}

export function Entry({ item: { event, calls, settles }, threadId }: { item: Item; threadId: string }) {
  if (['opened', 'configured', 'tools_selected', 'suspended', 'perdure.withheld'].includes(event.type))
    return null;
  if (event.type === 'input' && event.rewind?.repeats) return <Regenerate event={event} />;
  if (event.type === 'input') return <Input event={event} threadId={threadId} />;
  if (event.type === 'model_output') return <Reply event={event} calls={calls} threadId={threadId} />;
  if (event.type === 'staff_message') return <StaffMessage event={event} />;
  if ('settlement' in event && event.settlement) {
    const { settlement, stream, runId, ts } = event;
    if (settlement.joinedTo) return null;
    if (stream === 'root' || !runId) return <Settled {...settlement} runId={runId} settles={settles} />;
    return (
      <Unstarted submissionId={runId} status={settlement.outcome} at={ts} remark="ended before it was read">
        <Failure failure={settlement.failure} />
      </Unstarted>
    );
  }
  if (event.type === 'forked')
    return (
      <p className="entry row rule muted">
        Forked from <ThreadLink id={event.fromThreadId} />
      </p>
    );
  return (
    <Fold className="entry fold" summary={<span className="clipped">{remarkOn(event)}</span>}>
      {event.type === 'compaction' ? (
        <>
          <CitedText text={event.summary} markers={event.markers} threadId={threadId} offset={event.offset} />
          <PromptButton threadId={threadId} offset={event.offset} />
        </>
      ) : (
        <Value of={event} />
      )}
    </Fold>
  );
}
