import { z } from 'zod';
import type { ResolvedAgent } from '../../../shared/agents/resolve-agent.js';
import { parseInput } from '../../../shared/errors.js';
import { Key } from '../../../shared/identity.js';
import { JsonValue, type JsonObject } from '../../../shared/json.js';
import { jsonSchemaOf } from '../../../shared/schemas/checks.js';
import { findAgent } from '../../../shared/submissions/submission.js';
import { checkSubmissionAccess, checkThreadAccess } from '../../../store/access/thread-access.js';
import { submit } from '../../../store/submissions/admit.js';
import { servedIds, WAIT_TOOL } from '../config.js';
import type { McpCall } from './call.js';

export interface ServedTool {
  describe(): { description: string; inputSchema: JsonObject; annotations?: JsonObject };
  /** Whether a call starts work. */
  submits: boolean;
  /** The id of the Submission that a call is about. */
  submissionFor(input: unknown): Promise<string>;
}

const Placement = z.strictObject({
  threadId: Key.optional().describe('Continues this conversation. Leave it out to start a new one.'),
  idempotencyKey: Key.optional().describe(
    'A value unique to this request, such as a UUID. Sent again with the same input, it starts no new work.',
  ),
});

// Models fill in what is optional with null or empty text.
const unlessBlank = z
  .preprocess((given) => (given === '' || given === null ? undefined : given), Key.optional())
  .optional();
const AgentArguments = z.strictObject({
  input: JsonValue,
  threadId: unlessBlank,
  idempotencyKey: unlessBlank,
});
const WaitArguments = z.strictObject({ submissionId: Key });

const agentTool = (call: McpCall, agent: ResolvedAgent): ServedTool => ({
  describe: () => ({
    description:
      `${agent.description ?? `Gives work to the agent "${agent.id}".`}\n\n` +
      `If the status that comes back is not "settled", the work goes on: call ${WAIT_TOOL}, not this tool again.`,
    // Described as one schema, so that the references of a recursive input stay right.
    inputSchema: {
      ...jsonSchemaOf('input', z.strictObject({ input: agent.input, ...Placement.shape })),
      required: ['input'],
    },
  }),
  submits: true,
  async submissionFor(given) {
    const { store, registry, caller } = call;
    const { input, ...placement } = parseInput(AgentArguments, given);
    if (placement.threadId) await checkThreadAccess(store.db, caller, placement.threadId, 'submit');
    const receipt = await submit(store, registry, { agent: agent.id, input }, { ...caller, ...placement });
    return receipt.submissionId;
  },
});

const waitTool = (call: McpCall): ServedTool => ({
  describe: () => ({
    description:
      `Waits up to ${call.serving.wait / 1000} s for work that an agent has been given, and gives it as it stands. ` +
      'The status "waiting" or "parked" may mean that a person has to answer first.',
    inputSchema: jsonSchemaOf(WAIT_TOOL, WaitArguments),
    annotations: { readOnlyHint: true },
  }),
  submits: false,
  async submissionFor(given) {
    const { submissionId } = parseInput(WaitArguments, given);
    await checkSubmissionAccess(call.store.db, call.caller, submissionId, 'read');
    return submissionId;
  },
});

/** By name: one tool for each served agent, and the one that waits. */
export function servedTools(call: McpCall): ReadonlyMap<string, ServedTool> {
  const { registry, serving } = call;
  const agents = servedIds(serving, registry.listed).map((id) => findAgent(registry, id));
  return new Map(agents.map((agent) => [agent.id, agentTool(call, agent)])).set(WAIT_TOOL, waitTool(call));
}
