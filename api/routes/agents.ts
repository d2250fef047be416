import { z } from 'zod';
import type { ResolvedAgent } from '../../shared/agents/resolve-agent.js';
import { JsonRecord } from '../../shared/json.js';
import { defineRoute } from '../http/route.js';

/** It names no tools: which of them a caller may know of is decided for each Run. */
export const AgentView = z.object({
  id: z.string(),
  description: z.string().optional(),
  /** JSON Schemas. */
  input: JsonRecord,
  output: JsonRecord,
  versions: z.object({ agent: z.string(), model: z.string() }),
  digest: z.string(),
});
export type AgentView = z.infer<typeof AgentView>;

const agentView = ({
  id,
  description,
  inputSchema,
  outputSchema,
  versions,
  digest,
}: ResolvedAgent): AgentView => ({
  id,
  description,
  input: inputSchema,
  output: outputSchema ?? { type: 'string' },
  versions: { agent: versions.agent, model: versions.model },
  digest,
});

export const agentRoutes = [
  defineRoute({
    method: 'get',
    path: '/v1/agents',
    summary: 'List the agents, and the models that a Submission may choose',
    reply: z.object({ agents: z.array(AgentView), models: z.array(z.string()) }),
    handle: ({ registry }) =>
      Promise.resolve({
        agents: [...registry.agents.values()].filter(({ id }) => registry.listed.has(id)).map(agentView),
        models: [...registry.models.keys()],
      }),
  }),
];
