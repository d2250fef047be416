import type {
  SubscriptionBody,
  SubscriptionChanges,
  SubscriptionView,
} from '../../../../features/subscriptions/subscription.js';
import { client } from '../data/api.js';
import { useLoaded } from '../data/queries.js';
import { Fields } from '../forms/fields.js';
import { fieldOf, textsOf, valueOf, type Typed } from '../forms/schema.js';
import { Facts, Problem, Time } from '../ui/notes.js';
import { Value } from '../ui/value.js';
import { EditOrigin, NewOrigin } from './origin-forms.js';
import { originsPage } from './origins.js';
import type { AgentView } from '../../../routes/about.js';

const SELECTION = {
  mode: { title: 'Mode', enum: ['continuous', 'once'], default: 'continuous' },
  filter: { title: 'Filter', type: 'object' },
  note: { title: 'Note', type: 'string', description: 'What the agent is to do with an event.' },
};

function NewSubscription({ agent }: { agent: AgentView }) {
  const { data, error } = useLoaded(['event sources'], client.eventSources);
  if (!data) return <Problem error={error} />;
  if (data.sources.length === 0) return <p>The config has no event sources.</p>;
  const properties = {
    source: { title: 'Source', enum: data.sources.map(({ name }) => name) },
    ...(data.sources.some(({ partitioned }) => partitioned) && {
      partition: { title: 'Partition', type: 'string' },
    }),
    ...SELECTION,
  };
  const field = fieldOf({ type: 'object', properties, required: ['source'] }, ['subscription']);
  const bodyIn = (form: FormData) => valueOf(field, form) as SubscriptionBody;
  return (
    <NewOrigin page="subscriptions" agent={agent} bodyIn={bodyIn} create={client.createSubscription}>
      <Fields field={field} label="Subscription" />
    </NewOrigin>
  );
}

function EditSubscription({ origin, close }: { origin: SubscriptionView; close: () => void }) {
  const field = fieldOf({ type: 'object', properties: SELECTION }, ['subscription']);
  function partsIn(data: Typed): SubscriptionChanges[] {
    const { mode = null, filter = null, note = null } = valueOf(field, data) as SubscriptionChanges;
    return [{ mode }, { filter }, { note }];
  }
  return (
    <EditOrigin
      origin={origin}
      texts={textsOf(field, origin)}
      partsIn={partsIn}
      edit={client.editSubscription}
      close={close}
    >
      <p className="muted">The changes apply to the events that arrive from now on.</p>
      <Fields field={field} label="Subscription" />
    </EditOrigin>
  );
}

export const SubscriptionsPage = originsPage({
  page: 'subscriptions',
  noun: 'Subscription',
  empty: 'No Subscriptions yet. One submits a source’s events to an agent.',
  deliveriesTitle: 'Deliveries',
  NewForm: NewSubscription,
  EditForm: EditSubscription,
  read: client.subscription,
  list: (query) =>
    client.subscriptions(query).then(({ subscriptions, next }) => ({ rows: subscriptions, next })),
  pause: client.pauseSubscription,
  resume: client.resumeSubscription,
  remove: client.deleteSubscription,
  deliveries: (id, query) =>
    client.deliveries(id, query).then(({ deliveries, next }) => ({ rows: deliveries, next })),
  redrive: client.redriveDelivery,
  columns: {
    Source: ({ source }) => source,
    Partition: ({ partition }) => partition,
    Mode: ({ mode }) => mode,
    Created: ({ createdAt }) => <Time at={createdAt} />,
  },
  facts: ({ source, partition, mode, filter, note }, shared) => (
    <>
      <Facts of={shared} />
      <Facts
        of={{ Source: source, Partition: partition, Mode: mode, Filter: <Value of={filter} />, Note: note }}
      />
    </>
  ),
});
