import { projectedValue } from '../../shared/agents/agent-io.js';
import { namedIds } from '../../shared/citations/translate-arguments.js';
import { markReadByTool } from '../../shared/files/read-by-tool.js';
import { asText, type Json } from '../../shared/json.js';
import { ROOT, type DraftOf } from '../../shared/trace/events.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { readInput, readJoining, submissionIn, updateSubmission } from '../../store/submissions/ledger.js';
import { failed, settle, TAKEN_OVER } from '../../store/settlement/settle.js';
import type { LockedThread } from '../../store/threads/locked-thread.js';
import { keepResultFiles } from '../../store/threads/thread-files.js';
import { reportedFiles } from '../tools/passed-files.js';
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
  const reported = await reportedFiles(attempt, from);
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
  if (from?.framework) {
    const told = { ...event, actor: 'system' as const, ...(await shown()) };
    if (!reported) return { event: told };
    const text = [told.text ?? asText(payload), ...reported.refusals].join('\n\n');
    return { event: { ...told, text, files: reported.files }, reported };
  }
  const parsed = await parseStoredInput(attempt, payload);
  const projected = await userHook('`prompt` function', () => projectedValue(agent, payload, parsed));
  const subtype = await userHook('`inputType` function', () => {
    const typed = agent.inputType?.(parsed);
    if (typed) agent.eventTypes?.schemaOf(typed.type);
    return typed;
  });
  return { event: { ...event, ...(await shown(projected)), subtype }, parsed };
}

type ReadInput = Awaited<ReturnType<typeof readSubmissionInput>>;

/** An upload has been held since its admission. A worker's file is held only once it has been guarded. */
async function holdReported(thread: LockedThread, { reported }: ReadInput): Promise<void> {
  if (reported) await keepResultFiles(thread, { ...reported, callId: '', stream: ROOT });
}

/** While staff have the Thread, an input is logged and settled at once. It needs neither instructions nor tools. */
function leaveToStaff(attempt: Attempt, read: ReadInput): Promise<void> {
  const { runId } = attempt.ref;
  return attempt.commit('begin_run', async (thread) => {
    if (!(await thread.state()).isTakenOver) return;
    const { inserted } = await thread.append(`${runId}/0`, { ...read.event, runId });
    if (!inserted) return;
    await holdReported(thread, read);
    await settle(thread, runId, TAKEN_OVER);
  });
}

/** Commits the Run's input, with the instructions that will hold until it ends or hands off. */
export async function beginRun(attempt: Attempt): Promise<void> {
  const read = await readSubmissionInput(attempt, attempt.submission);
  const { event, parsed } = read;
  if (attempt.thread.isTakenOver) return leaveToStaff(attempt, read);
  const { payload: input, from } = event;
  const instructions = await (from?.framework
    ? instructionsNow(attempt)
    : instructionsFor(attempt, { input, from }, parsed));
  const setup = await changedSetup(attempt, instructions, attempt.thread.setup);
  await attempt.appendRoot('begin_run', [event, ...setup], (thread) => holdReported(thread, read));
}

/** Appends the next input that the Run has claimed. Returns whether there was one. */
export async function joinInput(attempt: Attempt): Promise<boolean> {
  if (attempt.isLatest) return false;
  const { threadId } = attempt.submission;
  const [guest] = (await readJoining(attempt.db, { ...attempt.ref, threadId })).rows;
  if (!guest) return false;
  try {
    const read = await readSubmissionInput(attempt, guest);
    await attempt.appendRoot('join', [read.event], async (thread) => {
      await holdReported(thread, read);
      await updateSubmission(thread, guest.id, { status: 'joined' });
    });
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
