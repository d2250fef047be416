import { z } from 'zod';
import type { AnyAgent } from '../../shared/agents/agent.js';
import { parseInput } from '../../shared/errors.js';
import { Key } from '../../shared/identity.js';
import { idOf, inputSchemaOf, type Target, type TypesOf } from '../../shared/agents/delegation.js';
import {
  defineTool,
  ToolError,
  type RunContext,
  type Tool,
  type ToolContext,
  type ToolOptions,
} from '../../shared/tools/tool.js';
import { causeWithinHops, earlierMessage, sendMessage } from '../../store/messages/messages.js';
import { readInput, joinedTo } from '../../store/submissions/ledger.js';
import { attemptOf } from '../attempt/attempt.js';
import { asSender, handedInput } from './as-sender.js';

export interface PeerContext extends RunContext {
  /** The return address of the latest Peer Message that this Run has taken in from the route's agent. */
  sender?: { threadId: string; agent: string };
}

export interface PeerOptions<Definition extends AnyAgent> extends Pick<
  ToolOptions<z.ZodType<{ input: TypesOf<Definition>['input'] }>, unknown, unknown>,
  'name' | 'description' | 'approval' | 'version' | 'audience'
> {
  agent: Target<Definition>;
  /** The destination, which the model never chooses. Return nothing when there is none, as for a reply to nobody. */
  threadId: string | ((ctx: PeerContext) => string | undefined);
  /** Decides each message. Without it, the destination must be new or belong to the sender's principal. */
  authorize?: (
    message: { threadId: string; input: TypesOf<Definition>['input'] },
    ctx: PeerContext,
  ) => boolean | Promise<boolean>;
  /** Lets the Sources that a message cites reach another principal's Thread too. Default `false`. */
  shareSources?: boolean;
}

async function peerContext(ctx: ToolContext, agentId: string): Promise<PeerContext> {
  const { db, submission, context } = attemptOf(ctx);
  const joined = await joinedTo(db, submission).execute();
  for (const row of [submission, ...joined].filter(({ hops }) => hops).reverse()) {
    const { from } = await readInput(db, row);
    if (from?.kind === 'peer' && from.agent === agentId)
      return { ...context, sender: { threadId: from.threadId, agent: from.agent } };
  }
  return context;
}

/** A tool that sends a Peer Message over one fixed route. It does not wait for an answer. */
export function definePeer<Definition extends AnyAgent>(
  options: PeerOptions<Definition>,
): Tool<{ input: TypesOf<Definition>['input'] }, { messageId: string }> {
  const { agent, threadId: route, authorize, shareSources, ...rest } = options;

  async function recipientOf(input: unknown, peer: PeerContext): Promise<string> {
    const found = typeof route === 'string' ? route : route(peer);
    if (found === undefined) throw new ToolError('Not sent: there is nobody on this route');
    const threadId = parseInput(Key, found, 'threadId');
    if (authorize && !(await authorize({ threadId, input }, peer)))
      throw new ToolError('Not sent: this message is not authorized');
    return threadId;
  }

  const tool = defineTool({
    ...rest,
    input: z.object({ input: inputSchemaOf(agent) }),
    execution: 'idempotent',
    retry: { maximumAttempts: 5 },
    async run({ input }, ctx) {
      const agentId = idOf(agent);
      const threadId = await recipientOf(input, await peerContext(ctx, agentId)).catch((error: unknown) => {
        if (error instanceof ToolError) throw error;
        attemptOf(ctx).warn(`The route of "${options.name}" failed`, error);
        throw new ToolError('Not sent: finding the recipient failed');
      });
      const message = {
        key: ctx.idempotencyKey,
        kind: 'peer' as const,
        to: { threadId, agentId },
        payload: await handedInput(attemptOf(ctx), ctx.callId),
      };
      const { id } = await asSender(ctx, 'send_message', async (thread, sender) => {
        const earlier = await earlierMessage(thread, message);
        if (earlier) return earlier;
        return sendMessage(thread, {
          ...message,
          heading: `Message from the agent "${ctx.agentId}":`,
          anyOwner: authorize !== undefined,
          sharesSources: shareSources,
          ...(await causeWithinHops(thread, sender, ctx.principal)),
        });
      });
      return { messageId: id };
    },
  });
  return Object.freeze({ ...tool, delegation: { name: tool.name, kind: 'peer', agent } });
}
