import { projectedValue } from '../../shared/agents/agent-io.js';
import { namedIds } from '../../shared/citations/translate-arguments.js';
import { markReadByTool } from '../../shared/files/read-by-tool.js';
import { asText, type Json } from '../../shared/json.js';
import type { DraftOf } from '../../shared/trace/events.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { readInput, readJoining, submissionIn, updateSubmission } from '../../store/submissions/ledger.js';
import { failed, settle, TAKEN_OVER } from '../../store/settlement/settle.js';
import { carriedInput } from '../citations/carry.js';
import type { Attempt } from '../attempt/attempt.js';
import { RunFailure, userHook } from '../attempt/run-failure.js';
import { instructionsFor, instructionsNow, parseStoredInput } from './instructions.js';
import { changedSetup } from './setup.js';

/** A Submission's `input` event, and the value that the agent's hooks get. */
async function readSubmissionInput(attempt: Attempt, submission: SubmissionRow) {
  const { firstAgent: agent, runtime } = attempt;
  const {
    input: payload,
    from,
    attachments: elements,
    files,
    rewind,
    guard,
  } = await readInput(attempt.db, submission);
  const { id: submissionId, model, principalId } = submission;
  const recalled = from?.submissionId ? await runtime.hooks.recalledBy(attempt, from.threadId, payload) : [];
  const event: DraftOf<'input'> = {
    type: 'input',
    payload,
    model,
    submissionId,
    principalId,
    from,
    elements,
    files: files && markReadByTool(files, attempt.agent),
    rewind,
    guard,
    audience: from?.audience,
    ...(recalled.length > 0 && { recalled }),
  };
  async function shown(projected?: Json) {
    const value = projected === undefined ? payload : projected;
    const ids = from && !from.framework ? namedIds(payload, agent.inputSchema) : new Set<Json>();
    const carried = await carriedInput(attempt, from, value, ids);
    if (carried) return carried;
    if (from?.heading) return { text: `${from.heading}\n${asText(value)}` };
    return { text: projected === undefined ? null : asText(projected) };
  }
  if (from?.framework) return { event: { ...event, actor: 'system' as const, ...(await shown()) } };
  const parsed = await parseStoredInput(attempt, payload);
  const projected = await userHook('`prompt` function', () => projectedValue(agent, payload, parsed));
  const subtype = await userHook('`inputType` function', () => {
    const typed = agent.inputType?.(parsed);
    if (typed) agent.eventTypes?.schemaOf(typed.type);
    return typed;
  });
  return { event: { ...event, ...(await shown(projected)), subtype }, parsed };
}

/** While staff have the Thread, an input is logged and settled at once. It needs neither instructions nor tools. */
function leaveToStaff(attempt: Attempt, input: DraftOf<'input'>): Promise<void> {
  const { runId } = attempt.ref;
  return attempt.commit('begin_run', async (thread) => {
    if (!(await thread.state()).isTakenOver) return;
    const { inserted } = await thread.append(`${runId}/0`, { ...input, runId });
    if (inserted) await settle(thread, runId, TAKEN_OVER);
  });
}

/** Commits the Run's input, with the instructions that will hold until it ends or hands off. */
export async function beginRun(attempt: Attempt): Promise<void> {
  const { event, parsed } = await readSubmissionInput(attempt, attempt.submission);
  if (attempt.thread.isTakenOver) return leaveToStaff(attempt, event);
  const { payload: input, from } = event;
  const instructions = await (from?.framework
    ? instructionsNow(attempt)
    : instructionsFor(attempt, { input, from }, parsed));
  await attempt.appendRoot('begin_run', [
    event,
    ...(await changedSetup(attempt, instructions, attempt.thread.setup)),
  ]);
}

/** Appends the next input that the Run has claimed. Returns whether there was one. */
export async function joinInput(attempt: Attempt): Promise<boolean> {
  if (attempt.isLatest) return false;
  const { threadId } = attempt.submission;
  const [guest] = (await readJoining(attempt.db, { ...attempt.ref, threadId })).rows;
  if (!guest) return false;
  try {
    const { event } = await readSubmissionInput(attempt, guest);
    await attempt.appendRoot('join', [event], (thread) =>
      updateSubmission(thread, guest.id, { status: 'joined' }),
    );
  } catch (error) {
    if (!(error instanceof RunFailure) || error.code === 'agent_not_registered') throw error;
    // An input that cannot be read fails alone.
    await attempt.commit('settle', async (thread) => {
      if ((await submissionIn(thread, guest.id)).status === 'joining')
        await settle(thread, guest.id, failed(error.code, error.message, error.diagnostics));
    });
  }
  return true;
}
