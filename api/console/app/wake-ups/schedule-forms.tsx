import { useState } from 'react';
import type { ScheduleChanges, ScheduleView } from '../../../../features/schedules/schedule.js';
import type { AgentView } from '../../../routes/about.js';
import { client, useSession } from '../data/api.js';
import { Fields, Labelled } from '../forms/fields.js';
import { fieldOf, textsOf, valueOf, type Typed } from '../forms/schema.js';
import { textIn } from '../ui/actions.js';
import { useUnsent } from '../ui/unsent.js';
import { EditOrigin, NewOrigin } from './origin-forms.js';

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 });

/** Such as `90 min`, which the API reads back. */
export function intervalOf(everyMs: number): string {
  const [unit, ms] = UNITS.find(([, ms]) => everyMs % ms === 0)!;
  return `${everyMs / ms} ${unit}`;
}

const TIMINGS = {
  every: { choice: 'At an interval', label: 'Every', hint: 'Such as 30s, 15m, 1h or 2d.' },
  cron: { choice: 'By cron expression', label: 'Cron', hint: 'Such as 0 9 * * 1-5.' },
  at: { choice: 'Once', label: 'At', hint: undefined },
};
type TimingKind = keyof typeof TIMINGS;

const localZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** An instant as a `datetime-local` control holds it. */
function localTime(at: string): string {
  const shifted = Date.parse(at) - new Date(at).getTimezoneOffset() * 60_000;
  return new Date(shifted).toISOString().slice(0, 'YYYY-MM-DDThh:mm'.length);
}

function Timing({ kind, choose }: { kind: TimingKind; choose: (kind: TimingKind) => void }) {
  const { label, hint } = TIMINGS[kind];
  return (
    <>
      <div className="row">
        <Labelled label="Fires">
          <select
            name="fires"
            defaultValue={kind}
            onChange={({ target }) => choose(target.value as TimingKind)}
          >
            {Object.entries(TIMINGS).map(([value, { choice }]) => (
              <option key={value} value={value}>
                {choice}
              </option>
            ))}
          </select>
        </Labelled>
        <Labelled label={label} hint={hint}>
          <input key={kind} name={kind} type={kind === 'at' ? 'datetime-local' : 'text'} required />
        </Labelled>
      </div>
      {kind !== 'every' && (
        <Labelled label="Time zone">
          <input name="timeZone" defaultValue={localZone()} required />
        </Labelled>
      )}
    </>
  );
}

const MISSED = (
  <Labelled label="If missed" hint="For times that pass while nothing can fire them.">
    <select name="missed">
      <option value="latest">Fire once, for the latest</option>
      <option value="all">Fire for each</option>
      <option value="skip">Skip them</option>
    </select>
  </Labelled>
);

const missedIn = (data: Typed) => ({ missed: textIn(data, 'missed') as ScheduleView['missed'] });

const timingIn = (data: Typed) => ({
  at: textIn(data, 'at'),
  every: textIn(data, 'every'),
  cron: textIn(data, 'cron'),
  timeZone: textIn(data, 'timeZone'),
});

/** The kind of a Schedule's timing, and what its controls hold. */
function typedTiming({ at, cron, timeZone, everyMs }: ScheduleView): [TimingKind, Record<string, string>] {
  if (at) return ['at', { at: localTime(at), timeZone: localZone() }];
  if (cron) return ['cron', { cron, timeZone: timeZone! }];
  return ['every', { every: intervalOf(everyMs!) }];
}

export function NewSchedule({ agent }: { agent: AgentView }) {
  const lastKind = useUnsent('schedules').texts.get('fires') as TimingKind | undefined;
  const [kind, choose] = useState(lastKind ?? 'every');
  const field = fieldOf(agent.input, ['input']);
  const bodyIn = (data: FormData) => ({
    input: valueOf(field, data) ?? '',
    ...timingIn(data),
    ...missedIn(data),
  });
  return (
    <NewOrigin page="schedules" agent={agent} bodyIn={bodyIn} create={client.createSchedule}>
      <Fields field={field} label="Input" />
      <Timing kind={kind} choose={choose} />
      {MISSED}
    </NewOrigin>
  );
}

export function EditSchedule({ origin, close }: { origin: ScheduleView; close: () => void }) {
  // An agent that made its own follow-up need not be listed.
  const agent = useSession().agents.find(({ id }) => id === origin.agent);
  const field = fieldOf(agent?.input ?? {}, ['input']);
  const [firstKind, timing] = typedTiming(origin);
  const [kind, choose] = useState(firstKind);
  const texts = [...textsOf(field, origin.input), ...Object.entries({ ...timing, missed: origin.missed })];
  const partsIn = (data: Typed): ScheduleChanges[] => [
    { input: valueOf(field, data) ?? '' },
    timingIn(data),
    missedIn(data),
  ];
  return (
    <EditOrigin origin={origin} texts={texts} partsIn={partsIn} edit={client.editSchedule} close={close}>
      <Fields field={field} label="Input" />
      <Timing kind={kind} choose={choose} />
      {MISSED}
    </EditOrigin>
  );
}
