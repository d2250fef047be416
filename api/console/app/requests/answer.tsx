import { use, useEffect, useState } from 'react';
import type { Json, JsonObject } from '../../../../shared/json.js';
import type { RequestKind } from '../../../../shared/requests/request.js';
import { client, Session } from '../data/api.js';
import { Choices, Fields } from '../forms/fields.js';
import { fieldOf, valueOf, type Field } from '../forms/schema.js';
import { useUnsent } from '../ui/unsent.js';
import { Form, Submit } from '../ui/actions.js';
import { ConsentControls } from './consent.js';
import type { KeptRequest } from './kept-requests.js';
import { Decision, isApproved } from './decision.js';

/** A click that comes sooner than this after a card appeared was aimed at what was there before. */
const ARRIVING_MS = 500;

/** The reader's answers that the server has not confirmed, by Request. They outlast a visit to another page. */
const unconfirmed = new Map<string, Json | undefined>();

/** By the JSON of each. */
const RESOLUTIONS = {
  '"completed"': ['It took effect', 'The Run goes on, with the result below.'],
  '"never_happened"': ['It never happened', 'The Run goes on, and the model is told so.'],
  '"retry"': ['Run it again', 'If the first try did take effect, it happens twice.'],
  '"abort"': ['Abort the Run', 'This question stays open.'],
};

const ANSWERING_ROLES: Partial<Record<RequestKind, string>> = {
  approval: 'approver',
  unknown_outcome: 'operator',
};

const Edits = ({ field }: { field: Field }) => (
  <fieldset className="stack">
    <legend>Change before approving. A blank field keeps its value</legend>
    <Fields field={field} label="Edits" />
  </fieldset>
);

/** The first field of an approval or a resolution is its decision, which gets controls of its own. */
function Controls({ request: { kind, barred }, field }: { request: KeptRequest; field: Field }) {
  const reader = use(Session)?.me.principal.id;
  const isBarred = barred !== undefined && barred === reader;
  const hasDecision = kind === 'approval' || kind === 'unknown_outcome';
  const [decision, ...rest] = hasDecision && field.kind === 'group' ? field.fields : [];
  const details = rest.map((part) =>
    part.key === 'edits' ? <Edits key={part.name} field={part} /> : <Fields key={part.name} field={part} />,
  );
  if (decision && kind === 'approval')
    return (
      <>
        {details}
        <div className="row end">
          {isBarred && (
            <small className="grow">Your own work led to this call, so someone else must approve it.</small>
          )}
          <button name={decision.name} value="false" className="danger">
            Deny
          </button>
          {!isBarred && (
            <button name={decision.name} value="true" className="primary">
              Approve
            </button>
          )}
        </div>
      </>
    );
  return (
    <>
      {decision ? (
        <Choices label="Resolution" name={decision.name} of={RESOLUTIONS} />
      ) : (
        <Fields field={field} label="Answer" />
      )}
      {details}
      <Submit>{decision ? 'Resolve' : 'Send answer'}</Submit>
    </>
  );
}

/** Deny sends none of the changes that were typed. */
function payloadOf(kind: RequestKind, field: Field, data: FormData): Json | undefined {
  const payload = valueOf(field, data);
  if (kind !== 'approval' || isApproved(payload)) return payload;
  return Object.fromEntries(Object.entries(payload as JsonObject).filter(([name]) => name !== 'edits'));
}

export type Respond = (payload: Json | undefined) => Promise<KeptRequest>;

/** A Request's form, and once it is closed the decision, in the same space. */
export function Answer({ request: listed, respond }: { request: KeptRequest; respond?: Respond }) {
  const { id, kind, expects } = listed;
  const unsent = useUnsent('answer', id);
  const [hasForm] = useState(listed.status === 'open');
  const [isArriving, setArriving] = useState(true);
  const [replied, setReplied] = useState<KeptRequest>();
  useEffect(() => {
    const timer = setTimeout(() => setArriving(false), ARRIVING_MS);
    return () => clearTimeout(timer);
  }, []);

  const field = fieldOf(expects, ['payload']);
  async function send(data: FormData) {
    const payload = payloadOf(kind, field, data);
    unconfirmed.set(id, payload);
    const reply = await (respond ? respond(payload) : client.respond(id, payload));
    unconfirmed.delete(id);
    setReplied(reply);
  }

  const request = listed.status === 'open' ? (replied ?? listed) : listed;
  const isOpen = request.status === 'open';
  const decision = !isOpen && <Decision request={request} sent={unconfirmed.get(id)} />;
  if (!hasForm) return decision;
  return (
    <div className={isArriving ? 'answer arriving' : 'answer'}>
      <fieldset disabled={isArriving || !isOpen} className={isOpen ? undefined : 'closed'}>
        {listed.mayAnswer === false ? (
          <p className="for-others muted">
            Waiting for someone with the role “{listed.role ?? ANSWERING_ROLES[kind] ?? 'submitter'}”.
          </p>
        ) : (
          <Form act={send} unsent={unsent}>
            {kind === 'consent' ? (
              <ConsentControls request={listed} />
            ) : (
              <Controls request={listed} field={field} />
            )}
          </Form>
        )}
      </fieldset>
      {decision}
    </div>
  );
}
