import { useState } from 'react';
import type { DeliveryStatus, DeliveryView } from '../../../../features/wake-ups/delivery.js';
import { ConfirmButton } from '../ui/actions.js';
import { PagedTable, type Page } from '../ui/lists.js';
import { Status, ThreadLink, Time } from '../ui/notes.js';

export interface DeliveriesOf {
  deliveriesTitle: string;
  deliveries: (
    id: string,
    query: { after?: string; limit: number; status?: DeliveryStatus },
  ) => Promise<Page<DeliveryView>>;
  redrive: (id: string, deliveryId: string) => Promise<unknown>;
}

const runOf = ({ run }: DeliveryView) =>
  run && (
    <>
      <Status of={run.outcome ?? run.status} /> {run.failureCode && <code>{run.failureCode}</code>}
    </>
  );

const causeOf = ({ scheduledFor, missedSince, eventId, createdAt }: DeliveryView) => (
  <>
    <Time at={scheduledFor ?? createdAt} /> {eventId && <code className="muted">{eventId}</code>}
    {missedSince && (
      <small>
        with those missed since <Time at={missedSince} />
      </small>
    )}
  </>
);

export function Deliveries({
  id,
  deliveriesTitle: title,
  deliveries,
  redrive,
}: DeliveriesOf & { id: string }) {
  const [status, setStatus] = useState<DeliveryStatus>();
  return (
    <section className="stack" aria-label={title}>
      <div className="row">
        <h2 className="grow">{title}</h2>
        <select
          aria-label="Filter by status"
          onChange={({ target }) => setStatus((target.value as DeliveryStatus) || undefined)}
        >
          <option value="">Any status</option>
          {['pending', 'accepted', 'refused', 'parked'].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </div>
      <PagedTable
        queryKey={['deliveries', id, status]}
        load={(after?: string) => deliveries(id, { after, status, limit: 25 })}
        empty="None yet."
        columns={{
          When: causeOf,
          Delivery: (delivery) => <Status of={delivery.status} />,
          Run: runOf,
          Tries: ({ attempts }) => attempts,
          'Receipt or refusal': ({ receipt, error }) =>
            receipt ? (
              <ThreadLink id={receipt.threadId}>
                <code>{receipt.submissionId}</code>
              </ThreadLink>
            ) : (
              error
            ),
          '': (delivery) =>
            ['parked', 'refused'].includes(delivery.status) && (
              // New deliveries push the rows down, so it names the one that was clicked before it acts.
              <ConfirmButton
                label="Redrive"
                title="Redrive this delivery"
                className=""
                act={() => redrive(id, delivery.id)}
              >
                The delivery of {causeOf(delivery)} is tried again, and may start a Run.
              </ConfirmButton>
            ),
        }}
      />
    </section>
  );
}
