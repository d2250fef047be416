// A reply whose text is held back is checked before it is recorded, and commits together with the verdict. Its
// `content` is then only what may be shown, so no reader of the log has to know of guards.
import { holdsText } from '../../shared/agents/agent-io.js';
import { reanchored } from '../../shared/citations/reanchor.js';
import { asText, canonicalJson, tryJson, type Json } from '../../shared/json.js';
import { OUTPUT_BLOCKED, type RunState } from '../../shared/runs/run-state.js';
import type { EventOf } from '../../shared/trace/events.js';
import { isStopped } from '../../shared/trace/guard-decision.js';
import type { Attempt } from '../attempt/attempt.js';
import { RunFailure } from '../attempt/run-failure.js';
import { completed, readAnswer } from './conclude.js';
import { askOutputGuard } from '../attempt/ask-output-guard.js';
import { canRepair, guardAnswer } from './guard-output.js';

type Output = EventOf<'model_output'>;
type Reply = Pick<Output, 'content' | 'markers' | 'toolCalls' | 'finishReason'>;
type Screened = Partial<Pick<Output, 'content' | 'markers' | 'written' | 'guard' | 'verdict'>>;

function showing({ content, markers }: Reply, shown: string, keepsMarkers = true): Screened {
  if (shown === content) return {};
  return {
    content: shown,
    markers: keepsMarkers ? reanchored(content, shown, markers) : [],
    written: { content, markers },
  };
}

/** Text that goes with Tool Calls. A guard that expects a structured answer cannot read it, so it is not shown. */
async function screenCommentary(attempt: Attempt, reply: Reply): Promise<Screened> {
  const { guards, output, outputSchema } = attempt.agent;
  if (!guards.output || reply.content.trim() === '') return {};
  if (outputSchema || output._zod.def.type !== 'string') return showing(reply, '');
  const ruling = await askOutputGuard(attempt, reply.content, 'commentary');
  return { ...showing(reply, ruling?.ok ? (ruling.value as string) : ''), guard: ruling?.guard };
}

/** The text to show for an output. A guard has not seen the prose around JSON, or the fields that a schema drops. */
function textFor({ agent }: Attempt, written: string, output: Json): string {
  if (!agent.outputSchema)
    return typeof output === 'string' || agent.guards.output ? asText(output) : written;
  const isAsWritten = canonicalJson(tryJson(written) ?? written) === canonicalJson(output);
  return isAsWritten ? written : JSON.stringify(output);
}

async function screenAnswer(attempt: Attempt, run: RunState, reply: Reply): Promise<Screened> {
  const read = await readAnswer(attempt, reply);
  if (!read.ok) return { ...showing(reply, ''), verdict: read };
  const { guard, ...answer } = await guardAnswer(
    attempt,
    read.output,
    canRepair(attempt, run, OUTPUT_BLOCKED),
  );
  if (!answer.ok) return { ...showing(reply, ''), guard, verdict: answer };
  const isWhole = !run.exhausted && reply.finishReason !== 'length';
  const { output, disposition, completesAssignment } = await completed(attempt, answer.output, {
    finishReason: isWhole ? 'stop' : 'length',
  });
  return {
    ...showing(reply, textFor(attempt, reply.content, output), !isStopped(guard)),
    guard,
    verdict: { ok: true, output, disposition, completesAssignment },
  };
}

/**
 * The fields that a check of its text gives a `model_output`. If a hook of the agent's throws, the reply is still
 * recorded, with its usage and without its text, before `failure` ends the Run.
 */
export async function screenReply(
  attempt: Attempt,
  run: RunState,
  reply: Reply,
): Promise<{ screened: Screened; failure?: RunFailure }> {
  if (!holdsText(attempt.agent)) return { screened: {} };
  if (reply.finishReason === 'content_filter') return { screened: showing(reply, '') };
  const goesOn = reply.toolCalls.length > 0 || reply.finishReason === 'paused';
  try {
    return {
      screened: await (goesOn ? screenCommentary(attempt, reply) : screenAnswer(attempt, run, reply)),
    };
  } catch (failure) {
    if (!(failure instanceof RunFailure)) throw failure;
    return { screened: showing(reply, ''), failure };
  }
}
