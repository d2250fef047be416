import type { ThreadEvent } from '../../../../shared/trace/events.js';
import { ActionButton } from '../ui/actions.js';
import { Time } from '../ui/notes.js';
import { Fold, Value } from '../ui/value.js';
import type { useLog } from './use-log.js';

const RawEvent = ({ event }: { event: ThreadEvent }) => (
  <Fold
    summary={
      <>
        <span className="muted figure offset">{event.offset}</span>
        <code>{event.type}</code>
        <code className="grow clipped muted">{event.stream}</code>
        <span className="muted">
          <Time at={event.ts} />
        </span>
      </>
    }
  >
    <Value of={event} />
  </Fold>
);

/** The events as they are stored, newest first. */
export const RawLog = ({ events, loadEarlier }: ReturnType<typeof useLog>) => (
  <div className="scroller log">
    {events.toReversed().map((event) => (
      <RawEvent key={event.offset} event={event} />
    ))}
    {events[0] && events[0].offset > 1 && (
      <div className="row pager">
        <ActionButton act={loadEarlier}>Load earlier</ActionButton>
      </div>
    )}
  </div>
);
