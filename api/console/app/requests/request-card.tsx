import type { RequestView } from '../../../../shared/requests/request.js';
import { client } from '../api.js';
import { Fields } from '../forms/fields.js';
import { fieldOf, valueOf, type Field } from '../forms/schema.js';
import { Form } from '../ui/actions.js';
import { shown } from '../ui/format.js';
import { Facts, Status, ThreadLink, Time } from '../ui/notes.js';
import { Fold, Value } from '../ui/value.js';

const RESOLUTIONS = {
  completed: ['It took effect', 'The Run goes on, with the result below.'],
  never_happened: ['It never happened', 'The Run goes on, and the model is told so.'],
  retry: ['Run it again', 'If the first try did take effect, it happens twice.'],
  abort: ['Abort the Run', 'This question stays open.'],
};

/** The first field of an approval or a resolution is its decision, which gets controls of its own. */
function Answer({ kind, field }: { kind: RequestView['kind']; field: Field }) {
  const [decision, ...rest] = kind !== 'clarification' && field.kind === 'group' ? field.fields : [];
  const details = rest.map((part) => <Fields key={part.name} field={part} />);
  if (decision && kind === 'approval')
    return (
      <div className="row bottom">
        <div className="grow">{details}</div>
        <button name={decision.name} value="false" className="danger">
          Deny
        </button>
        <button name={decision.name} value="true" className="primary">
          Approve
        </button>
      </div>
    );
  return (
    <>
      {decision ? (
        <div className="choices" role="radiogroup" aria-label="Resolution">
          {Object.entries(RESOLUTIONS).map(([resolution, [label, effect]]) => (
            <label key={resolution}>
              <input type="radio" required name={decision.name} value={JSON.stringify(resolution)} />
              <span>
                <b>{label}</b> <small>{effect}</small>
              </span>
            </label>
          ))}
        </div>
      ) : (
        <Fields field={field} label="Answer" />
      )}
      {details}
      <div className="row end">
        <button className="primary">{decision ? 'Resolve' : 'Send answer'}</button>
      </div>
    </>
  );
}

/** A Request, with a form for its answer while it is open. `seenFrom` is the Thread whose page shows it. */
export function RequestCard({ request, seenFrom }: { request: RequestView; seenFrom?: string }) {
  const { id, kind, status, threadId, response, expiresAt, notBefore, evidence } = request;
  const field = fieldOf(request.expects, ['payload']);
  const args = Object.entries(request.arguments).map(([name, value]) => [
    name,
    <Value of={shown(value)} plain />,
  ]);
  return (
    <article className={`card request stack ${status}`} aria-label={request.about}>
      <header className="row muted">
        <Status of={kind} />
        <code>{request.tool}</code>
        <span className="grow clipped">
          {threadId !== seenFrom && (
            <>
              in the Thread <ThreadLink id={threadId} />
            </>
          )}
        </span>
        {expiresAt && status === 'open' && (
          <span>
            expires <Time at={expiresAt} /> ·
          </span>
        )}
        <Time at={request.openedAt} />
      </header>
      <p className="about">{request.about}</p>
      {kind !== 'clarification' && <Facts of={Object.fromEntries(args) as Record<string, string>} />}
      {evidence && (
        <Fold summary="What the old try reported late">
          <Value of={evidence} />
        </Fold>
      )}
      {notBefore && Date.parse(notBefore) > Date.now() && (
        <p className="muted">
          The old try may act until <Time at={notBefore} />, so “never happened” and “run it again” wait until
          then.
        </p>
      )}
      {response && (
        <>
          <p className="muted">
            Closed by {response.by ?? 'the runtime'} at <Time at={response.at} />
          </p>
          <Value of={response.payload} />
        </>
      )}
      {status === 'open' && (
        <Form act={(data) => client.respond(id, valueOf(field, data))}>
          <Answer kind={kind} field={field} />
        </Form>
      )}
    </article>
  );
}
