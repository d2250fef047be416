import { Fragment, useState } from 'react';
import type { Attribution, MemoryDocument, MemoryView } from '../../../../features/memory/schemas.js';
import { client } from '../data/api.js';
import { usePolled } from '../data/queries.js';
import { Labelled } from '../forms/fields.js';
import { Unsent, useUnsent } from '../ui/unsent.js';
import { ConfirmButton, Form, textIn, Submit } from '../ui/actions.js';
import { DialogButton } from '../ui/dialog.js';
import { goTo } from '../ui/location.js';
import { Facts, Problem, Status, ThreadLink, Time } from '../ui/notes.js';
import { Table } from '../ui/lists.js';
import { Value } from '../ui/value.js';

export const Contributors = ({ by }: { by: Attribution[] }) =>
  by.map(({ principalId, agentId, threadId, at }, index) => (
    <Fragment key={index}>
      {index > 0 && '; '}
      {threadId ? <ThreadLink id={threadId}>{agentId ?? principalId}</ThreadLink> : principalId},{' '}
      <Time at={at} />
    </Fragment>
  ));

interface EditorProps {
  memory: string;
  document?: MemoryDocument;
  close: () => void;
}

export function Editor({ memory, document, close }: EditorProps) {
  // The revision that was opened, so that a write made meanwhile is a conflict and is not overwritten.
  const [opened] = useState(document);
  // An edit ends with its dialog, so that Edit always opens on the document as it is.
  const [edit] = useState(() => new Unsent());
  const newDocument = useUnsent('document', memory);
  const unsent = opened ? edit : newDocument;
  async function save(data: FormData) {
    const write = { id: opened?.id ?? textIn(data, 'id'), text: data.get('text') as string };
    const { id } = await client
      .memory(memory)
      .write({ ...write, expectedRevision: opened?.revision }, { idempotencyKey: unsent.keyFor(write) });
    close();
    goTo('memory', memory, id);
  }
  return (
    <Form act={save} unsent={unsent}>
      <Labelled label="Text">
        <textarea name="text" className="lines" defaultValue={opened?.text} required />
      </Labelled>
      {!opened && (
        <Labelled label="Id" hint="Optional.">
          <input name="id" />
        </Labelled>
      )}
      <Submit>Save</Submit>
    </Form>
  );
}

export function DocumentView({ memory: { name, write }, id }: { memory: MemoryView; id: string }) {
  const { data, error } = usePolled(['document', name, id], () => client.memory(name).read(id));
  if (!data) return <Problem error={error} />;
  const { status, revision, scope, updatedAt, metadata, entries } = data;
  return (
    <>
      <div className="row">
        <h2 className="clipped">{id}</h2>
        <Status of={status} />
        <span className="grow" />
        {write && status === 'active' && (
          <>
            <DialogButton label="Edit" title={`Edit ${id}`} wide>
              {(close) => <Editor memory={name} document={data} close={close} />}
            </DialogButton>
            <ConfirmButton
              label="Withdraw"
              title={`Withdraw ${id}`}
              act={() => client.memory(name).withdraw(id)}
            >
              No recall will find it again. This cannot be undone.
            </ConfirmButton>
          </>
        )}
      </div>
      <Problem error={error} />
      <Facts
        of={{
          Revision: (
            <>
              {revision}
              {updatedAt && (
                <>
                  , <Time at={updatedAt} />
                </>
              )}
            </>
          ),
          Scope: scope,
          Metadata: Object.keys(metadata).length > 0 && <Value of={metadata} />,
        }}
      />
      {entries.length > 0 && (
        <Table
          rows={entries}
          columns={{
            Text: ({ text }) => <Value of={text} plain />,
            'Contributed by': ({ by }) => <Contributors by={by} />,
          }}
        />
      )}
    </>
  );
}
