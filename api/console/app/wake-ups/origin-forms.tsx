// The forms that create and edit a Schedule or a Subscription.
import { useState, type ReactNode } from 'react';
import type { OriginView } from '../../../../features/wake-ups/delivery.js';
import type { Keyed } from '../../../client/transport.js';
import type { AgentView } from '../../../routes/about.js';
import type { Delivery } from '../../../../shared/submissions/submission.js';
import { useSession } from '../data/api.js';
import { Labelled } from '../forms/fields.js';
import type { Typed } from '../forms/schema.js';
import { Unsent, useUnsent } from '../ui/unsent.js';
import { Form, Submit, textIn } from '../ui/actions.js';
import { goTo } from '../ui/location.js';

const NAME = (
  <Labelled label="Name" hint="Optional.">
    <input name="name" />
  </Labelled>
);

/** `model` is offered even if the config no longer has it, or saving would clear it. */
function DeliveryFields({ model }: { model?: string }) {
  const models = new Set(useSession().models);
  if (model) models.add(model);
  return (
    <div className="row">
      <Labelled label="Delivery" hint="If the Thread is busy.">
        <select name="delivery">
          <option value="queue">Queue</option>
          <option value="steer">Steer</option>
          <option value="follow_up">Follow up</option>
        </select>
      </Labelled>
      {models.size > 0 && (
        <Labelled label="Model">
          <select name="model">
            <option value="">Default model</option>
            {[...models].map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </Labelled>
      )}
    </div>
  );
}

interface NewProps<Body> {
  page: string;
  agent: AgentView;
  /** Reads the fields in `children`. */
  bodyIn: (data: FormData) => Body;
  create: (body: Body & { agent: string }, how: Keyed) => Promise<OriginView>;
  children: ReactNode;
}

export function NewOrigin<Body>({ page, agent, bodyIn, create, children }: NewProps<Body>) {
  const unsent = useUnsent(page);
  async function submit(data: FormData) {
    const body = {
      ...bodyIn(data),
      agent: agent.id,
      name: textIn(data, 'name'),
      threadId: textIn(data, 'threadId'),
      delivery: textIn(data, 'delivery') as Delivery,
      model: textIn(data, 'model'),
    };
    goTo(page, (await create(body, { idempotencyKey: unsent.keyFor(body) })).id);
  }
  return (
    <Form act={submit} unsent={unsent}>
      {children}
      <div className="row">
        {NAME}
        <Labelled label="Thread id" hint="Default: a new one each time.">
          <input name="threadId" />
        </Labelled>
      </div>
      <DeliveryFields />
      <Submit>Create</Submit>
    </Form>
  );
}

interface EditProps<Changes> {
  origin: OriginView;
  /** What the fields in `children` open with, by name. */
  texts: [string, string][];
  /** Reads those fields, in parts that are each sent whole or not at all. */
  partsIn: (data: Typed) => Changes[];
  edit: (id: string, changes: Changes) => Promise<unknown>;
  close: () => void;
  children: ReactNode;
}

/** It sends only what was changed, so a colleague's edit of another field stands, and so does an unchanged timing. */
export function EditOrigin<Changes>({ origin, texts, partsIn, edit, close, children }: EditProps<Changes>) {
  const [opened] = useState(
    () =>
      new Map([
        ...texts,
        ['name', origin.name ?? ''],
        ['delivery', origin.delivery],
        ['model', origin.model ?? ''],
      ]),
  );
  const [unsent] = useState(() => new Unsent({ texts: [...opened] }));
  const allPartsIn = (data: Typed) => [
    ...partsIn(data),
    { name: textIn(data, 'name') ?? null },
    { delivery: textIn(data, 'delivery') },
    { model: textIn(data, 'model') ?? null },
  ];
  async function save(data: FormData) {
    const before = allPartsIn(opened).map((part) => JSON.stringify(part));
    const changed = allPartsIn(data).filter((part) => !before.includes(JSON.stringify(part)));
    await edit(origin.id, Object.assign({}, ...changed) as Changes);
    close();
  }
  return (
    <Form act={save} unsent={unsent}>
      {children}
      {NAME}
      <DeliveryFields model={opened.get('model')} />
      <Submit>Save</Submit>
    </Form>
  );
}
