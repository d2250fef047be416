import { teamOf } from '../../shared/agents/specialist.js';
import type { Registry } from '../../shared/config/registry.js';
import { PerdureError } from '../../shared/errors.js';
import { builtIn, ROOT, type Rewind, type ThreadEvent } from '../../shared/trace/events.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { offsetOfBatch } from '../../store/live/follow-submission.js';
import { walkLog } from '../../store/log/walk-log.js';
import {
  readInput,
  selectSubmissions,
  settlementOf,
  submissionIn,
  type StoredInput,
} from '../../store/submissions/ledger.js';
import type { LockedThread } from '../../store/threads/locked-thread.js';

export const cannotRetry = (why: string) => new PerdureError('conflict', `It cannot be retried. ${why}`);

const wentOn = (runId: string | null) =>
  cannotRetry(`Its Thread has gone on since, with ${runId ?? 'staff'}`);

async function* logAfter({ db, ref, row }: LockedThread, after: number) {
  for await (const event of walkLog(db, ref, [{ after, through: row.lastOffset }])) yield builtIn(event);
}

const isConversation = ({ stream, type }: ThreadEvent) =>
  stream === ROOT && ['input', 'model_output', 'tool_output', 'staff_message'].includes(type);

/**
 * A later Run may have done what the failed one was asked for, as when a customer writes again. With `sparesRetries`,
 * other retries do not count: inputs that never reached the log can follow each other, as they first would have.
 */
async function refuseIfGoneOn(thread: LockedThread, failed: SubmissionRow, sparesRetries: boolean) {
  const isSpared = (row: SubmissionRow) => sparesRetries && Boolean(row.retryOf);
  const unsettled = await selectSubmissions(thread.db, thread.ref).where('settledAt', 'is', null).execute();
  const busy = unsettled.find((row) => row.status !== 'parked' && !isSpared(row));
  if (busy) throw wentOn(busy.id);
  const isSparedRun = async (runId: string) => isSpared(await submissionIn(thread, runId));
  const end = await offsetOfBatch(thread.db, failed, `${failed.id}/settlement`);
  for await (const event of logAfter(thread, end ?? 0))
    if (isConversation(event) && (event.runId === null || !(await isSparedRun(event.runId))))
      throw wentOn(event.runId);
}

/** The failures that can follow a completing action which has taken effect. */
const FAULTY_OUTPUT = ['invalid_output', 'output_blocked', 'agent_error'];

/** The tools that a retry would have to call again. Only a Completion Tool's call is needed whatever the failure. */
function completingTools(registry: Registry, failed: SubmissionRow): string[] {
  const isOutputFaulty = FAULTY_OUTPUT.includes(settlementOf(failed)?.failure?.code ?? '');
  return teamOf(registry.agents, failed.agentId)
    .flatMap(({ completionTool, actionCompletions }) => [
      completionTool,
      ...(isOutputFaulty ? actionCompletions : []),
    ])
    .flatMap((rule) => rule?.tool ?? []);
}

/**
 * The offset from which a failed Run's conversation is taken back. Every call that was made stays, with its result. What
 * followed the last goes: an answer that was no good, or word of a limit that the retry has not reached.
 */
async function cutOf(thread: LockedThread, registry: Registry, failed: SubmissionRow, start: number) {
  const completing = completingTools(registry, failed);
  let withEffects: string[] = [];
  let cut: number | undefined;
  let acted: string | undefined;
  let providerCalledAt = 0;
  for await (const event of logAfter(thread, start - 1)) {
    const { type, runId, stream, origin } = event;
    if (runId !== failed.id) {
      if (isConversation(event)) cut = undefined;
      continue;
    }
    if (type === 'model_output' || type === 'notice') cut ??= event.offset;
    if (type === 'model_output') {
      acted = undefined;
      withEffects = completing.filter((name) => !event.contracts[name]?.endsWith('readonly'));
    }
    const hasActed = type === 'effect_result' && event.step === null && (event.error === null || event.acted);
    if (hasActed) acted ??= withEffects.find((name) => name === origin);
    const wasCalled = type === 'effect_intent' || (type === 'effect_result' && event.refused !== 'budget');
    const stays = type === 'compaction' || type === 'rollover' || (type === 'input' && stream === ROOT);
    const isPaused = type === 'model_output' && event.finishReason === 'paused';
    if (wasCalled || stays || isPaused) cut = undefined;
    if (type === 'model_output' && event.providerCalls > 0) providerCalledAt = event.offset;
  }
  if (cut !== undefined && providerCalledAt >= cut)
    throw cannotRetry(
      'The provider ran a tool for an answer that was no good, and another answer might repeat it',
    );
  if (acted) throw cannotRetry(`Its call of "${acted}" has taken effect, and another answer would repeat it`);
  return cut ?? thread.row.lastOffset + 1;
}

/** The stored input of a retry. If the failed Run has put the input in the log, the retry goes on from there. */
export async function planRetry(
  thread: LockedThread,
  registry: Registry,
  failed: SubmissionRow,
): Promise<StoredInput> {
  const stored = await readInput(thread.db, failed);
  const start = await offsetOfBatch(thread.db, failed, `${failed.id}/0`);
  await refuseIfGoneOn(thread, failed, start === undefined && !stored.rewind);
  if (start === undefined) return stored;
  const before = await cutOf(thread, registry, failed, start);
  const rewind: Rewind = { before, repeats: true, retries: failed.id };
  return { input: stored.input, from: stored.from, frontEndTools: stored.frontEndTools, rewind };
}
