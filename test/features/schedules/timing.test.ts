import fc from 'fast-check';
import { firstTime, latestTimes, readTiming, timesFrom } from '../../../features/schedules/timing.js';

const NOW = Date.parse('2027-01-01T00:00:00Z');

function times(body, from, count) {
  const timing = readTiming(body, Date.parse(from));
  return timesFrom(timing, firstTime(timing, Date.parse(from)), count).map((time) =>
    new Date(time).toISOString().slice(5, 16),
  );
}

test.each([
  ['keeps its local hour', '0 9 * * *', 'America/New_York', '2027-03-13', ['03-13T14:00', '03-14T13:00']],
  [
    'fires as the clocks jump over it',
    '30 2 * * *',
    'America/New_York',
    '2027-03-13',
    ['03-13T07:30', '03-14T07:00', '03-15T06:30'],
  ],
  [
    'fires at the first of a repeated time',
    '30 1 * * *',
    'America/New_York',
    '2027-11-06',
    ['11-06T05:30', '11-07T05:30', '11-08T06:30'],
  ],
  [
    'does so east of Greenwich too',
    '30 2 * * *',
    'Europe/Berlin',
    '2027-10-30',
    ['10-30T00:30', '10-31T00:30', '11-01T01:30'],
  ],
  [
    'stays hourly through the repeated hour',
    '0 * * * *',
    'Europe/Berlin',
    '2027-10-30T23:30Z',
    ['10-31T00:00', '10-31T01:00', '10-31T02:00'],
  ],
  [
    'fires on a day with no midnight',
    '0 0 * * *',
    'America/Santiago',
    '2027-09-04',
    ['09-04T04:00', '09-05T04:00', '09-06T03:00'],
  ],
])('across a daylight-saving change a cron %s', (_rule, cron, timeZone, from, expected) => {
  expect(times({ cron, timeZone }, from, expected.length)).toEqual(expected);
});

test.each([
  ['0 9 13 * 5', ['01-01T09:00', '01-08T09:00', '01-13T09:00']],
  [' 0  9\t* * fri-SUN ', ['01-01T09:00', '01-02T09:00', '01-03T09:00']],
  ['0 9 * * 7', ['01-03T09:00']],
  ['0 9 L * *', ['01-31T09:00', '02-28T09:00']],
  ['0 9 * * 1#2', ['01-11T09:00', '02-08T09:00']],
  ['5/20 * * * *', ['01-01T00:05', '01-01T00:25']],
  ['0 0 9 * * ?', ['01-01T09:00', '01-02T09:00']],
  ['@weekly', ['01-03T00:00']],
])('the cron %j gives the documented times', (cron, expected) => {
  expect(times({ cron }, '2027-01-01', expected.length)).toEqual(expected);
});

test.each([
  { at: '2027-07-01T13:00:00Z' },
  { at: '2027-07-01t15:00+02:00' },
  { at: '2027-07-01T15:00:00+0200', timeZone: 'Asia/Tokyo' },
  { at: '2027-07-01 09:00', timeZone: 'america/new_york' },
])('%j is one instant', (body) => {
  expect(readTiming(body, NOW)).toEqual({ at: '2027-07-01T13:00:00.000Z' });
});

test.each([
  [{}, /exactly one of/],
  [{ every: '1h', cron: '* * * * *' }, /exactly one of/],
  [{ cron: '0 9 * *' }, /^cron: .*five fields/],
  [{ cron: '2030-01-01T00:00:00' }, /^cron: .*five fields/],
  [{ cron: '61 * * * *' }, /^cron: .*minute/],
  [{ cron: '*/0 * * * *' }, /^cron: /],
  [{ cron: '@reboot' }, /^cron: /],
  [{ cron: '0 9 30 2 *' }, /^cron: .*no date that exists/],
  [{ cron: '0 9 * * *', timeZone: 'Mars/Olympus' }, /^timeZone: .*IANA/],
  [{ every: '500ms' }, /^every: .*whole seconds/],
  [{ every: '1500' }, /^every: "1500" is not a duration: it needs a unit, such as "1500s"/],
  [{ every: 0 }, /^every: .*whole seconds/],
  [{ every: 'often' }, /^every: .*not a duration/],
  [{ at: '2027-07-01T09:00' }, /^at: .*offset/],
  [{ at: '2027-02-30T09:00Z' }, /^at: .*not a date/],
  [{ at: 'tomorrow' }, /^at: .*not a date/],
  [{ at: '2026-07-01T09:00Z' }, /^at: .*has passed/],
  [{ at: '9999-07-01T09:00Z' }, /^at: .*before the year/],
])('%j is refused, naming the cause', (body, message) => {
  expect(() => readTiming(body, NOW)).toThrow(message);
});

test('the latest missed times are those that stepping through all of them ends with', () => {
  const crons = ['*/20 * * * *', '30 1,2 * * *', '*/10 2 * * *', '0 9 * * 1-5'];
  const timings = fc.oneof(
    fc.record({
      cron: fc.constantFrom(...crons),
      timeZone: fc.constantFrom('America/New_York', 'Europe/Berlin'),
    }),
    fc.record({ everyMs: fc.constantFrom(600_000, 7_201_000) }),
  );
  const eves = fc.constantFrom('2027-03-13', '2027-03-27', '2027-10-30', '2027-11-06').map(Date.parse);
  const rule = (timing, eve, lateMs, count) => {
    const first = firstTime(timing, eve);
    const now = eve + lateMs;
    expect(latestTimes(timing, first, now, count)).toEqual(
      timesFrom(timing, first, Infinity, now).slice(-count),
    );
  };
  const late = fc.integer({ min: 22 * 3_600_000, max: 34 * 3_600_000 });
  fc.assert(fc.property(timings, eves, late, fc.integer({ min: 1, max: 8 }), rule), {
    seed: 7,
    numRuns: 150,
  });
});

test('ten years of missed seconds collapse without being counted', () => {
  const later = NOW + 3650 * 86_400_000;
  expect(latestTimes({ cron: '* * * * * *', timeZone: 'UTC' }, NOW, later, 1)).toEqual([later]);
  expect(latestTimes({ everyMs: 1000 }, NOW, later, 1)).toEqual([later]);
});
