import { audienceOf, type Audience } from '../../shared/audience.js';
import type { ResolvedTool } from '../../shared/agents/resolve-tool.js';
import type { EventOf, ToolCall } from '../../shared/trace/events.js';
import type { Attempt } from '../attempt/attempt.js';
import { holdsText } from '../../shared/agents/agent-io.js';
import type { ResolvedAgent } from '../../shared/agents/resolve-agent.js';

type Setup = EventOf<'configured'>;

/**
 * Reasoning quotes whatever the model knows. So once a Thread's model has had a staff tool, its reasoning is for staff
 * from then on, even after a deploy has taken that tool away.
 */
export async function reasoningAudienceOf(
  attempt: Attempt,
  earlier: Setup | null,
): Promise<Audience | undefined> {
  const tools = [...(await attempt.tools()).values()];
  const ofTools = tools.find(({ audience }) => audience)?.audience;
  // It also holds drafts of the answer, which no guard has read.
  const ofGuard = holdsText(attempt.agent) ? 'staff' : undefined;
  return earlier?.reasoningAudience ?? attempt.agent.reasoningAudience ?? ofTools ?? ofGuard;
}

/** A call, marked with who may see it. A name that is no tool's may be a staff tool's, misspelt. */
export function withAudience(
  call: ToolCall,
  tool: ResolvedTool | undefined,
  { setup, agent }: { setup: Setup; agent: ResolvedAgent },
): ToolCall {
  // The Completion Tool's arguments are an answer that has yet to be checked.
  if (call.name === agent.completionTool?.tool && agent.guards.output && !tool?.client)
    return { ...call, audience: 'staff' };
  const showsKnowledge = !tool || tool.showsContext;
  const audience = tool?.audience ?? (showsKnowledge ? setup.reasoningAudience : undefined);
  const isUnchecked = tool?.writesForCaller && agent.guards.output;
  return {
    ...call,
    ...audienceOf({ audience }),
    ...(isUnchecked && { argumentsAudience: 'staff' as const }),
  };
}
