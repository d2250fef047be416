// An imported conversation is logged as Runs that have ended. Like a fork's, they have no Submissions.
import { audienceOf } from '../../shared/audience.js';
import type { ResolvedAgent } from '../../shared/agents/resolve-agent.js';
import { callIdOf } from '../../shared/runs/run-state.js';
import { ToolResult, type EventDraft, type ThreadEvent } from '../../shared/trace/events.js';
import { boundResult } from '../../shared/trace/result-bounds.js';
import { NO_USAGE } from '../../shared/trace/settlement.js';
import type { LockedThread } from '../../store/threads/locked-thread.js';
import { putBlob } from '../../store/threads/log-reader.js';
import type { PastCall } from './read-messages.js';
import type { KeptMessage } from './screen.js';

/** The `origin` of every imported event. No tool's name holds a dot. */
const origin = 'perdure.import';

export const isImported = (event: ThreadEvent): boolean => event.origin === origin;

/** An imported input has its message's own id, after this, in place of a Submission's. */
export const IMPORTED_ID = 'imported:';

/** Claude, Gemini and Bedrock refuse a conversation that the assistant begins. */
const OPENING = '(The conversation begins.)';

/** Each group is users' messages, and then the answer to them. */
export function groupIntoRuns(messages: KeptMessage[]): KeptMessage[][] {
  const runs: KeptMessage[][] = [];
  for (const [index, message] of messages.entries()) {
    const begins = message.role === 'user' && messages[index - 1]?.role !== 'user';
    if (begins || index === 0) runs.push([]);
    runs.at(-1)!.push(message);
  }
  return runs;
}

interface PastRun {
  thread: LockedThread;
  agent: ResolvedAgent;
  runId: string;
  principalId: string;
}

/** A call that no user has seen is for staff, unless the agent has that tool and shows it. */
function audienceOfCall(agent: ResolvedAgent, { name, wasShown }: PastCall) {
  const tool = agent.tools.get(name);
  return tool || wasShown ? audienceOf(tool) : { audience: 'staff' as const };
}

async function turnEvents({ thread, agent, runId }: PastRun, { text, calls }: KeptMessage, turn: number) {
  const toolCalls = calls.map((call, index) => ({
    id: callIdOf(runId, turn, index),
    name: call.name,
    arguments: call.arguments,
    ...audienceOfCall(agent, call),
  }));
  const events: EventDraft[] = [{ type: 'model_output', content: text, toolCalls, turn }];
  for (const [index, call] of toolCalls.entries()) {
    const { result, whole } = boundResult(
      ToolResult.parse(calls[index]!.result),
      agent.policy.maxResultBytes,
    );
    const blobId = whole && (await putBlob(thread, whole));
    events.push({ type: 'tool_output', callId: call.id, ...result, blobId, ...audienceOf(call) });
  }
  return events;
}

export async function eventsOfRun(run: PastRun, messages: KeptMessage[]): Promise<EventDraft[]> {
  const { runId, principalId } = run;
  const replies = messages.filter(({ role }) => role === 'assistant');
  const events: EventDraft[] = messages
    .filter(({ role }) => role === 'user')
    .map(({ id, index, text, files }) => ({
      type: 'input',
      payload: text,
      files: files.length > 0 ? files : undefined,
      submissionId: IMPORTED_ID + (id && /^[ -~]{1,150}$/.test(id) ? id : `message-${index}`),
      principalId,
    }));
  if (events.length === 0) events.push({ type: 'input', actor: 'system', payload: OPENING });
  for (const [index, reply] of replies.entries()) events.push(...(await turnEvents(run, reply, index + 1)));
  const output = replies.at(-1)?.text ?? '';
  return asEndedRun(runId, events, output);
}

/** A Run that holds only a text for the model. No chat shows it. */
export const eventsOfNote = (runId: string, text: string): EventDraft[] =>
  asEndedRun(runId, [{ type: 'input', actor: 'system', payload: text }], '');

function asEndedRun(runId: string, events: EventDraft[], output: string): EventDraft[] {
  const end: EventDraft = { type: 'finished', settlement: { outcome: 'completed', output, usage: NO_USAGE } };
  return [...events, end].map((event) => ({ ...event, runId, origin }));
}
