import { foldConversation } from '../conversation/conversation-draft.js';
import { EMPTY_CONVERSATION, type Conversation } from '../conversation/conversation.js';
import { builtIn, ROOT, type EventOf, type ThreadEvent } from '../trace/events.js';
import { applyToRun, newRun, type RunState } from './run-state.js';

/** The Projection that Runs work from. It is immutable plain JSON, so it can be cached and kept as a Checkpoint. */
export interface ThreadState {
  /** The offset of the last event folded in. */
  offset: number;
  /** The latest `configured`, which a new Run starts from. */
  setup: EventOf<'configured'> | null;
  /** The unsettled Runs, by Submission id. Only parking makes more than one. */
  runs: Record<string, RunState>;
  /** Every Hand-off that stands. A Rewind takes back those that it passes. */
  handoffs: Pick<EventOf<'handoff'>, 'offset' | 'specialists'>[];
  /** Staff have the Thread. */
  isTakenOver: boolean;
  conversation: Conversation;
}

/** Raise it whenever a fold changes: Checkpoints of another version are then ignored and rebuilt. */
export const THREAD_STATE_VERSION = 11;

export const EMPTY_THREAD: ThreadState = {
  offset: 0,
  setup: null,
  runs: {},
  handoffs: [],
  isTakenOver: false,
  conversation: EMPTY_CONVERSATION,
};

export const settlementIn = (event: ThreadEvent) => ('settlement' in event ? event.settlement : null);

/** The specialists that a new Run starts with. */
export const specialistsOf = ({ handoffs }: Pick<ThreadState, 'handoffs'>): string[] =>
  handoffs.at(-1)?.specialists ?? [];

function applyToHandoffs(handoffs: ThreadState['handoffs'], event: ThreadEvent): ThreadState['handoffs'] {
  if (event.type === 'handoff')
    return [...handoffs, { offset: event.offset, specialists: event.specialists }];
  const rewind = event.type === 'input' && event.rewind;
  return rewind ? handoffs.filter(({ offset }) => offset < rewind.before) : handoffs;
}

export function foldThread(state: ThreadState, events: ThreadEvent[]): ThreadState {
  let { offset, setup, handoffs, isTakenOver } = state;
  const runs = new Map(Object.entries(state.runs));
  for (const event of events.map(builtIn)) {
    offset = event.offset;
    if (event.type === 'configured') setup = event;
    if (event.type === 'forked') runs.clear();
    if (event.type === 'takeover' || event.type === 'forked') {
      isTakenOver = event.type === 'takeover' && event.status === 'taken';
      for (const [id, run] of runs) runs.set(id, { ...run, isTakenOver });
    }
    handoffs = applyToHandoffs(handoffs, event);
    if (event.runId === null) continue;
    const begins = event.type === 'input' && event.stream === ROOT;
    const run =
      runs.get(event.runId) ??
      (begins ? newRun({ setup, specialists: specialistsOf({ handoffs }), isTakenOver }) : null);
    if (settlementIn(event)) runs.delete(event.runId);
    else if (run) runs.set(event.runId, applyToRun(run, event));
  }
  return {
    offset,
    setup,
    runs: Object.fromEntries(runs),
    handoffs,
    isTakenOver,
    conversation: foldConversation(state.conversation, events),
  };
}
