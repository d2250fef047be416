import type { TakeoverView } from '../../../../shared/conversation/takeover.js';
import { client, useSession } from '../data/api.js';
import { usePolled } from '../data/queries.js';
import { Labelled } from '../forms/fields.js';
import { useUnsent } from '../ui/unsent.js';
import { ActionButton, ConfirmButton, Form, textIn } from '../ui/actions.js';
import { PagedTable } from '../ui/lists.js';
import { Status, ThreadLink, Time } from '../ui/notes.js';

const STAFF_NAME = 'perdure.staff-name';

/** Where a Thread stands with staff. Null when its agent has it, and for a caller who is no operator. */
export function useTakeover(threadId: string): TakeoverView | null {
  const isOperator = useSession().me.roles.includes('operator');
  const load = async () =>
    isOperator ? ((await client.takeovers({ threadId })).takeovers[0] ?? null) : null;
  return usePolled(['takeover', threadId], load).data ?? null;
}

interface Props {
  threadId: string;
  takeover: TakeoverView | null;
}

function TakeOverButton({ threadId, takeover }: Props) {
  const isAnothers = takeover?.status === 'taken';
  function take(data: FormData) {
    const name = textIn(data, 'name');
    localStorage.setItem(STAFF_NAME, name ?? '');
    return client.takeOver(threadId, { name, force: isAnothers });
  }
  const nameField = (
    <Labelled label="Your name" hint="The customer sees it.">
      <input name="name" placeholder="Staff" defaultValue={localStorage.getItem(STAFF_NAME) ?? ''} />
    </Labelled>
  );
  // The key closes an open dialog when a colleague gets there first, so nobody overrules them unawares.
  return (
    <ConfirmButton
      key={takeover?.principalId}
      label="Take over"
      title="Take this Thread over"
      className=""
      act={take}
      choices={nameField}
    >
      {isAnothers
        ? `${takeover.name} has it now, and will no longer be able to write.`
        : 'The agent stays silent until you hand it back. Calls that it has made go on.'}
    </ConfirmButton>
  );
}

const NOTE = (
  <Labelled label="Note for the agent" hint="The customer is not shown it.">
    <textarea name="note" rows={3} />
  </Labelled>
);

const HandBackButton = ({ threadId }: { threadId: string }) => (
  <ConfirmButton
    label="Hand back"
    title="Hand this Thread back"
    className=""
    act={(data) => client.endTakeover(threadId, { note: textIn(data, 'note') })}
    choices={NOTE}
    unsent={useUnsent('hand back', threadId)}
  >
    The agent reads what was said, and answers the next message.
  </ConfirmButton>
);

function StaffComposer({ threadId, name }: { threadId: string; name: string | null }) {
  const unsent = useUnsent('staff', threadId);
  async function send(data: FormData) {
    const text = textIn(data, 'text') ?? '';
    await client.writeAsStaff(threadId, text, { idempotencyKey: unsent.keyFor(text) });
  }
  return (
    <Form act={send} unsent={unsent} className="composer inline">
      <textarea
        name="text"
        rows={1}
        required
        aria-label="Message to the customer"
        placeholder={`Write to the customer as ${name} (Ctrl-Enter)`}
      />
      <div className="row end">
        <button className="primary">Send</button>
      </div>
    </Form>
  );
}

/** For operators: takes a Thread that its agent has, and that has not asked for a person. */
export function TakeoverAction({ threadId, takeover }: Props) {
  const isOperator = useSession().me.roles.includes('operator');
  return isOperator && !takeover && <TakeOverButton threadId={threadId} takeover={null} />;
}

/** Who has the Thread or why it asks for a person, and the means to take it, write in it and hand it back. */
export function TakeoverBar({ threadId, takeover }: Props) {
  const { me } = useSession();
  if (!takeover) return null;
  const { status, principalId, name, note } = takeover;
  const isMine = status === 'taken' && principalId === me.principal.id;
  return (
    <>
      <section className="row takeover" aria-label="Take-over">
        <span className="grow">
          {status === 'requested'
            ? `The agent asks for a person: ${note}`
            : `${name} (${principalId}) has this Thread, and the agent is silent.`}
        </span>
        {status === 'requested' && (
          <ActionButton act={() => client.endTakeover(threadId)}>Turn down</ActionButton>
        )}
        {isMine ? (
          <HandBackButton threadId={threadId} />
        ) : (
          <TakeOverButton threadId={threadId} takeover={takeover} />
        )}
      </section>
      {isMine && <StaffComposer threadId={threadId} name={name} />}
    </>
  );
}

async function loadTakeovers(after?: string) {
  const { takeovers, next } = await client.takeovers({ after });
  return { rows: takeovers.map((takeover) => ({ ...takeover, id: takeover.threadId })), next };
}

export const TakeoversPage = () => (
  <main className="page stack">
    <h1>Take-overs</h1>
    <PagedTable
      queryKey={['takeovers']}
      load={loadTakeovers}
      empty="No Thread waits for a person or is with one."
      columns={{
        Since: ({ since }) => <Time at={since} />,
        Thread: ({ threadId }) => <ThreadLink id={threadId}>{threadId}</ThreadLink>,
        Status: ({ status }) => <Status of={status} />,
        With: ({ name }) => name,
        Why: ({ note }) => note,
      }}
    />
  </main>
);
