import { useState, type ReactNode } from 'react';
import { useUnsent } from '../ui/unsent.js';
import { shown } from '../ui/format.js';
import type { Field } from './schema.js';
import type { AgentView } from '../../../routes/about.js';
import { useSession } from '../data/api.js';

export const Labelled = ({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string;
  children: ReactNode;
}) => (
  <label className="field">
    <span>
      <b>{label}</b> {hint && <small>{hint}</small>}
    </span>
    {children}
  </label>
);

interface ChoicesProps {
  label: string;
  name: string;
  /** By value: its label, and what it does. */
  of: Record<string, string[]>;
}

/** A choice that has no default. */
export const Choices = ({ label, name, of }: ChoicesProps) => (
  <div className="choices" role="radiogroup" aria-label={label}>
    {Object.entries(of).map(([value, [title, effect]]) => (
      <label key={value}>
        <input type="radio" required name={name} value={value} />
        <span>
          <b>{title}</b> <small>{effect}</small>
        </span>
      </label>
    ))}
  </div>
);

const HINTS: Partial<Record<Field['kind'], string>> = { lines: 'One a line.', json: 'As JSON.' };

function Control({ field, required }: { field: Field; required: boolean }) {
  const { name, schema } = field;
  const placeholder = shown(schema.default);
  if (field.kind === 'number')
    return (
      <input
        type="number"
        step={schema.type === 'integer' ? 1 : 'any'}
        name={name}
        required={required}
        placeholder={placeholder}
      />
    );
  if (field.kind !== 'choice')
    return (
      <textarea className={field.kind} rows={1} name={name} required={required} placeholder={placeholder} />
    );
  return (
    <select name={name} required={required}>
      <option value="">{placeholder && `Default: ${placeholder}`}</option>
      {field.choices.map((choice) => (
        <option key={JSON.stringify(choice)} value={JSON.stringify(choice)}>
          {shown(choice)}
        </option>
      ))}
    </select>
  );
}

interface Props {
  field: Field;
  /** For the outermost field, which has no name of its own. */
  label?: string;
  /** The group around it may be left blank as a whole. */
  skippable?: boolean;
}

/** The controls of a JSON Schema. `valueOf` reads them back. */
export function Fields({ field, label, skippable = false }: Props) {
  const { schema, kind } = field;
  const optional = !field.required || field.nullable;
  const name = schema.title ?? label ?? field.key;
  if (field.kind === 'group') {
    const parts = field.fields.map((part) => (
      <Fields key={part.name} field={part} skippable={skippable || optional} />
    ));
    if (label) return parts;
    return (
      <fieldset className="stack">
        <legend>{name}</legend>
        {parts}
      </fieldset>
    );
  }
  const hint = [optional && 'Optional.', schema.description, HINTS[kind]].filter(Boolean).join(' ');
  return (
    <Labelled label={name} hint={hint}>
      <Control field={field} required={!optional && !skippable && kind !== 'lines'} />
    </Labelled>
  );
}

/** A choice of agent, above whatever depends on it. It opens on the agent that was chosen last. */
export function AgentChoice({ children }: { children: (agent: AgentView) => ReactNode }) {
  const { agents } = useSession();
  const unsent = useUnsent('agent');
  const lastChosen = agents.find((agent) => agent.id === unsent.texts.get('agent'));
  const [id, setId] = useState((lastChosen ?? agents[0])?.id);
  function choose(chosen: string) {
    unsent.note({ name: 'agent', value: chosen });
    setId(chosen);
  }
  const agent = agents.find((candidate) => candidate.id === id);
  return (
    <>
      <Labelled label="Agent" hint={agent?.description}>
        <select value={id} onChange={({ target }) => choose(target.value)}>
          {agents.map((option) => (
            <option key={option.id}>{option.id}</option>
          ))}
        </select>
      </Labelled>
      {agent && (
        <div key={id} className="stack">
          {children(agent)}
        </div>
      )}
    </>
  );
}
