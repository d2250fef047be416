import { isJsonObject, type JsonObject } from '../../shared/json.js';
import type { EarlierCall } from '../../shared/requests/request.js';
import { isUncertain, type CallState } from '../../shared/runs/call-state.js';
import { truncate } from '../../shared/trace/result-bounds.js';
import type { EventOf, ThreadEvent } from '../../shared/trace/events.js';
import type { LockedThread } from '../threads/locked-thread.js';
import { contains } from '../threads/search-texts.js';
import { selectRecords, eventsIn } from '../log/thread-log.js';
import { audienceIn, audienceOf } from '../../shared/audience.js';
import { argumentsBatchId, editsBatchId, resultBatchId } from './call-results.js';

const MAX_CALLS = 20;
const MAX_ARGUMENT_BYTES = 2000;

function callsIn(event: ThreadEvent) {
  if (event.type === 'invocation') return [{ ...event.call, ...audienceIn(event.stream) }];
  return event.type === 'model_output' ? event.toolCalls : [];
}

export function outcomeOf(
  result: EventOf<'effect_result'> | undefined,
  open?: CallState,
): EarlierCall['outcome'] {
  if (!result) return open && !isUncertain(open) ? 'pending' : 'unknown';
  if (result.refused || result.repeated) return 'not_run';
  if (result.error === null) return 'completed';
  return result.acted ? 'unknown' : 'failed';
}

function bounded(values: JsonObject): JsonObject {
  const text = JSON.stringify(values);
  return text.length > MAX_ARGUMENT_BYTES ? truncate(text, MAX_ARGUMENT_BYTES) : values;
}

/** The Thread's latest calls of a call's tool that were asked for before it, oldest first. */
export async function earlierCalls(thread: LockedThread, call: CallState): Promise<EarlierCall[]> {
  const records = selectRecords(thread.db, thread.ref);
  const asking = records
    .where('type', 'in', ['model_output', 'invocation'])
    .where((eb) => contains(eb.ref('body'), `"name":${JSON.stringify(call.name)}`))
    .orderBy('offset', 'desc')
    .limit(2 * MAX_CALLS);
  const asked = (await eventsIn(asking))
    .reverse()
    .flatMap((event) => callsIn(event).map((each) => ({ ...each, at: event.ts })))
    .filter(({ name }) => name === call.name);
  // A call that was parked may ask for approval after later Runs have made theirs. Only its own siblings come after.
  const own = asked.findIndex(({ id }) => id === call.id);
  const earlier = asked.filter(({ at }, index) => index < own || at !== asked[own]?.at).slice(-MAX_CALLS);
  if (earlier.length === 0) return [];

  const batchIds = earlier.flatMap(({ id }) => [argumentsBatchId(id), editsBatchId(id), resultBatchId(id)]);
  const recorded = await eventsIn(records.where('batchId', 'in', batchIds));
  const find = <Tag extends 'arguments_read' | 'arguments_edited' | 'effect_result'>(type: Tag, id: string) =>
    recorded.find((event): event is EventOf<Tag> => event.type === type && event.callId === id);
  const open = Object.values((await thread.state()).runs).flatMap(({ calls }) => calls);
  return earlier.map(({ id, at, arguments: written, audience }) => {
    const edited = find('arguments_edited', id);
    const values = (edited ? edited.fixed : find('arguments_read', id))?.values;
    return {
      callId: id,
      at,
      ...audienceOf({ audience }),
      arguments: bounded(isJsonObject(values) ? values : { ...written, ...edited?.edits }),
      outcome: outcomeOf(
        find('effect_result', id),
        open.find((each) => each.id === id),
      ),
    };
  });
}
