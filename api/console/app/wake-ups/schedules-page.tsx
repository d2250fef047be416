import type { ScheduleView } from '../../../../features/schedules/schedule.js';
import { client } from '../data/api.js';
import { count, fullTime } from '../ui/format.js';
import { Facts, Time } from '../ui/notes.js';
import { Value } from '../ui/value.js';
import { originsPage } from './origins.js';
import { EditSchedule, intervalOf, NewSchedule } from './schedule-forms.js';

function timingOf({ at, cron, timeZone, everyMs = 0 }: ScheduleView) {
  if (at) return `Once, at ${fullTime(at)}`;
  if (cron)
    return (
      <>
        <code>{cron}</code> {timeZone}
      </>
    );
  return `Every ${intervalOf(everyMs)}`;
}

export const SchedulesPage = originsPage({
  page: 'schedules',
  noun: 'Schedule',
  empty: 'No Schedules yet. One submits work to an agent at set times.',
  deliveriesTitle: 'Firings',
  NewForm: NewSchedule,
  EditForm: EditSchedule,
  read: client.schedule,
  list: (query) => client.schedules(query).then(({ schedules, next }) => ({ rows: schedules, next })),
  pause: client.pauseSchedule,
  resume: client.resumeSchedule,
  remove: client.deleteSchedule,
  deliveries: (id, query) => client.firings(id, query).then(({ firings, next }) => ({ rows: firings, next })),
  redrive: client.redriveFiring,
  columns: {
    Fires: timingOf,
    Next: ({ nextTimes: [next] }) => next && <Time at={next} />,
    Firings: ({ firings }) => count(firings),
  },
  facts: (schedule, shared) => (
    <>
      <Facts of={{ Fires: timingOf(schedule), ...shared, 'If missed': schedule.missed }} />
      <Facts
        of={{
          'Next times':
            schedule.nextTimes.length === 0 ? (
              'None'
            ) : (
              <ul aria-label="Next times">
                {schedule.nextTimes.map((time) => (
                  <li key={time}>{fullTime(time)}</li>
                ))}
              </ul>
            ),
          Input: <Value of={schedule.input} />,
        }}
      />
    </>
  ),
});
