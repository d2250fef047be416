import { useRef, type ReactNode } from 'react';
import { nameFiles } from '../../../../shared/files/name-files.js';
import type { Delivery, Receipt } from '../../../../shared/submissions/submission.js';
import type { AgentView } from '../../../routes/about.js';
import { client, useSession } from '../data/api.js';
import { Fields } from '../forms/fields.js';
import { fieldOf, valueOf } from '../forms/schema.js';
import { useUnsent } from '../ui/unsent.js';
import { Form, textIn } from '../ui/actions.js';

/** Chooses the files that go with a Submission. Each can be taken off again. */
function FilePicker({ picked, onChange }: { picked: File[]; onChange: (files: File[]) => void }) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <div className="row files">
      {picked.map((file, index) => (
        <button
          key={index}
          type="button"
          aria-label={`Remove ${file.name}`}
          onClick={() => onChange(picked.filter((other) => other !== file))}
        >
          × {file.name}
        </button>
      ))}
      <button type="button" onClick={() => input.current?.click()}>
        Attach
      </button>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          onChange([...picked, ...(currentTarget.files ?? [])]);
          // Otherwise choosing the same file again would not count as a change.
          currentTarget.value = '';
        }}
      />
    </div>
  );
}

interface Props {
  agent: AgentView;
  /** Without it, the form's own `threadId` field or the server names the Thread. */
  threadId?: string;
  /** A Run is going on, so there is a choice of delivery. */
  busy?: boolean;
  onAccepted?: (receipt: Receipt) => void;
  children?: ReactNode;
}

/** Submits work, with a form made from the agent's input schema. */
export function Composer({ agent, threadId, busy, onAccepted, children }: Props) {
  const { models } = useSession();
  const field = fieldOf(agent.input, ['input']);
  const unsent = useUnsent('input', threadId ?? '');
  const picked = unsent.files;

  async function submit(data: FormData) {
    const input = valueOf(field, data) ?? '';
    const how = {
      threadId: threadId ?? textIn(data, 'threadId'),
      delivery: textIn(data, 'delivery') as Delivery | undefined,
      model: textIn(data, 'model'),
    };
    const files = await nameFiles(picked, client.uploadFile);
    const receipt = await client.submit(agent.id, input, {
      ...how,
      files,
      expect: threadId ? 'existing' : 'new',
      idempotencyKey: unsent.keyFor([agent.id, input, how.threadId, how.model, files]),
    });
    onAccepted?.(receipt);
  }

  return (
    <Form
      act={submit}
      unsent={unsent}
      className={threadId && field.kind === 'text' ? 'composer inline' : 'composer stack'}
    >
      {threadId && field.kind === 'text' ? (
        <textarea
          name={field.name}
          rows={1}
          required={picked.length === 0}
          aria-label="Message"
          placeholder={`Message ${agent.id} (Ctrl-Enter)`}
        />
      ) : (
        <Fields field={field} label="Input" />
      )}
      {children}
      <div className="row end">
        <FilePicker picked={picked} onChange={(files) => unsent.setFiles(files)} />
        {models.length > 0 && (
          <select name="model" aria-label="Model">
            <option value="">Default model</option>
            {models.map((model) => (
              <option key={model}>{model}</option>
            ))}
          </select>
        )}
        {busy && (
          <select name="delivery" aria-label="Delivery">
            <option value="queue">Queue</option>
            <option value="steer">Steer</option>
            <option value="follow_up">Follow up</option>
          </select>
        )}
        <button className="primary">Submit</button>
      </div>
    </Form>
  );
}
