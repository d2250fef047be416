import { useState, type ReactNode } from 'react';
import type { OriginView } from '../../../../features/wake-ups/delivery.js';
import { useSession } from '../data/api.js';
import { AgentChoice } from '../forms/fields.js';
import { ActionButton, ConfirmButton, Form, textIn } from '../ui/actions.js';
import { goTo, hrefTo } from '../ui/location.js';
import { Status, ThreadLink, Problem } from '../ui/notes.js';
import { PagedTable, type Page, type Columns } from '../ui/lists.js';
import type { AgentView } from '../../../routes/about.js';
import { Deliveries, type DeliveriesOf } from './deliveries.js';
import { DialogButton } from '../ui/dialog.js';
import { usePolled } from '../data/queries.js';

// What Schedules and Subscriptions have in common.

type Origin = OriginView & { status: string };

/** What differs between the pages of Schedules and those of Subscriptions. */
interface Kind<Row> extends DeliveriesOf {
  /** The first segment of its pages' URLs. */
  page: string;
  noun: string;
  empty: string;
  /** The list's columns, after those that both kinds have. */
  columns: Columns<Row>;
  NewForm: (props: { agent: AgentView }) => ReactNode;
  EditForm: (props: { origin: Row; close: () => void }) => ReactNode;
  /** `shared` holds the facts that both kinds have. */
  facts: (origin: Row, shared: Record<string, ReactNode>) => ReactNode;
  list: (query: { all: boolean; owner?: string; after?: string }) => Promise<Page<Row>>;
  read: (id: string) => Promise<Row>;
  pause: (id: string) => Promise<unknown>;
  resume: (id: string) => Promise<unknown>;
  remove: (id: string) => Promise<unknown>;
}

/** An operator sees every owner's, and may ask for one's.*/
function List<Row extends Origin>({ page, noun, empty, columns, NewForm, list }: Kind<Row>) {
  const { me } = useSession();
  const seesOthers = me.authenticated && me.roles.includes('operator');
  const [owner, setOwner] = useState<string>();
  return (
    <main className="page stack">
      <div className="row">
        <h1 className="grow">{noun}s</h1>
        {seesOthers && (
          <Form className="row" act={(data) => setOwner(textIn(data, 'owner'))}>
            <input name="owner" aria-label="Owner" placeholder="Any owner" />
            <button>Show</button>
          </Form>
        )}
        <DialogButton label={`New ${noun}`} title={`New ${noun}`} className="primary">
          {() => <AgentChoice>{(agent) => <NewForm agent={agent} />}</AgentChoice>}
        </DialogButton>
      </div>
      <PagedTable
        queryKey={[page, owner]}
        load={(after?: string) => list({ all: true, owner, after })}
        empty={owner ? `${owner} has no ${noun}s.` : empty}
        columns={{
          Name: ({ id, name }) => <a href={hrefTo(page, id)}>{name ?? <code>{id}</code>}</a>,
          Status: ({ status }) => <Status of={status} />,
          Agent: ({ agent }) => agent,
          ...(seesOthers && { Owner: (row: Row) => row.owner }),
          ...columns,
        }}
      />
    </main>
  );
}

function Details<Row extends Origin>({ origin, ...kind }: Kind<Row> & { origin: Row }) {
  const { id, name, status, threadId } = origin;
  return (
    <>
      <div className="row">
        <h1 className="clipped">{name ?? id}</h1>
        <Status of={status} />
        <span className="grow" />
        {(status === 'active' || status === 'paused') && (
          // Two buttons, as one that changed its meaning could do so under the pointer.
          <>
            <DialogButton label="Edit" title={`Edit ${name ?? id}`}>
              {(close) => <kind.EditForm origin={origin} close={close} />}
            </DialogButton>
            <ActionButton act={() => kind.pause(id)} disabled={status === 'paused'}>
              Pause
            </ActionButton>
            <ActionButton act={() => kind.resume(id)} disabled={status === 'active'}>
              Resume
            </ActionButton>
          </>
        )}
        <ConfirmButton
          label="Delete"
          title={`Delete ${name ?? id}`}
          act={() => kind.remove(id).then(() => goTo(kind.page))}
        >
          Deliveries that have not been admitted go with it. Runs that it started go on.
        </ConfirmButton>
      </div>
      <div className="card halves">
        {kind.facts(origin, {
          Agent: origin.agent,
          Thread: threadId === null ? 'A new one each time' : <ThreadLink id={threadId} />,
          Delivery: `${origin.delivery}, as ${origin.principalId}`,
          Model: origin.model,
          Owner: origin.owner,
          Revision: origin.revision,
        })}
      </div>
      <Deliveries {...kind} id={id} />
    </>
  );
}

function One<Row extends Origin>({ id, ...kind }: Kind<Row> & { id: string }) {
  const { data, error } = usePolled([kind.page, 'one', id], () => kind.read(id));
  return (
    <main className="page stack">
      <Problem error={error} />
      {data && <Details {...kind} origin={data} />}
    </main>
  );
}

export const originsPage =
  <Row extends Origin>(kind: Kind<Row>) =>
  ({ path: [id] }: { path: string[] }) =>
    id ? <One key={id} {...kind} id={id} /> : <List {...kind} />;
