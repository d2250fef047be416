import { canonicalJson } from '../../shared/json.js';
import { DELEGATE } from '../../shared/runs/call-state.js';
import { settlementIn } from '../../shared/runs/thread-state.js';
import { builtIn, ROOT, type ThreadEvent } from '../../shared/trace/events.js';
import type { SubmissionRow, ThreadRow } from '../../store/database/tables.js';
import { settlementOf } from '../../store/submissions/ledger.js';
import { chain, type StoredRecord } from '../../store/log/thread-log.js';
import { groupBy } from '../../shared/collections.js';

export type Invariant = 'no_gaps' | 'one_settlement' | 'fifo' | 'one_result' | 'history';

export interface Violation {
  invariant: Invariant;
  threadId: string;
  message: string;
}

/** One Thread as the store has it, at one moment. */
export interface ThreadSnapshot {
  thread: ThreadRow;
  submissions: SubmissionRow[];
  records: StoredRecord[];
  events: ThreadEvent[];
}

export const isIntact = (records: StoredRecord[], index: number): boolean =>
  records[index]?.hash === chain(records[index - 1]?.hash ?? '', records[index]?.body ?? '');

function* noGaps({ thread, submissions, records, events }: ThreadSnapshot) {
  if (submissions.length !== thread.lastPosition)
    yield `The ledger has ${submissions.length} of the ${thread.lastPosition} Submissions that it accepted`;
  const missing = records.findIndex(({ offset }, index) => offset !== index + 1);
  if (missing >= 0) yield `The record at offset ${missing + 1} is missing`;
  const altered = records.find((_, index) => !isIntact(records, index));
  if (altered) yield `The record at offset ${altered.offset} does not match its hash`;
  if (records.at(-1)?.hash !== thread.lastHash)
    yield `The log does not end as the ledger says, at offset ${thread.lastOffset}`;
  for (const [stream, own] of groupBy(events, (event) => event.stream))
    if (own.some(({ seq }, index) => seq !== index))
      yield `The stream ${stream} does not count from 0 without gaps`;
}

function* oneSettlement({ thread, submissions, events }: ThreadSnapshot) {
  const endings = groupBy(events, (event) => settlementIn(event) && event.runId);
  for (const row of submissions) {
    const own = endings.get(row.id) ?? [];
    if (own.length !== (row.status === 'settled' ? 1 : 0))
      yield `${row.id} is ${row.status}, and has ${own.length} Settlements in the log`;
    else if (canonicalJson(own[0] && settlementIn(own[0])) !== canonicalJson(settlementOf(row)))
      yield `The ledger and the log disagree on the Settlement of ${row.id}`;
  }
  const holders = submissions
    .filter(({ status }) => status === 'running' || status === 'waiting')
    .map(({ id }) => id);
  if (holders.join() !== (thread.laneHolder ?? ''))
    yield `The lane is held by ${thread.laneHolder}, but [${holders.join()}] run`;
  if (!thread.laneHolder && submissions.some(({ status }) => status === 'queued'))
    yield 'Work is queued, but the lane is free';
}

function* fifo({ submissions, events }: ThreadSnapshot): Generator<string, void, void> {
  const positions = new Map(submissions.map(({ id, position }) => [id, position]));
  const [begun, active] = [new Set<string>(), new Set<string>()];
  let latest = 0;
  for (const event of events) {
    const { runId } = event;
    // A Run that waits parks when staff take over.
    if (event.type === 'takeover' && event.status === 'taken') active.clear();
    const position = runId === null ? undefined : positions.get(runId);
    if (runId === null || position === undefined) continue;
    // A Run parks, and so lets another go on, only for a Request that does not block: its own or a child's.
    if (event.type === 'effect_intent' && event.kind === DELEGATE) active.delete(runId);
    if (
      settlementIn(event) ||
      (event.type === 'request' && (event.kind === 'unknown_outcome' || event.blocking === false))
    )
      active.delete(runId);
    if (event.stream !== ROOT || (event.type !== 'input' && event.type !== 'model_output')) continue;
    if (!begun.has(runId) && position < latest)
      yield `${runId} began after a Submission that was accepted later`;
    begun.add(runId);
    latest = Math.max(latest, position);
    if (active.add(runId).size > 1)
      return yield `The Runs ${[...active].join(' and ')} overlap at offset ${event.offset}`;
  }
}

function* oneResult({ events }: ThreadSnapshot) {
  const settled = new Set(events.filter(settlementIn).map(({ runId }) => runId));
  const byCall = groupBy(events, (event) => ('callId' in event ? event.callId : null));
  for (const reply of events) {
    if (reply.type !== 'model_output' && reply.type !== 'invocation') continue;
    // A programmatic call has a result, but no output for the model.
    const isDeclared = reply.type === 'model_output';
    let previous = 0;
    for (const { id } of isDeclared ? reply.toolCalls : [reply.call]) {
      const own = byCall.get(id) ?? [];
      const count = (type: string) =>
        own.filter((event) => event.type === type && !('step' in event && event.step)).length;
      const outputs = own.filter(({ type }) => type === 'tool_output');
      const retries = own.filter(
        (event) => event.type === 'input' && canonicalJson(event.payload).includes('"resolution":"retry"'),
      );
      const restarts = own.filter((event) => event.type === 'suspended' && event.effect === 'none');
      if (outputs.length > 1 || (isDeclared && outputs.length === 0 && settled.has(reply.runId)))
        yield `The call ${id} has ${outputs.length} outputs`;
      if (count('effect_result') > 1) yield `The call ${id} has ${count('effect_result')} results`;
      if (count('effect_intent') > retries.length + restarts.length + 1)
        yield `The call ${id} was started again without a \`retry\` resolution`;
      if ((outputs[0]?.offset ?? Infinity) < previous)
        yield `The output of ${id} is out of declaration order`;
      previous = outputs[0]?.offset ?? previous;
    }
  }
}

const CHECKS = { no_gaps: noGaps, one_settlement: oneSettlement, fifo, one_result: oneResult };

/** Everything that must be true of a Thread's log and ledger, at any moment. */
export function checkThread(snapshot: ThreadSnapshot): Violation[] {
  const plain = { ...snapshot, events: snapshot.events.map(builtIn) };
  return Object.entries(CHECKS).flatMap(([invariant, check]) =>
    [...check(plain)].map((message) => ({
      invariant: invariant as Invariant,
      threadId: snapshot.thread.id,
      message,
    })),
  );
}
