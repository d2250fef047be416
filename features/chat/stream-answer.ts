import type { UIMessageChunk } from 'ai';
import type { RequestView } from '../../shared/requests/request.js';
import type { Settlement } from '../../shared/trace/settlement.js';
import { openEventStream } from '../../api/http/event-stream.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { isTaken } from '../takeover/index.js';
import type { Continuation } from './accept.js';
import { AnswerChunks } from './answer-chunks.js';
import { answerId, type Chat } from './chat.js';
import { followAnswer } from './follow-answer.js';

function lastChunk(settlement: Settlement | undefined): UIMessageChunk {
  if (!settlement) return { type: 'finish', finishReason: 'tool-calls' };
  if (settlement.failure) return { type: 'error', errorText: settlement.failure.message };
  if (settlement.outcome === 'aborted') return { type: 'abort' };
  return { type: 'finish', finishReason: settlement.finishReason === 'length' ? 'length' : 'stop' };
}

/**
 * Sends a Run as one assistant message, from its start or from where a client left it to answer approvals. It
 * ends at the Settlement, an approval or a Client Tool's call, because the SDK sends nothing while a reply is open.
 */
export async function streamAnswer(
  chat: Chat,
  { run, continuation, canReset }: { run: SubmissionRow; continuation?: Continuation; canReset: boolean },
): Promise<undefined> {
  const { response, signal } = chat;
  const { offset: seen = 0, toolCallIds = [], cards = [] } = continuation ?? {};
  const answer = new AnswerChunks(chat, canReset);
  for (const id of toolCallIds) answer.calls.shown.add(id);
  const isWithStaff = await isTaken(chat.store.db, chat.thread);
  const stream = openEventStream(response.set('x-vercel-ai-ui-message-stream', 'v1'), signal);
  let hasStarted = false;
  async function start() {
    if (hasStarted) return;
    hasStarted = true;
    await send([{ type: 'start', messageId: answerId(run.id), messageMetadata: { submissionId: run.id } }]);
  }
  async function send(chunks: Iterable<UIMessageChunk> | AsyncIterable<UIMessageChunk>, isNews = true) {
    for await (const chunk of chunks) {
      // Asking again would wipe the answer off the client's card.
      const isAnswered = 'approvalId' in chunk && cards.some((card) => card.approvalId === chunk.approvalId);
      if (!isNews || isAnswered) continue;
      await start();
      await stream.sendLine(JSON.stringify(chunk));
    }
  }

  // `start` makes the client add a message, and one that is left to staff would stay empty.
  if (!isWithStaff) await start();
  // A Subagent's results are not in this log, so its cards end with the decision.
  for (const { toolCallId, approved } of cards.filter((card) => !card.toolCallId.startsWith(`${run.id}.`)))
    await send([
      approved
        ? { type: 'tool-output-available', toolCallId, output: { approved } }
        : { type: 'tool-output-denied', toolCallId },
    ]);

  const endsAt = (open: RequestView[]) => answer.calls.endsAt(open);
  const isPaused = await followAnswer(chat, answer, { run, seen, send, endsAt });
  // A clean end would pass for a whole answer. A broken connection is what makes the SDK resume.
  if (!answer.settlement && !isPaused) return void response.destroy();

  const messageMetadata = answer.metadata(run.id);
  await send(answer.end());
  const isSilent = !hasStarted && answer.settlement?.finishReason === 'taken-over';
  if (isSilent) await stream.sendLine(JSON.stringify(lastChunk(answer.settlement)));
  else await send([{ type: 'message-metadata', messageMetadata }, lastChunk(answer.settlement)]);
  await stream.sendLine('[DONE]');
  stream.end();
}
