import type { Registry } from '../../shared/config/registry.js';
import {
  admissionFor,
  checkPayload,
  checkTarget,
  earlierOrigin,
  editedOrigin,
  newOrigin,
  targetOf,
  withGuardedTexts,
  deleteOrigin,
  insertOrigin,
  reviseOrigin,
  type Creator,
  type OriginRef,
  type ChangesTo,
} from '../wake-ups/index.js';
import { invalidField } from '../../shared/errors.js';
import type { Caller } from '../../shared/identity.js';
import type { ScheduleBody, ScheduleChanges, TimingBody } from './schedule.js';
import type { Backend } from '../../store/backend.js';
import type { Store, Transaction } from '../../store/store.js';
import { askToSync, isoOf, lockSchedule, timingOf, type ScheduleRow } from './tables.js';
import { firstTime, readTiming } from './timing.js';
import { refuseBlank, type Admission } from '../../shared/submissions/submission.js';

/** A new input as its agent's guard returns it, with the decision. */
function guardedInput(registry: Registry, row: ScheduleRow, input: unknown) {
  refuseBlank(input);
  return admissionFor(registry, row.tenant, { ...targetOf(row), guard: undefined }, input);
}

const withInput = (row: Pick<ScheduleRow, 'target'>, { input, guard }: Admission) => ({
  input: JSON.stringify(input),
  target: JSON.stringify({ ...(JSON.parse(row.target) as object), guard }),
});

/** A checked row, not yet stored. A repeat gets the stored one, even if its time has passed since. */
export async function draftSchedule({ store, registry }: Backend, body: ScheduleBody, creator: Creator) {
  checkPayload('input', body.input);
  const origin = newOrigin(registry, 'schedules', body, creator);
  const earlier = await earlierOrigin(store.db, 'schedules', origin);
  if (earlier) return earlier;
  const timing = readTiming(body, Date.now());
  const row: ScheduleRow = {
    ...origin,
    missed: body.missed ?? 'latest',
    firings: 0,
    depth: 0,
    timing: JSON.stringify(timing),
    nextAt: isoOf(firstTime(timing, Date.now())),
    input: JSON.stringify(body.input),
  };
  await checkTarget(store.db, registry, row.tenant, targetOf(row));
  const admission = await guardedInput(registry, row, body.input);
  const { name } = await withGuardedTexts(registry, row.tenant, targetOf(row), row);
  return { ...row, name, ...withInput(row, admission) };
}

export const insertSchedule = (tx: Transaction, row: ScheduleRow) =>
  insertOrigin(tx, 'schedules', row, () => askToSync(tx, row));

const change = (store: Store, ref: OriginRef, changesTo: ChangesTo<'schedules'>) =>
  store.write('change_schedule', async (tx) => {
    await lockSchedule(tx, ref);
    return reviseOrigin(tx, 'schedules', ref, changesTo, () => askToSync(tx, ref));
  });

/** A cron keeps its zone when only the expression is given, and the other way round. */
function retimed(row: ScheduleRow, { at, every, cron, timeZone }: TimingBody): Partial<ScheduleRow> {
  const before = timingOf(row);
  const named = [at, every, cron].some((given) => given != null);
  if (!named && !timeZone) return {};
  if (!named && !('cron' in before)) throw invalidField('timeZone', 'Give it together with `at` or `cron`');
  const kept = 'cron' in before && at == null && every == null ? before : undefined;
  const given = { at, every, cron: cron ?? kept?.cron, timeZone: timeZone ?? kept?.timeZone };
  const after = readTiming(given, Date.now());
  const timing = JSON.stringify(after);
  if (timing === row.timing) return {};
  return { timing, nextAt: row.status === 'active' ? isoOf(firstTime(after, Date.now())) : null };
}

/** Firings that are owed already keep what they were made with. */
export async function editSchedule(
  { store, registry }: Backend,
  caller: Caller,
  row: ScheduleRow,
  asked: ScheduleChanges,
) {
  const edit = await withGuardedTexts(registry, row.tenant, targetOf(row), asked);
  if (edit.input !== undefined) checkPayload('input', edit.input);
  const changesTo = (row: ScheduleRow) => ({
    ...editedOrigin(registry, row, caller, edit),
    ...retimed(row, edit),
    ...(edit.missed !== undefined && { missed: edit.missed ?? 'latest' }),
  });

  const edited = { ...row, ...changesTo(row) };
  if (edit.input === undefined) {
    await admissionFor(registry, row.tenant, targetOf(edited), JSON.parse(row.input));
    return change(store, row, changesTo);
  }
  const admission = await guardedInput(registry, edited, edit.input);
  return change(store, row, (current) => {
    const changes = changesTo(current);
    return { ...changes, ...withInput(changes, admission) };
  });
}

/** Times that fell in a pause are not made up for, except the one time of an `at`. */
export const setScheduleStatus = (store: Store, ref: OriginRef, status: 'active' | 'paused') =>
  change(store, ref, (row) => {
    if (row.status === status) return {};
    return { status, nextAt: status === 'active' ? isoOf(firstTime(timingOf(row), Date.now())) : null };
  });

export async function removeSchedule(tx: Transaction, ref: OriginRef): Promise<void> {
  if (!(await lockSchedule(tx, ref))) return;
  await deleteOrigin(tx.db, 'schedules', ref);
  await askToSync(tx, ref);
}
